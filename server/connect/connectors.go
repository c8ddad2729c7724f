package connect

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"rowrelay/pipeline"
	"rowrelay/pipeline/registry"
)

// storedConnectors returns all connectors by their own names, deleted ones too.
func (a *API) storedConnectors() (map[string]pipeline.Stored, error) {
	pipelines, err := a.Supervisor.Pipelines()
	all := map[string]pipeline.Stored{}
	for _, p := range pipelines {
		if p.Connector != nil {
			all[p.Connector.Name] = p
		}
	}
	return all, err
}

// connectors returns those that aren't deleted.
func (a *API) connectors() (map[string]pipeline.Stored, error) {
	all, err := a.storedConnectors()
	maps.DeleteFunc(all, func(_ string, c pipeline.Stored) bool { return c.Mode == registry.Deleted })
	return all, err
}

type info struct {
	Name   string            `json:"name"`
	Config map[string]string `json:"config"`
	Tasks  []taskID          `json:"tasks"`
	Type   string            `json:"type"`
}

func (a *API) infoOf(c pipeline.Stored) info {
	i := info{Name: c.Connector.Name, Config: a.shown(c.Connector.Properties), Tasks: []taskID{}, Type: "source"}
	if c.Mode != registry.Stopped {
		i.Tasks = append(i.Tasks, taskID{Connector: i.Name})
	}
	return i
}

func (a *API) list(w http.ResponseWriter, r *http.Request) error {
	all, err := a.connectors()
	if err != nil {
		return err
	}
	expand := r.URL.Query()["expand"]
	if expand == nil {
		return reply(w, http.StatusOK, append([]string{}, slices.Sorted(maps.Keys(all))...))
	}
	type expanded struct {
		Status *connectorStatus `json:"status,omitempty"`
		Info   *info            `json:"info,omitempty"`
	}
	statuses, _, err := a.Supervisor.Status("")
	if err != nil {
		return err
	}
	byName := map[string]expanded{}
	for name, c := range all {
		var e expanded
		if slices.Contains(expand, "status") {
			e.Status = new(a.statusAmong(statuses, c))
		}
		if slices.Contains(expand, "info") {
			e.Info = new(a.infoOf(c))
		}
		byName[name] = e
	}
	return reply(w, http.StatusOK, byName)
}

func (a *API) show(w http.ResponseWriter, _ *http.Request, c pipeline.Stored) error {
	return reply(w, http.StatusOK, a.infoOf(c))
}

func (a *API) showConfig(w http.ResponseWriter, _ *http.Request, c pipeline.Stored) error {
	return reply(w, http.StatusOK, a.shown(c.Connector.Properties))
}

func (a *API) setMode(mode registry.Mode, code int) connectorHandler {
	return func(w http.ResponseWriter, _ *http.Request, c pipeline.Stored) error {
		return acknowledge(w, code, a.Supervisor.SetMode(c.Name, mode))
	}
}

// delete keeps the connector's position and slot, as Connect does, unless its properties say to drop the slot.
func (a *API) delete(w http.ResponseWriter, _ *http.Request, c pipeline.Stored) error {
	if strings.EqualFold(c.Connector.Properties["slot.drop.on.stop"], "true") {
		_, err := a.Supervisor.Remove(c.Name, pipeline.Removal{})
		return acknowledge(w, http.StatusNoContent, err)
	}
	return acknowledge(w, http.StatusNoContent, a.Supervisor.SetMode(c.Name, registry.Deleted))
}

// showTopics answers with an empty list for an unknown connector.
func (a *API) showTopics(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	topics := []string{}
	all, err := a.connectors()
	if c, found := all[name]; found {
		topics, err = a.Supervisor.Topics(c.Name)
	}
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, map[string]map[string][]string{name: {"topics": topics}})
}

func (a *API) resetTopics(w http.ResponseWriter, _ *http.Request, c pipeline.Stored) error {
	return acknowledge(w, http.StatusAccepted, a.Supervisor.ForgetTopics(c.Name))
}
