package connector

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"rowrelay/schema"
)

var (
	isPassword = regexp.MustCompile(`(?i)password|secret|token$|jaas\.config|user\.info`)
	isLocator  = regexp.MustCompile(`(?i)\.key$|sink\.http\.url$`)
)

// IsSecret reports whether a property's value is to be kept from replies.
func IsSecret(name string) bool { return isPassword.MatchString(name) || isLocator.MatchString(name) }

// isLogin reports whether a property is a password for a server, which no message has.
func isLogin(name string) bool {
	prefix, _, _ := strings.Cut(name, ".")
	return slices.Contains([]string{"database", "driver", "producer", "sink"}, prefix) && isPassword.MatchString(name)
}

// Recipient returns whom a secret property's value is sent to, and the names of the properties that say so.
// It is empty for one that is sent nowhere, and for the sink's URL, which is its own recipient.
func Recipient(secret string, properties map[string]string) (recipient []string, names string) {
	text := func(name string) string { return strings.TrimSpace(properties[name]) }
	switch prefix, _, _ := strings.Cut(secret, "."); {
	case prefix == "database" || prefix == "driver":
		port := "5432"
		if EngineOf(text("connector.class")) == schema.MySQL {
			port = "3306"
		}
		recipient = []string{text("database.hostname"), cmp.Or(text("database.port"), port), text("database.user")}
		return recipient, "database.hostname, database.port or database.user"
	case prefix == "producer":
		const name = "producer.override.bootstrap.servers"
		return slices.Sorted(slices.Values(items(text(name)))), name
	case prefix == "sink" && secret != "sink.http.url":
		return []string{text("sink.http.url")}, "sink.http.url"
	}
	return nil, ""
}
