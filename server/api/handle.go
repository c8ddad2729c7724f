package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"rowrelay/cluster"
	"rowrelay/config"
	"rowrelay/pipeline"
	"rowrelay/server/connect"
)

const (
	maxBodySize = config.MaxSize
	// defaultLimit and largestLimit are for the number of items in a page.
	defaultLimit = 100
	largestLimit = 1000
)

// paging is the part of a list that a call asks for.
type paging struct {
	// after is a position in the log. hasAfter says whether the call has named one.
	after    uint64
	hasAfter bool
	limit    int
}

// handleGet adds a route that takes the parameters "after" and "limit".
func handleGet[R reply](mux *http.ServeMux, path string, do func(*http.Request, paging) (R, error)) {
	mux.HandleFunc("GET "+prefix+path, func(w http.ResponseWriter, r *http.Request) {
		after, err := strconv.ParseUint(cmp.Or(r.FormValue("after"), "0"), 10, 63)
		limit, _ := strconv.Atoi(cmp.Or(r.FormValue("limit"), strconv.Itoa(defaultLimit))) // what is no number is out of range
		if err != nil || limit < 1 || limit > largestLimit {
			message := fmt.Sprintf(`"after" must be a position, and "limit" a number from 1 to %d`, largestLimit)
			writeJSON(w, http.StatusBadRequest, failure{message})
			return
		}
		result, err := do(r, paging{after: after, hasAfter: r.FormValue("after") != "", limit: limit})
		writeResult(w, result, err)
	})
}

// handlePost adds a route that takes a JSON body, which may be empty.
func handlePost[T request, R reply](mux *http.ServeMux, path string, do func(*http.Request, T) (R, error)) {
	mux.HandleFunc("POST "+prefix+path, func(w http.ResponseWriter, r *http.Request) {
		var body T
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBodySize))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&body); err != nil && !errors.Is(err, io.EOF) {
			writeJSON(w, http.StatusBadRequest, failure{fmt.Sprintf("the body must be JSON of at most %d bytes: %v", maxBodySize, err)})
			return
		}
		result, err := do(r, body)
		writeResult(w, result, err)
	})
}

func writeResult[R reply](w http.ResponseWriter, result R, err error) {
	if err != nil {
		writeJSON(w, statusCodeOf(err), failure{err.Error()})
		return
	}
	writeJSON(w, http.StatusOK, result)
}

func statusCodeOf(err error) int {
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
	_ = json.NewEncoder(w).Encode(body) // it fails only if the caller has gone
}
