package connector

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rowrelay/internal/property"
)

// sinkURLProperty has an endpoint's URL, whose path or query may be its credential.
const sinkURLProperty = "sink.http.url"

var (
	passwordProperty = regexp.MustCompile(`(?i)password|secret|token$|jaas\.config|user\.info`)
	keyOrURLProperty = regexp.MustCompile(`(?i)\.key$|sink\.http\.url$`)
)

// IsSecret reports whether a property's value is to be kept from replies.
func IsSecret(name string) bool {
	return passwordProperty.MatchString(name) || keyOrURLProperty.MatchString(name)
}

// isLogin reports whether a property is a password for a server, which no message has.
func isLogin(name string) bool {
	prefix, _, _ := strings.Cut(name, ".")
	return slices.Contains([]string{"database", "driver", "producer", "sink"}, prefix) && passwordProperty.MatchString(name)
}

// Recipient returns whom a secret property's value is sent to, and the names of the properties that say so.
// It is empty for one that is sent nowhere, and for the sink's URL, which is its own recipient.
func Recipient(secret string, properties map[string]string) (recipient []string, names string) {
	r := property.NewReader(properties)
	prefix, _, _ := strings.Cut(secret, ".")
	switch {
	case prefix == "database" || prefix == "driver":
		engine, known := engineOf(r.Text("connector.class"))
		if !known {
			// Such a class is refused later, or is a reference. Any port will do, if it is always the same.
			engine = engines[0]
		}
		port := cmp.Or(r.Text("database.port"), strconv.Itoa(engine.DefaultPort))
		return []string{r.Text("database.hostname"), port, r.Text("database.user")}, "database.hostname, database.port or database.user"
	case prefix == "producer":
		const name = "producer.override.bootstrap.servers"
		return slices.Sorted(slices.Values(r.List(name))), name
	case prefix == "sink" && secret != sinkURLProperty:
		return []string{r.Text(sinkURLProperty)}, sinkURLProperty
	}
	return nil, ""
}
