package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"rowrelay/cluster"
	"rowrelay/config"
	"rowrelay/pipeline"
	"rowrelay/server/connect"
)

const (
	maxBodySize = config.MaxSize
	// leaderPatience is how long a follower waits for the leader's status before it gives its own.
	leaderPatience = 2 * time.Second
)

// Server answers for one node.
type Server struct {
	Node       *cluster.Node
	Supervisor *pipeline.Supervisor
	// Connect gets the calls outside the native API.
	Connect *connect.API
}

// Leader returns the handler for calls that have reached the leader.
func (s *Server) Leader() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", s.Connect.Handler())
	mux.HandleFunc(prefix+"/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, r, http.StatusNotFound, "there is no such route")
	})
	mux.HandleFunc("GET "+prefix+"/status", func(w http.ResponseWriter, r *http.Request) { s.writeStatus(r.Context(), w) })
	handle(mux, "/apply", func(_ *http.Request, a pipeline.Application) (result Result, err error) {
		result.Changes, result.Notes, err = s.Supervisor.Apply(a)
		return result, err
	})
	handle(mux, "/pipelines/{name}/wait", func(r *http.Request, _ struct{}) (result Result, err error) {
		result.Notes, err = s.Supervisor.Wait(r.Context(), r.PathValue("name"))
		return result, err
	})
	handleQuery(mux, "/pipelines/{name}/tables", func(r *http.Request, _ *uint64, _ int) (pipeline.TableList, error) {
		return s.Supervisor.Tables(r.PathValue("name"))
	})
	handle(mux, "/pipelines/{name}/pause", func(r *http.Request, _ struct{}) (Result, error) {
		return Result{}, s.Supervisor.Pause(r.PathValue("name"))
	})
	handle(mux, "/pipelines/{name}/resume", func(r *http.Request, _ struct{}) (Result, error) {
		return Result{}, s.Supervisor.Resume(r.PathValue("name"))
	})
	handle(mux, "/pipelines/{name}/resync", func(r *http.Request, resync pipeline.Resync) (result Result, err error) {
		result.Tables, err = s.Supervisor.Resync(r.PathValue("name"), resync)
		return result, err
	})
	handle(mux, "/pipelines/{name}/remove", func(r *http.Request, removal pipeline.Removal) (result Result, err error) {
		mask := s.Supervisor.Mask(r.PathValue("name"))
		result.Notes, err = s.Supervisor.Remove(r.PathValue("name"), removal)
		for i, note := range result.Notes {
			result.Notes[i] = mask.Text(note)
		}
		return result, mask.Error(err)
	})
	handle(mux, "/pipelines/{name}/verify", func(r *http.Request, verify pipeline.Verify) (pipeline.Report, error) {
		mask := s.Supervisor.Mask(r.PathValue("name"))
		report, err := s.Supervisor.Verify(r.Context(), r.PathValue("name"), verify)
		for i, target := range report.Targets {
			report.Targets[i].Error = mask.Text(target.Error)
			for j, table := range target.Tables {
				target.Tables[j].Error = mask.Text(table.Error)
			}
		}
		return report, mask.Error(err)
	})
	s.routeChanges(mux)
	handle(mux, "/cluster/add", func(r *http.Request, peer Peer) (Result, error) {
		return Result{}, s.Node.Add(r.Context(), peer.Name, peer.Address)
	})
	handle(mux, "/cluster/remove", func(r *http.Request, peer Peer) (Result, error) {
		return Result{}, s.Node.Remove(r.Context(), peer.Name)
	})
	handle(mux, "/cluster/transfer", func(r *http.Request, peer Peer) (Result, error) {
		return Result{}, s.Node.Transfer(r.Context(), peer.Name)
	})
	return mux
}

// Public returns the handler for users, which sends their calls on to the leader.
func (s *Server) Public() http.Handler {
	local := s.Leader()
	forward := &httputil.ReverseProxy{
		Transport: s.Node.LeaderTransport(),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = "http", "leader", r.In.Host
			r.Out.Header.Del("Authorization")
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, _ error) {
			refuse(w, r, http.StatusServiceUnavailable, cmp.Or(s.Node.Status(r.Context()).Problem, cluster.ErrNoLeader.Error()))
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case s.Node.IsLeader():
			local.ServeHTTP(w, r)
		case r.Method == http.MethodGet && r.URL.Path == prefix+"/status":
			s.relayStatus(r.Context(), w)
		default:
			forward.ServeHTTP(w, r)
		}
	})
}

// relayStatus gives the leader's status under this node's name, or else what this node knows.
func (s *Server) relayStatus(ctx context.Context, w http.ResponseWriter) {
	asking, cancel := context.WithTimeout(ctx, leaderPatience)
	defer cancel()
	leader := Client{Address: "http://leader", leader: s.Node.LeaderTransport()}
	status, err := leader.Status(asking)
	if err != nil {
		s.writeStatus(ctx, w)
		return
	}
	status.Node = s.Node.Name()
	writeJSON(w, http.StatusOK, status)
}

func (s *Server) writeStatus(ctx context.Context, w http.ResponseWriter) {
	view, notLeading := s.Node.Status(ctx), ""
	status := Status{Node: view.Node, Leader: view.Leader, Error: view.Problem, Nodes: view.Members}
	if !s.Node.IsLeader() {
		notLeading = cmp.Or(view.Problem, cluster.ErrNoLeader.Error())
		status.Leader, status.Error = "", notLeading
	}
	var err error
	if status.Pipelines, status.Warnings, err = s.Supervisor.Status(notLeading); err != nil {
		writeJSON(w, http.StatusInternalServerError, failure{err.Error()})
		return
	}
	writeJSON(w, http.StatusOK, status)
}

func handle[T request, R reply](mux *http.ServeMux, path string, do func(*http.Request, T) (R, error)) {
	mux.HandleFunc("POST "+prefix+path, func(w http.ResponseWriter, r *http.Request) {
		var body T
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBodySize))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&body); err != nil && !errors.Is(err, io.EOF) {
			writeJSON(w, http.StatusBadRequest, failure{fmt.Sprintf("the body must be JSON of at most %d bytes: %v", maxBodySize, err)})
			return
		}
		result, err := do(r, body)
		if err != nil {
			writeJSON(w, codeOf(err), failure{err.Error()})
			return
		}
		writeJSON(w, http.StatusOK, result)
	})
}

func codeOf(err error) int {
	switch {
	case errors.Is(err, pipeline.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, pipeline.ErrRestarting), errors.Is(err, cluster.ErrNotLeader), errors.Is(err, cluster.ErrNoLeader):
		return http.StatusServiceUnavailable
	default:
		return http.StatusBadRequest
	}
}

// refuse writes an error in the shape of the API that was called.
func refuse(w http.ResponseWriter, r *http.Request, code int, message string) {
	if strings.HasPrefix(r.URL.Path, prefix) {
		writeJSON(w, code, failure{message})
	} else {
		connect.Refuse(w, code, message)
	}
}

func writeJSON[T reply](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}
