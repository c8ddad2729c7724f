package api

import (
	"context"
	"net/http"
	"net/http/httputil"
	"time"

	"rowrelay/cluster"
	"rowrelay/pipeline"
	"rowrelay/server/connect"
)

// leaderStatusTimeout is how long a follower waits for the leader's status before it gives its own.
const leaderStatusTimeout = 2 * time.Second

// Server answers for one node.
type Server struct {
	Node       *cluster.Node
	Supervisor *pipeline.Supervisor
	// Connect gets the calls outside the native API.
	Connect *connect.API
}

// Public returns the handler for users, which sends their calls on to the leader.
func (s *Server) Public() http.Handler {
	local := s.Leader()
	forward := &httputil.ReverseProxy{
		Transport: s.Node.LeaderTransport(),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = "leader"
			r.Out.Host = r.In.Host
			r.Out.Header.Del("Authorization")
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, _ error) {
			refuse(w, r, http.StatusServiceUnavailable, whyNoLeader(s.Node.Status(r.Context())))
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

func whyNoLeader(view cluster.Status) string {
	if view.Problem != "" {
		return view.Problem
	}
	return cluster.ErrNoLeader.Error()
}

// relayStatus gives the leader's status under this node's name, or else what this node knows.
func (s *Server) relayStatus(ctx context.Context, w http.ResponseWriter) {
	asking, cancel := context.WithTimeout(ctx, leaderStatusTimeout)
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
	view := s.Node.Status(ctx)
	status := Status{Node: view.Node, Leader: view.Leader, Error: view.Problem, Nodes: view.Members}
	notLeading := ""
	if !s.Node.IsLeader() {
		notLeading = whyNoLeader(view)
		status.Leader = ""
		status.Error = notLeading
	}
	var err error
	status.Pipelines, status.Warnings, err = s.Supervisor.Status(notLeading)
	if err != nil {
		writeJSON(w, http.StatusInternalServerError, failure{err.Error()})
		return
	}
	writeJSON(w, http.StatusOK, status)
}
