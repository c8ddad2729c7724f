package connector

import (
	"cmp"
	"os"
	"regexp"
	"strings"

	"rowrelay/config"
	"rowrelay/internal/property"
)

var notInVariable = regexp.MustCompile(`[^A-Z0-9]`)

// variableOf returns the name of the environment variable that stands for a property.
func variableOf(name string) string {
	return notInVariable.ReplaceAllString(strings.ToUpper(name), "_")
}

// overrideFromEnvironment puts Debezium Server's variables over its file. One that holds a secret becomes a reference to itself.
func overrideFromEnvironment(values map[string]string) {
	spellings := map[string]string{"DEBEZIUM_SINK_HTTP_BATCH_MAX_SIZE": "debezium.sink.http.batch.max-size"}
	for name := range values {
		spellings[variableOf(name)] = name
	}
	for _, pair := range os.Environ() {
		variable, value, _ := strings.Cut(pair, "=")
		if !strings.HasPrefix(variable, "DEBEZIUM_") && !strings.HasPrefix(variable, "QUARKUS_HTTP_") {
			continue
		}
		name := cmp.Or(spellings[variable], strings.ReplaceAll(strings.ToLower(variable), "_", "."))
		values[name] = value
		if IsSecret(name) && value != "" && !serverReference.MatchString(value) {
			values[name] = "${" + variable + "}"
		}
	}
	// Knative names the sink in this variable.
	if os.Getenv("K_SINK") != "" {
		values["debezium.sink.http.url"] = "${K_SINK}"
	}
}

var serverReference = regexp.MustCompile(`\$\{([A-Za-z_][\w.-]*)(:[^}]*)?\}`)

// expander fills in ${NAME} and ${NAME:default}, from the environment or from another property.
type expander struct {
	property.Reader
	// variable returns what stands for a variable that is set.
	variable func(name string) string
	// spent counts the bytes that references have brought in, which also ends a circle of them.
	spent int
}

// referenceCost is added to what each reference spends, so that they go at most a thousand deep.
const referenceCost = 1 << 10

// expand fills in the references in a property's value.
func (e *expander) expand(name, value string) string {
	return serverReference.ReplaceAllStringFunc(value, func(reference string) string { return e.valueOf(name, reference) })
}

func (e *expander) valueOf(name, reference string) string {
	parts := serverReference.FindStringSubmatch(reference)
	referred := parts[1]
	for _, variable := range []string{referred, variableOf(referred)} {
		if os.Getenv(variable) != "" {
			return e.variable(variable)
		}
	}
	other := e.Text(referred)
	if other == "" {
		byDefault, hasDefault := strings.CutPrefix(parts[2], ":")
		if !hasDefault {
			e.Fail(name, "the environment variable %s is not set", referred)
		}
		return byDefault
	}
	if e.spent > config.MaxSize {
		return "" // that has been reported
	}
	e.spent += referenceCost + len(other)
	if e.spent > config.MaxSize {
		e.Fail(name, "the properties refer to each other in a circle, or past the limit of 1 MiB; write the values out")
		return ""
	}
	return e.expand(name, other)
}

// expandServer returns Debezium Server's properties as a connector stores them: a variable becomes a reference to the provider env.
// The properties that say which pipeline this is and where it runs get their values now.
func expandServer(r property.Reader) map[string]string {
	now := expander{Reader: r, variable: os.Getenv}
	later := expander{Reader: r, variable: func(name string) string { return "${env:" + name + "}" }}
	values := map[string]string{}
	for name, value := range r.Values() {
		switch {
		case neededNow.MatchString(name):
			values[name] = now.expand(name, value)
		case strings.HasPrefix(name, "debezium."):
			values[name] = later.expand(name, value)
		}
	}
	return values
}

var neededNow = regexp.MustCompile(`^(quarkus\.http\..*|debezium\.(api\.enabled|sink\.type|format\.(key|value|header)|` +
	`source\.(connector\.class|topic\.prefix|offset\.storage(\.file\.filename)?)))$`)
