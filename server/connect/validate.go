package connect

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"rowrelay/config"
	"rowrelay/config/connector"
	"rowrelay/internal/property"
)

type validation struct {
	Name       string      `json:"name"`
	ErrorCount int         `json:"error_count"`
	Groups     []string    `json:"groups"`
	Configs    []formField `json:"configs"`
}

type formField struct {
	Definition definition `json:"definition"`
	Value      formValue  `json:"value"`
}

type formValue struct {
	Name        string   `json:"name"`
	Value       *string  `json:"value"`
	Recommended []string `json:"recommended_values"`
	Errors      []string `json:"errors"`
	Visible     bool     `json:"visible"`
}

// validate checks properties as creating the connector would, and stores nothing.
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
	classInPath := r.PathValue("class")
	class := cmp.Or(written["connector.class"], classInPath)
	plugin := connector.PluginOf(classInPath)
	if plugin.Class == "" || plugin.Class != connector.PluginOf(class).Class {
		return badRequest("the class %s in the path is not supported, or is not the one in connector.class", classInPath)
	}
	completed := changes{}
	maps.Copy(completed, sent)
	completed["connector.class"] = new(scalar(class))
	properties, problems := completed.merge(nil, stored)
	if problems == nil {
		_, problems = a.check(r.Context(), &config.Connector{Name: name, Properties: properties})
	}
	return reply(w, http.StatusOK, validation{
		Name:       plugin.Class,
		ErrorCount: len(problems),
		Groups:     []string{formGroup},
		Configs:    fillForm(plugin.Definitions, a.shown(properties), problems),
	})
}

// fillForm gives each defined property its value and its problems. Any other property that has a problem is added.
func fillForm(defined []property.Definition, values map[string]string, problems property.Problems) []formField {
	messages := map[string][]string{}
	for _, problem := range problems {
		if !slices.ContainsFunc(defined, func(d property.Definition) bool { return d.Name == problem.Name }) {
			defined = append(defined, property.Optional(problem.Name, "STRING", "", ""))
		}
		messages[problem.Name] = append(messages[problem.Name], problem.Message)
	}
	var fields []formField
	for _, d := range define(defined) {
		value := formValue{
			Name:        d.Name,
			Value:       d.Default,
			Recommended: []string{},
			Errors:      append([]string{}, messages[d.Name]...),
			Visible:     true,
		}
		if text := strings.TrimSpace(values[d.Name]); text != "" {
			value.Value = &text
		}
		fields = append(fields, formField{d, value})
	}
	return fields
}
