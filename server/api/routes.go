package api

import (
	"fmt"
	"net/http"

	"rowrelay/pipeline"
	"rowrelay/pipeline/deadletter"
	"rowrelay/pipeline/display"
	"rowrelay/pipeline/status"
	"rowrelay/pipeline/verify"
)

// Leader returns the handler for calls that have reached the leader.
func (s *Server) Leader() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", s.Connect.Handler())
	mux.HandleFunc(prefix+"/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, r, http.StatusNotFound, "there is no such route")
	})
	mux.HandleFunc("GET "+prefix+"/status", func(w http.ResponseWriter, r *http.Request) { s.writeStatus(r.Context(), w) })
	s.routePipelines(mux)
	s.routeChanges(mux)
	s.routeCluster(mux)
	return mux
}

// routePipelines adds the routes about whole pipelines.
func (s *Server) routePipelines(mux *http.ServeMux) {
	handlePost(mux, "/apply", func(_ *http.Request, a pipeline.Application) (result Result, err error) {
		result.Changes, result.Notes, err = s.Supervisor.Apply(a)
		return result, err
	})
	handlePost(mux, "/pipelines/{name}/wait", func(r *http.Request, _ struct{}) (result Result, err error) {
		result.Notes, err = s.Supervisor.Wait(r.Context(), r.PathValue("name"))
		return result, err
	})
	handleGet(mux, "/pipelines/{name}/tables", func(r *http.Request, _ paging) (status.TableList, error) {
		return s.Supervisor.Tables(r.PathValue("name"))
	})
	handlePost(mux, "/pipelines/{name}/pause", func(r *http.Request, _ struct{}) (Result, error) {
		return Result{}, s.Supervisor.Pause(r.PathValue("name"))
	})
	handlePost(mux, "/pipelines/{name}/resume", func(r *http.Request, _ struct{}) (Result, error) {
		return Result{}, s.Supervisor.Resume(r.PathValue("name"))
	})
	handlePost(mux, "/pipelines/{name}/resync", func(r *http.Request, resync pipeline.Resync) (result Result, err error) {
		result.Tables, err = s.Supervisor.Resync(r.PathValue("name"), resync)
		return result, err
	})
	handlePost(mux, "/pipelines/{name}/remove", func(r *http.Request, removal pipeline.Removal) (result Result, err error) {
		mask := s.Supervisor.Mask(r.PathValue("name"))
		result.Notes, err = s.Supervisor.Remove(r.PathValue("name"), removal)
		for i, note := range result.Notes {
			result.Notes[i] = mask.Text(note)
		}
		return result, mask.Error(err)
	})
	handlePost(mux, "/pipelines/{name}/verify", func(r *http.Request, request verify.Request) (verify.Report, error) {
		mask := s.Supervisor.Mask(r.PathValue("name"))
		report, err := s.Supervisor.Verify(r.Context(), r.PathValue("name"), request)
		for i, target := range report.Targets {
			report.Targets[i].Error = mask.Text(target.Error)
			for j, table := range target.Tables {
				target.Tables[j].Error = mask.Text(table.Error)
			}
		}
		return report, mask.Error(err)
	})
}

// routeCluster adds the routes that change the membership or the leader.
func (s *Server) routeCluster(mux *http.ServeMux) {
	handlePost(mux, "/cluster/add", func(r *http.Request, peer Peer) (Result, error) {
		return Result{}, s.Node.Add(r.Context(), peer.Name, peer.Address)
	})
	handlePost(mux, "/cluster/remove", func(r *http.Request, peer Peer) (Result, error) {
		return Result{}, s.Node.Remove(r.Context(), peer.Name)
	})
	handlePost(mux, "/cluster/transfer", func(r *http.Request, peer Peer) (Result, error) {
		return Result{}, s.Node.Transfer(r.Context(), peer.Name)
	})
}

// routeChanges adds the routes about single changes.
func (s *Server) routeChanges(mux *http.ServeMux) {
	handleGet(mux, "/pipelines/{name}/changes", func(r *http.Request, asked paging) (display.Page, error) {
		parameters := r.URL.Query()
		query := display.Query{Tables: parameters["table"], Ops: parameters["op"], Limit: asked.limit}
		if asked.hasAfter {
			query.After = &asked.after
		}
		return s.Supervisor.Changes(r.Context(), r.PathValue("name"), query)
	})
	handleGet(mux, "/pipelines/{name}/dead-letters", func(r *http.Request, asked paging) (page DeadLetterPage, err error) {
		page.DeadLetters, err = s.Supervisor.DeadLetters(r.PathValue("name"), r.FormValue("target"), asked.after, asked.limit)
		return page, err
	})
	handlePost(mux, "/pipelines/{name}/dead-letters/retry", func(r *http.Request, which deadletter.Selection) (result Result, err error) {
		result.Notes, err = s.Supervisor.RetryDeadLetters(r.PathValue("name"), which)
		return result, err
	})
	handlePost(mux, "/pipelines/{name}/dead-letters/discard", func(r *http.Request, which deadletter.Selection) (result Result, err error) {
		result.Notes, err = s.Supervisor.DiscardDeadLetters(r.PathValue("name"), which)
		return result, err
	})
	handlePost(mux, "/pipelines/{name}/skip", func(r *http.Request, skip pipeline.Skip) (Result, error) {
		skipped, err := s.Supervisor.Skip(r.PathValue("name"), skip)
		return Result{Notes: []string{fmt.Sprintf("The %s of %s %s is skipped.", skipped.Op, skipped.Table, skipped.Key)}}, err
	})
	handlePost(mux, "/pipelines/{name}/rewind", func(r *http.Request, rewind pipeline.Rewind) (result Result, err error) {
		result.Notes, err = s.Supervisor.Rewind(r.PathValue("name"), rewind)
		return result, err
	})
}
