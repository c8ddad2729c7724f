package api

import (
	"fmt"
	"net/http"
	"slices"

	"rowrelay/pipeline/status"
)

// connectHealth is the reply of Kafka Connect's /health.
type connectHealth struct {
	Status  string `json:"status"`
	Message string `json:"message"`
}

// serverHealth is the reply of Debezium Server's /q/health.
type serverHealth struct {
	Status string        `json:"status"`
	Checks []serverCheck `json:"checks"`
}

type serverCheck struct {
	Name   string `json:"name"`
	Status string `json:"status"`
}

// RouteHealth adds the routes that probes ask. They say too little to need a token.
func (s *Server) RouteHealth(mux *http.ServeMux) {
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	// No source or target counts: a restart wouldn't cure it, and a follower serves as well as the leader.
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if s.Node.Status(r.Context()).Leader == "" {
			http.Error(w, "the cluster has no leader", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, r *http.Request) {
		if s.Node.Status(r.Context()).Leader == "" {
			writeJSON(w, http.StatusServiceUnavailable, connectHealth{"starting", "The cluster has no leader."})
			return
		}
		writeJSON(w, http.StatusOK, connectHealth{"healthy", "Worker has completed startup and is ready to handle requests."})
	})
	for _, route := range []string{"GET /q/health", "GET /q/health/live"} {
		mux.HandleFunc(route, s.serverHealth)
	}
	for _, route := range []string{"GET /q/health/ready", "GET /q/health/started"} {
		mux.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) {
			writeJSON(w, http.StatusOK, serverHealth{"UP", []serverCheck{}})
		})
	}
}

// serverHealth is down only if a source needs a person. An endpoint's outage is no reason to restart.
func (s *Server) serverHealth(w http.ResponseWriter, _ *http.Request) {
	code := http.StatusOK
	answer := "UP"
	all, _, err := s.Supervisor.Status("")
	if err != nil || slices.ContainsFunc(all, func(p status.Pipeline) bool { return p.State == status.Stopped }) {
		code = http.StatusServiceUnavailable
		answer = "DOWN"
	}
	writeJSON(w, code, serverHealth{answer, []serverCheck{{"debezium", answer}}})
}
