package connect

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"rowrelay/config"
	"rowrelay/config/connector"
	"rowrelay/internal/property"
	"rowrelay/pipeline"
	"rowrelay/pipeline/registry"
)

// loginTimeout bounds the trial connection to a connector's database.
const loginTimeout = 10 * time.Second

var initialModes = map[string]registry.Mode{
	"":        registry.Running,
	"RUNNING": registry.Running,
	"PAUSED":  registry.Paused,
	"STOPPED": registry.Stopped,
}

// submission asks for a connector to be created or changed.
type submission struct {
	name string
	// sent goes on top of base.
	base map[string]string
	sent changes
	// mode is for a connector that is created.
	mode registry.Mode
	// onlyNew refuses a connector that exists.
	onlyNew bool
}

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
	return a.submit(w, r, submission{name: strings.TrimSpace(body.Name), sent: body.Config, mode: mode, onlyNew: true})
}

func (a *API) put(w http.ResponseWriter, r *http.Request) error {
	sent, err := decode[changes](w, r)
	if err != nil {
		return err
	}
	return a.submit(w, r, submission{name: r.PathValue("name"), sent: sent, mode: registry.Running})
}

func (a *API) patch(w http.ResponseWriter, r *http.Request, c pipeline.Stored) error {
	sent, err := decode[changes](w, r)
	if err != nil {
		return err
	}
	return a.submit(w, r, submission{name: c.Connector.Name, base: c.Connector.Properties, sent: sent, mode: registry.Running})
}

func (a *API) submit(w http.ResponseWriter, r *http.Request, s submission) error {
	wanted, err := a.settingsFor(r.Context(), s)
	if err != nil {
		return err
	}
	created, err := a.store(wanted, s)
	if err != nil {
		return err
	}
	code := http.StatusOK
	if created {
		code = http.StatusCreated
		w.Header().Set("Location", "http://"+r.Host+"/connectors/"+url.PathEscape(s.name))
	}
	return reply(w, code, a.infoOf(pipeline.Stored{Pipeline: wanted, Mode: s.mode}))
}

// storedProperties returns nil for a connector that was never created.
func (a *API) storedProperties(name string) (map[string]string, error) {
	all, err := a.storedConnectors()
	if c, found := all[name]; found {
		return c.Connector.Properties, nil
	}
	return nil, err
}

// settingsFor checks a submission, and returns the pipeline that it asks for.
func (a *API) settingsFor(ctx context.Context, s submission) (config.Pipeline, error) {
	stored, err := a.storedProperties(s.name)
	if err != nil {
		return config.Pipeline{}, err
	}
	properties, problems := s.sent.merge(s.base, stored)
	if inBody, given := properties["name"]; given && strings.TrimSpace(inBody) != s.name {
		const mismatch = "Connector name configuration (%s) doesn't match connector name in the URL (%s)"
		return config.Pipeline{}, badRequest(mismatch, inBody, s.name)
	}
	if s.name == "" || strings.ContainsFunc(s.name, unicode.IsControl) {
		return config.Pipeline{}, badRequest("a connector needs a name, with no control character in it")
	}
	if problems != nil {
		return config.Pipeline{}, invalid(problems)
	}
	properties["name"] = s.name
	settings := &config.Connector{Name: s.name, Properties: properties}
	c, problems := a.check(ctx, settings)
	if problems != nil {
		return config.Pipeline{}, invalid(problems)
	}
	return c.Pipeline(settings), nil
}

// invalid words problems as Connect does.
func invalid(problems property.Problems) error {
	lines := make([]string, len(problems))
	for i, problem := range problems {
		lines[i] = problem.String()
	}
	const message = "Connector configuration is invalid and contains the following %d error(s):\n%s\n" +
		"You can also find the above list of errors at the endpoint `/connector-plugins/{connectorType}/config/validate`"
	return badRequest(message, len(problems), strings.Join(lines, "\n"))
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
	if err != nil {
		return nil, property.ProblemsIn(err)
	}
	if _, err := c.Target(nil); err != nil {
		return nil, property.Problems{{Name: "producer.override.bootstrap.servers", Message: c.Mask.Text(err.Error())}}
	}
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	if err := c.Execute(ctx, "SELECT 1"); err != nil {
		return nil, property.Problems{{Name: "database.hostname", Message: "Unable to connect: " + c.Mask.Text(err.Error())}}
	}
	return c, nil
}

// store creates a connector, or gives it new properties. One that was deleted counts as created, and goes on from its offset.
func (a *API) store(wanted config.Pipeline, s submission) (created bool, err error) {
	err = a.Supervisor.Put(wanted.Name, func(earlier *pipeline.Stored) (pipeline.Stored, error) {
		created = earlier == nil || earlier.Mode == registry.Deleted
		next := pipeline.Stored{Pipeline: wanted, Mode: s.mode}
		if earlier == nil {
			return next, nil
		}
		if earlier.Connector == nil || s.onlyNew && !created {
			return pipeline.Stored{}, httpError{http.StatusConflict, "Connector " + s.name + " already exists"}
		}
		next.Connector = new(*earlier.Connector)
		next.Connector.Properties = wanted.Connector.Properties
		if !created {
			next.Mode = earlier.Mode
		}
		return next, nil
	})
	return created, err
}
