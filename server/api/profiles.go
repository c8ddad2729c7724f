package api

import (
	"net/http"
	"net/http/pprof"
)

// Profiles serves /debug/pprof/, but not the command line, which may hold passwords.
func Profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}
