// Package connect is Kafka Connect's REST API, over the pipelines that were made from Debezium configurations.
package connect

import (
	"net/http"
	"strings"

	"rowrelay/pipeline"
	"rowrelay/pipeline/registry"
)

// kafkaVersion is the release whose API this is. Clients choose their calls by it.
const kafkaVersion = "4.4.0"

// API answers on the leader.
type API struct {
	Supervisor *pipeline.Supervisor
	// Broker is the URL of the node's Kafka cluster, if it has one.
	Broker string
	// Worker is the host:port that statuses name.
	Worker string
	// Commit is rowrelay's own version.
	Commit        string
	ShowPasswords bool
}

// handler serves a route. If it returns an error, it has written nothing.
type handler func(w http.ResponseWriter, r *http.Request) error

// connectorHandler serves a route of one connector that exists.
type connectorHandler func(w http.ResponseWriter, r *http.Request, c pipeline.Stored) error

func (a *API) routes() map[string]handler {
	return map[string]handler{
		"/":        notFound,
		"GET /{$}": a.about,

		"GET /connectors":                 a.list,
		"POST /connectors":                a.create,
		"GET /connectors/{name}":          a.with(a.show),
		"DELETE /connectors/{name}":       a.with(a.delete),
		"GET /connectors/{name}/config":   a.with(a.showConfig),
		"PUT /connectors/{name}/config":   a.put,
		"PATCH /connectors/{name}/config": a.with(a.patch),

		"GET /connectors/{name}/status":   a.with(a.showStatus),
		"POST /connectors/{name}/restart": a.with(a.restart),
		"PUT /connectors/{name}/pause":    a.with(a.setMode(registry.Paused, http.StatusAccepted)),
		"PUT /connectors/{name}/resume":   a.with(a.setMode(registry.Running, http.StatusAccepted)),
		"PUT /connectors/{name}/stop":     a.with(a.setMode(registry.Stopped, http.StatusNoContent)),

		"GET /connectors/{name}/tasks":                 a.with(a.showTasks),
		"GET /connectors/{name}/tasks-config":          a.with(a.showTasksConfig),
		"GET /connectors/{name}/tasks/{task}/status":   a.with(a.showTask),
		"POST /connectors/{name}/tasks/{task}/restart": a.with(a.restartTask),

		"GET /connectors/{name}/topics":       a.showTopics,
		"PUT /connectors/{name}/topics/reset": a.with(a.resetTopics),
		"GET /connectors/{name}/offsets":      a.with(a.showOffsets),
		"PATCH /connectors/{name}/offsets":    a.with(a.alterOffsets),
		"DELETE /connectors/{name}/offsets":   a.with(a.resetOffsets),

		"GET /connector-plugins":                         listPlugins,
		"GET /connector-plugins/{class}/config":          describePlugin,
		"PUT /connector-plugins/{class}/config/validate": a.validate,
	}
}

// Handler returns the routes. As in Connect, a path may end with a "/".
func (a *API) Handler() http.Handler {
	mux := http.NewServeMux()
	for route, serve := range a.routes() {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				Refuse(w, codeOf(err), err.Error())
			}
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			r.URL.Path = strings.TrimSuffix(r.URL.Path, "/")
			r.URL.RawPath = strings.TrimSuffix(r.URL.RawPath, "/")
		}
		mux.ServeHTTP(w, r)
	})
}

// with finds the connector that the path names.
func (a *API) with(serve connectorHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		name := r.PathValue("name")
		all, err := a.connectors()
		if c, found := all[name]; found {
			return serve(w, r, c)
		}
		if err != nil {
			return err
		}
		return httpError{http.StatusNotFound, "Connector " + name + " not found"}
	}
}

func (a *API) about(w http.ResponseWriter, _ *http.Request) error {
	return reply(w, http.StatusOK, map[string]string{"version": kafkaVersion, "commit": a.Commit, "kafka_cluster_id": "rowrelay"})
}

func notFound(http.ResponseWriter, *http.Request) error {
	return httpError{http.StatusNotFound, "HTTP 404 Not Found"}
}
