package connect

import (
	"maps"
	"net/http"
	"slices"

	"rowrelay/applier/debezium"
	"rowrelay/config/connector"
	"rowrelay/internal/property"
)

func listPlugins(w http.ResponseWriter, r *http.Request) error {
	type plugin struct {
		Class   string `json:"class"`
		Type    string `json:"type"`
		Version string `json:"version"`
	}
	classesByType := map[string][]string{}
	if r.URL.Query().Get("connectorsOnly") == "false" {
		classesByType = debezium.Plugins()
	}
	classesByType["source"] = connector.Classes()
	var plugins []plugin
	for _, pluginType := range slices.Sorted(maps.Keys(classesByType)) {
		for _, class := range classesByType[pluginType] {
			plugins = append(plugins, plugin{class, pluginType, debezium.Version})
		}
	}
	return reply(w, http.StatusOK, plugins)
}

func describePlugin(w http.ResponseWriter, r *http.Request) error {
	plugin := connector.PluginOf(r.PathValue("class"))
	if plugin.Class == "" {
		return httpError{http.StatusNotFound, "Unknown plugin " + r.PathValue("class") + "."}
	}
	return reply(w, http.StatusOK, define(plugin.Definitions))
}

// definition is a [property.Definition] as Connect writes it.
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

// formGroup is the one section of a form that all properties are in.
const formGroup = "Connector"

func define(properties []property.Definition) []definition {
	definitions := make([]definition, len(properties))
	for i, p := range properties {
		d := definition{
			Name:          p.Name,
			Type:          p.Type,
			Required:      p.Required,
			Importance:    "MEDIUM",
			Documentation: p.Meaning,
			Group:         formGroup,
			Width:         "MEDIUM",
			DisplayName:   p.Name,
			Dependents:    []string{},
			Order:         i + 1,
		}
		if p.Required {
			d.Importance = "HIGH"
		}
		if p.Default != "" {
			d.Default = &p.Default
		}
		definitions[i] = d
	}
	return definitions
}
