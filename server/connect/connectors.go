package connect

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"rowrelay/config"
	"rowrelay/config/connector"
	"rowrelay/internal/property"
	"rowrelay/pipeline"
)

type handler func(w http.ResponseWriter, r *http.Request, c pipeline.Stored) error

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
	maps.DeleteFunc(all, func(_ string, c pipeline.Stored) bool { return c.Mode == pipeline.ModeDeleted })
	return all, err
}

// with finds the connector that the path names.
func (a *API) with(serve handler) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		all, err := a.connectors()
		if c, found := all[r.PathValue("name")]; found {
			return serve(w, r, c)
		} else if err != nil {
			return err
		}
		return refusal{http.StatusNotFound, "Connector " + r.PathValue("name") + " not found"}
	}
}

type taskID struct {
	Connector string `json:"connector"`
	Task      int    `json:"task"`
}

type info struct {
	Name   string            `json:"name"`
	Config map[string]string `json:"config"`
	Tasks  []taskID          `json:"tasks"`
	Type   string            `json:"type"`
}

func (a *API) infoOf(c pipeline.Stored) info {
	i := info{Name: c.Connector.Name, Config: a.shown(c.Connector.Properties), Tasks: []taskID{}, Type: "source"}
	if c.Mode != pipeline.ModeStopped {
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
		Status *status `json:"status,omitempty"`
		Info   *info   `json:"info,omitempty"`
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

var initialModes = map[string]pipeline.Mode{"": pipeline.ModeRunning, "RUNNING": pipeline.ModeRunning, "PAUSED": pipeline.ModePaused, "STOPPED": pipeline.ModeStopped}

func (a *API) create(w http.ResponseWriter, r *http.Request) error {
	body, err := decode[struct {
		Name         string  `json:"name"`
		Config       changes `json:"config"`
		InitialState string  `json:"initial_state"`
	}](w, r)
	if err != nil {
		return err
	}
	mode, known := initialModes[strings.ToUpper(body.InitialState)]
	if !known {
		return badRequest("initial_state must be RUNNING, PAUSED or STOPPED")
	}
	return a.store(w, r, strings.TrimSpace(body.Name), nil, body.Config, mode)
}

func (a *API) put(w http.ResponseWriter, r *http.Request) error {
	body, err := decode[changes](w, r)
	if err != nil {
		return err
	}
	return a.store(w, r, r.PathValue("name"), nil, body, pipeline.ModeRunning)
}

func (a *API) patch(w http.ResponseWriter, r *http.Request, c pipeline.Stored) error {
	body, err := decode[changes](w, r)
	if err != nil {
		return err
	}
	return a.store(w, r, c.Connector.Name, c.Connector.Properties, body, pipeline.ModeRunning)
}

func (a *API) storedProperties(name string) (map[string]string, error) {
	all, err := a.storedConnectors()
	if c, found := all[name]; found {
		return c.Connector.Properties, nil
	}
	return nil, err
}

// store creates a connector in some mode, or but for a POST changes one.
func (a *API) store(w http.ResponseWriter, r *http.Request, name string, base map[string]string, sent changes, mode pipeline.Mode) error {
	stored, err := a.storedProperties(name)
	if err != nil {
		return err
	}
	properties, problems := sent.merge(base, stored)
	settings := &config.Connector{Name: name, Properties: properties}
	if inBody, given := settings.Properties["name"]; given && strings.TrimSpace(inBody) != name {
		return badRequest("Connector name configuration (%s) doesn't match connector name in the URL (%s)", inBody, name)
	}
	if name == "" || strings.ContainsFunc(name, unicode.IsControl) {
		return badRequest("a connector needs a name, with no control character in it")
	}
	settings.Properties["name"] = name
	var c *connector.Connector
	if problems == nil {
		c, problems = a.check(r.Context(), settings)
	}
	if problems != nil {
		lines := make([]string, len(problems))
		for i, problem := range problems {
			lines[i] = problem.String()
		}
		return badRequest("Connector configuration is invalid and contains the following %d error(s):\n%s\nYou can also find the above list of errors at the endpoint "+
			"`/connector-plugins/{connectorType}/config/validate`", len(problems), strings.Join(lines, "\n"))
	}
	wanted := c.Pipeline(settings)
	created, err := a.putConnector(wanted, mode, r.Method == http.MethodPost)
	if errors.Is(err, errTaken) {
		return refusal{http.StatusConflict, "Connector " + name + " already exists"}
	} else if err != nil {
		return err
	}
	code := http.StatusOK
	if created {
		code = http.StatusCreated
		w.Header().Set("Location", "http://"+r.Host+"/connectors/"+url.PathEscape(name))
	}
	return reply(w, code, a.infoOf(pipeline.Stored{Pipeline: wanted, Mode: mode}))
}

var errTaken = errors.New("a pipeline has that name already")

// putConnector creates a connector in some mode, or unless onlyNew is set gives it new properties.
// One that was deleted goes on from its offset.
func (a *API) putConnector(wanted config.Pipeline, mode pipeline.Mode, onlyNew bool) (created bool, err error) {
	err = a.Supervisor.Put(wanted.Name, func(earlier *pipeline.Stored) (pipeline.Stored, error) {
		created = earlier == nil || earlier.Mode == pipeline.ModeDeleted
		if earlier == nil {
			return pipeline.Stored{Pipeline: wanted, Mode: mode}, nil
		}
		if earlier.Connector == nil || onlyNew && !created {
			return pipeline.Stored{}, errTaken
		}
		settings := *earlier.Connector
		settings.Properties = wanted.Connector.Properties
		wanted.Connector = &settings
		if !created {
			mode = earlier.Mode
		}
		return pipeline.Stored{Pipeline: wanted, Mode: mode}, nil
	})
	return created, err
}

// check reads a connector's properties and, as Connect does, logs in to its database.
func (a *API) check(ctx context.Context, settings *config.Connector) (*connector.Connector, property.Problems) {
	if err := settings.CheckLimits(); err != nil {
		return nil, property.Problems{{Name: "name", Message: err.Error()}}
	}
	confined, err := a.Supervisor.Confine(config.Pipeline{Name: connector.PipelineName(settings.Name), Connector: settings})
	if err != nil {
		return nil, property.Problems{{Name: "name", Message: err.Error()}}
	}
	c, err := connector.Read(confined.Connector, a.Broker)
	if problems, are := errors.AsType[property.Problems](err); are {
		return nil, problems
	}
	if _, err := c.Target(nil); err != nil {
		return nil, property.Problems{{Name: "producer.override.bootstrap.servers", Message: c.Mask.Text(err.Error())}}
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := c.Execute(ctx, "SELECT 1"); err != nil {
		return nil, property.Problems{{Name: "database.hostname", Message: "Unable to connect: " + c.Mask.Text(err.Error())}}
	}
	return c, nil
}

func (a *API) setMode(mode pipeline.Mode, code int) handler {
	return func(w http.ResponseWriter, _ *http.Request, c pipeline.Stored) error {
		var err error
		if drops := strings.EqualFold(c.Connector.Properties["slot.drop.on.stop"], "true"); drops && mode == pipeline.ModeDeleted {
			_, err = a.Supervisor.Remove(c.Name, pipeline.Removal{})
		} else {
			err = a.Supervisor.SetMode(c.Name, mode)
		}
		if err == nil {
			w.WriteHeader(code)
		}
		return err
	}
}

func (a *API) showTopics(w http.ResponseWriter, r *http.Request) error {
	all, err := a.connectors()
	name, topics := r.PathValue("name"), []string{}
	if c, found := all[name]; found {
		topics, err = a.Supervisor.Topics(c.Name)
	}
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, map[string]map[string][]string{name: {"topics": topics}})
}

func (a *API) resetTopics(w http.ResponseWriter, _ *http.Request, c pipeline.Stored) error {
	err := a.Supervisor.ForgetTopics(c.Name)
	if err == nil {
		w.WriteHeader(http.StatusAccepted)
	}
	return err
}
