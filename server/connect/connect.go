// Package connect is Kafka Connect's REST API, over the pipelines that were made from Debezium configurations.
package connect

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"rowrelay/cluster"
	"rowrelay/config"
	"rowrelay/pipeline"
)

const (
	// kafkaVersion is the release whose API this is. Clients choose their calls by it.
	kafkaVersion = "4.4.0"
	maxBodySize  = config.MaxSize
)

// API answers on the leader.
type API struct {
	Supervisor *pipeline.Supervisor
	// Broker is the URL of the node's Kafka cluster, if it has one.
	Broker string
	// Worker is the host:port that statuses name, and Commit rowrelay's own version.
	Worker, Commit string
	ShowPasswords  bool
}

// Handler returns the routes.
func (a *API) Handler() http.Handler {
	const one = "/connectors/{name}"
	mux := http.NewServeMux()
	for route, serve := range map[string]func(http.ResponseWriter, *http.Request) error{
		"GET /{$}": a.about, "/": notFound,
		"GET /connectors": a.list, "POST /connectors": a.create,
		"GET " + one: a.with(a.show), "DELETE " + one: a.with(a.setMode(pipeline.ModeDeleted, http.StatusNoContent)),
		"GET " + one + "/config": a.with(a.showConfig), "PUT " + one + "/config": a.put, "PATCH " + one + "/config": a.with(a.patch),
		"GET " + one + "/status": a.with(a.showStatus), "POST " + one + "/restart": a.with(a.restart),
		"PUT " + one + "/pause":  a.with(a.setMode(pipeline.ModePaused, http.StatusAccepted)),
		"PUT " + one + "/resume": a.with(a.setMode(pipeline.ModeRunning, http.StatusAccepted)),
		"PUT " + one + "/stop":   a.with(a.setMode(pipeline.ModeStopped, http.StatusNoContent)),
		"GET " + one + "/tasks":  a.with(a.showTasks), "GET " + one + "/tasks-config": a.with(a.showTasksConfig),
		"GET " + one + "/tasks/{task}/status": a.with(a.showTask), "POST " + one + "/tasks/{task}/restart": a.with(a.restartTask),
		"GET " + one + "/topics": a.showTopics, "PUT " + one + "/topics/reset": a.with(a.resetTopics),
		"GET " + one + "/offsets": a.with(a.showOffsets), "PATCH " + one + "/offsets": a.with(a.alterOffsets), "DELETE " + one + "/offsets": a.with(a.resetOffsets),
		"GET /connector-plugins": listPlugins, "GET /connector-plugins/{class}/config": describePlugin,
		"PUT /connector-plugins/{class}/config/validate": a.validate,
	} {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				Refuse(w, codeOf(err), err.Error())
			}
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			r.URL.Path, r.URL.RawPath = strings.TrimSuffix(r.URL.Path, "/"), strings.TrimSuffix(r.URL.RawPath, "/")
		}
		mux.ServeHTTP(w, r)
	})
}

func (a *API) about(w http.ResponseWriter, _ *http.Request) error {
	return reply(w, http.StatusOK, map[string]string{"version": kafkaVersion, "commit": a.Commit, "kafka_cluster_id": "rowrelay"})
}

func notFound(http.ResponseWriter, *http.Request) error {
	return refusal{http.StatusNotFound, "HTTP 404 Not Found"}
}

// refusal is an error with its status.
type refusal struct {
	code    int
	message string
}

func (r refusal) Error() string { return r.message }

func badRequest(format string, arguments ...any) error {
	return refusal{http.StatusBadRequest, fmt.Sprintf(format, arguments...)}
}

func codeOf(err error) int {
	if r, is := errors.AsType[refusal](err); is {
		return r.code
	}
	if errors.Is(err, config.ErrLimit) {
		return http.StatusBadRequest
	}
	// Clients repeat a call after a conflict, which is what a rebalance gives.
	if errors.Is(err, pipeline.ErrRestarting) || errors.Is(err, cluster.ErrNotLeader) || errors.Is(err, cluster.ErrNoLeader) {
		return http.StatusConflict
	}
	return http.StatusInternalServerError
}

// Refuse writes an error as Connect does.
func Refuse(w http.ResponseWriter, code int, message string) {
	_ = reply(w, code, struct {
		Code    int    `json:"error_code"`
		Message string `json:"message"`
	}{code, message})
}

func reply[T any](w http.ResponseWriter, code int, body T) error {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
	return nil
}

func decode[T any](w http.ResponseWriter, r *http.Request) (body T, err error) {
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodySize))
	if err == nil {
		err = json.Unmarshal([]byte(strings.TrimPrefix(string(text), "\ufeff")), &body)
	}
	if err != nil {
		return body, badRequest("the body must be JSON of the route's shape, and of at most %d bytes: %v", maxBodySize, err)
	}
	return body, nil
}

// scalar is a property's value. Numbers and flags are taken as their text.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error {
	if text[0] == '"' || text[0] == '{' || text[0] == '[' {
		return json.Unmarshal(text, (*string)(s))
	}
	*s = scalar(text)
	return nil
}

// changes are properties as a client sends them, where nil takes one away.
type changes map[string]*scalar
