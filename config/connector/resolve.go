package connector

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"rowrelay/config"
	"rowrelay/internal/property"
)

// providerReference is a reference to one of Kafka's configuration providers: its name, any path, and a key.
var providerReference = regexp.MustCompile(`\$\{(\w+):(?:([^}]*):)?([^}:]+)\}`)

// publicProperty finds the properties that are no secret, and whose values cures repeat.
var publicProperty = regexp.MustCompile(`^(database\.(hostname|port|user|dbname|server\.id|sslrootcert)|(slot|publication)\.name|` +
	`topic\.prefix|signal\.data\.collection|producer\.override\.bootstrap\.servers|\w+\.(in|ex)clude\.list)$`)

// resolution is a connector's properties with their references filled in. A value that a reference brings is never searched for more.
type resolution struct {
	values map[string]string
	// mask is for messages, which may show the public values of the node's own settings. storageMask hides those too.
	mask, storageMask config.Mask
	problems          property.Problems
}

func resolve(settings *config.Connector, broker string) *resolution {
	r := &resolution{values: maps.Clone(settings.Properties)}
	allowance := settings.Allowance()
	for _, name := range slices.Sorted(maps.Keys(r.values)) {
		written := r.values[name]
		hidden := r.fillIn(name, allowance)
		r.storageMask.Add(written, hidden)
		if allowance == nil {
			maps.DeleteFunc(hidden, func(_, value string) bool { return r.isPublic(name, value) })
		}
		r.mask.Add(written, hidden)
		if name == "slot.name" || name == "publication.name" {
			// The second of rowrelay's publications is called after the first.
			r.mask.Add(written+"_inserts", hidden)
		}
	}
	// The node's brokers stay visible even if they are on the database's host.
	_, brokers, _ := strings.Cut(config.WithoutCredentials(broker), "://")
	for _, address := range property.Items(brokers) {
		if strings.Contains(address, ":") {
			r.mask = r.mask.Keeping(address)
			r.storageMask = r.storageMask.Keeping(address)
		}
	}
	return r
}

// fillIn resolves one property, and returns by their references the values that a message might show.
func (r *resolution) fillIn(name string, allowance *config.Allowance) map[string]string {
	values := map[string]string{}
	r.values[name] = providerReference.ReplaceAllStringFunc(r.values[name], func(reference string) string {
		parts := providerReference.FindStringSubmatch(reference)
		value, err := provide(allowance, parts[1], parts[2], parts[3])
		if err != nil {
			r.problems = append(r.problems, property.Problem{Name: name, Message: fmt.Sprintf("%s can't be resolved: %v", reference, err)})
		} else if !isLogin(name) {
			values[reference] = value
		}
		return value
	})
	return values
}

// isPublic reports whether a part of a resolved property is no secret.
func (r *resolution) isPublic(name, part string) bool {
	if name == sinkURLProperty {
		return !config.IsSecretIn(r.values[name], part)
	}
	return publicProperty.MatchString(name)
}

// hide takes the resolved values out of problems. A problem's name may have one too, as that of a transform does.
func (r *resolution) hide(err error) error {
	problems := property.ProblemsIn(err)
	for i, problem := range problems {
		if _, written := r.values[problem.Name]; !written {
			problems[i].Name = r.mask.Text(problem.Name)
		}
		problems[i].Message = r.mask.Text(problem.Message)
	}
	return err
}

// Mask hides what the references in a connector's properties stand for, even if they don't read. The broker is as for [Read].
func Mask(settings *config.Connector, broker string) config.Mask {
	return resolve(settings, broker).mask
}
