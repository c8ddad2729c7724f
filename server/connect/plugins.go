package connect

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"rowrelay/applier/debezium"
	"rowrelay/config"
	"rowrelay/config/connector"
	"rowrelay/schema"
)

func listPlugins(w http.ResponseWriter, r *http.Request) error {
	type plugin struct {
		Class   string `json:"class"`
		Type    string `json:"type"`
		Version string `json:"version"`
	}
	kinds := map[string][]string{}
	if r.URL.Query().Get("connectorsOnly") == "false" {
		kinds = debezium.Plugins()
	}
	kinds["source"] = slices.Sorted(maps.Values(connector.Classes))
	var plugins []plugin
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		for _, class := range kinds[kind] {
			plugins = append(plugins, plugin{class, kind, debezium.Version})
		}
	}
	return reply(w, http.StatusOK, plugins)
}

type definition struct {
	Name          string   `json:"name"`
	Type          string   `json:"type"`
	Required      bool     `json:"required"`
	Default       *string  `json:"default_value"`
	Importance    string   `json:"importance"`
	Documentation string   `json:"documentation"`
	Group         string   `json:"group"`
	Width         string   `json:"width"`
	DisplayName   string   `json:"display_name"`
	Dependents    []string `json:"dependents"`
	Order         int      `json:"order"`
}

const (
	group = "Connector"
	// needed marks a property that has no default.
	needed = "!"
)

// offered are the properties that forms show: each with its engine, if it has one, its type, its default and its meaning.
var offered = [][5]string{
	{"name", "", "STRING", needed, "The connector's name."},
	{"connector.class", "", "STRING", needed, "Debezium's class for the source's engine."},
	{"topic.prefix", "", "STRING", needed, "What the names of topics start with."},
	{"database.hostname", "", "STRING", needed, "The source's host."},
	{"database.port", "mysql", "INT", "3306", "The source's port."},
	{"database.port", "postgres", "INT", "5432", "The source's port."},
	{"database.user", "", "STRING", needed, "The user to connect as."},
	{"database.password", "", "PASSWORD", "", "That user's password."},
	{"database.dbname", "postgres", "STRING", needed, "The database to read."},
	{"slot.name", "postgres", "STRING", "debezium", "The replication slot. One that exists is taken over."},
	{"publication.name", "postgres", "STRING", "dbz_publication", "The publication."},
	{"publication.autocreate.mode", "postgres", "STRING", "all_tables", "Whether a missing publication is created."},
	{"schema.include.list", "postgres", "LIST", "", "Regular expressions for the schemas to read."},
	{"database.include.list", "mysql", "LIST", "", "Regular expressions for the databases to read."},
	{"include.schema.changes", "mysql", "BOOLEAN", "true", "Whether DDL is sent."},
	{"table.include.list", "", "LIST", "", "Regular expressions for the tables to read."},
	{"table.exclude.list", "", "LIST", "", "Regular expressions for the tables to leave out."},
	{"column.exclude.list", "", "LIST", "", "Regular expressions for the columns to leave out."},
	{"message.key.columns", "", "STRING", "", "Keys in place of primary keys: table:column,column;…"},
	{"snapshot.mode", "", "STRING", "initial", "When the tables' rows are copied."},
	{"decimal.handling.mode", "", "STRING", "precise", "How decimals are written."},
	{"tombstones.on.delete", "", "BOOLEAN", "true", "Whether a tombstone follows each delete."},
	{"heartbeat.interval.ms", "", "INT", "0", "The time between heartbeats, or 0 for none."},
	{"key.converter", "", "CLASS", "", "How keys are written."},
	{"value.converter", "", "CLASS", "", "How values are written."},
	{"transforms", "", "LIST", "", "The names of the transforms, in order."},
}

func define(order int, name, kind, byDefault, meaning string) definition {
	d := definition{
		Name: name, Type: kind, Required: byDefault == needed, Importance: "MEDIUM", Documentation: meaning,
		Group: group, Width: "MEDIUM", DisplayName: name, Dependents: []string{}, Order: order,
	}
	if d.Required {
		d.Importance = "HIGH"
	} else if byDefault != "" {
		d.Default = &byDefault
	}
	return d
}

func definitionsOf(engine schema.Engine) (all []definition) {
	for _, o := range offered {
		if o[1] == "" || o[1] == string(engine) {
			all = append(all, define(len(all)+1, o[0], o[2], o[3], o[4]))
		}
	}
	return all
}

func describePlugin(w http.ResponseWriter, r *http.Request) error {
	engine := connector.EngineOf(r.PathValue("class"))
	if engine == "" {
		return refusal{http.StatusNotFound, "Unknown plugin " + r.PathValue("class") + "."}
	}
	return reply(w, http.StatusOK, definitionsOf(engine))
}

func (a *API) validate(w http.ResponseWriter, r *http.Request) error {
	sent, err := decode[changes](w, r)
	if err != nil {
		return err
	}
	written, _ := sent.merge(nil, nil)
	name := strings.TrimSpace(written["name"])
	stored, err := a.storedProperties(name)
	if err != nil {
		return err
	}
	class := r.PathValue("class")
	engine, named := connector.EngineOf(class), cmp.Or(written["connector.class"], class)
	if engine == "" || engine != connector.EngineOf(named) {
		return badRequest("the class %s in the path is not supported, or is not the one in connector.class", class)
	}
	completed := changes{}
	maps.Copy(completed, sent)
	completed["connector.class"] = new(scalar(named))
	properties, problems := completed.merge(nil, stored)
	if problems == nil {
		_, problems = a.check(r.Context(), &config.Connector{Name: name, Properties: properties})
	}

	type value struct {
		Name        string   `json:"name"`
		Value       *string  `json:"value"`
		Recommended []string `json:"recommended_values"`
		Errors      []string `json:"errors"`
		Visible     bool     `json:"visible"`
	}
	type entry struct {
		Definition definition `json:"definition"`
		Value      value      `json:"value"`
	}
	definitions, messages, shown := definitionsOf(engine), map[string][]string{}, a.shown(properties)
	for _, problem := range problems {
		if !slices.ContainsFunc(definitions, func(d definition) bool { return d.Name == problem.Name }) {
			definitions = append(definitions, define(len(definitions)+1, problem.Name, "STRING", "", ""))
		}
		messages[problem.Name] = append(messages[problem.Name], problem.Message)
	}
	entries := make([]entry, len(definitions))
	for i, d := range definitions {
		entries[i] = entry{d, value{Name: d.Name, Value: d.Default, Recommended: []string{}, Errors: append([]string{}, messages[d.Name]...), Visible: true}}
		if text := strings.TrimSpace(shown[d.Name]); text != "" {
			entries[i].Value.Value = &text
		}
	}
	return reply(w, http.StatusOK, struct {
		Name       string   `json:"name"`
		ErrorCount int      `json:"error_count"`
		Groups     []string `json:"groups"`
		Configs    []entry  `json:"configs"`
	}{connector.Classes[engine], len(problems), []string{group}, entries})
}
