package config

import (
	"fmt"
	"regexp"
	"strings"
)

// Kind is what a URL leads to.
type Kind string

// The kinds of URL. The empty one is any other.
const (
	Postgres Kind = "postgres"
	MySQL    Kind = "mysql"
	SQLite   Kind = "sqlite"
	HTTP     Kind = "http"
	Kafka    Kind = "kafka"
)

var kinds = map[string]Kind{
	"postgres": Postgres, "postgresql": Postgres, "mysql": MySQL, "mariadb": MySQL,
	"sqlite": SQLite, "http": HTTP, "https": HTTP, "kafka": Kafka,
}

// TakesEvents reports whether a target of this kind gets events, and keeps no tables.
func (k Kind) TakesEvents() bool { return k == HTTP || k == Kafka }

// KindOf returns a URL's kind, by its scheme.
func KindOf(url string) Kind {
	scheme, _, found := strings.Cut(url, ":")
	if !found {
		return ""
	}
	return kinds[scheme]
}

// Redacted returns a URL for show. Only a database's keeps its path, which is the credential of many webhooks.
func Redacted(url string) string {
	bare := WithoutCredentials(url)
	scheme, address, _ := strings.Cut(bare, "://")
	host, path, _ := strings.Cut(address, "/")
	switch kind := KindOf(url); {
	case kind == Postgres || kind == MySQL || kind == SQLite:
		return bare
	// An "@" in the path would make its tail look like the host.
	case atInPath.MatchString(url):
		return scheme + "://…"
	case path == "":
		return bare
	}
	return scheme + "://" + host + "/…"
}

// WithoutCredentials returns a URL without its user, password and query, but with MySQL's socket, which tells one server from another.
// It is safe for one that doesn't parse.
func WithoutCredentials(url string) string {
	if KindOf(url) == SQLite {
		return url
	}
	scheme, rest, found := strings.Cut(url, "://")
	if !found || !schemeName.MatchString(scheme) {
		return "(not a URL)"
	}
	// Either the password has a "?" or the query has an "@": neither side is safe to show.
	at, query := strings.LastIndexByte(rest, '@'), strings.IndexAny(rest+"?", "?#")
	if at > query {
		return scheme + "://…"
	}
	bare := scheme + "://" + rest[at+1:query]
	socket := socketParameter.FindStringSubmatch(rest[query:])
	if KindOf(url) == MySQL && socket != nil {
		return bare + "?socket=" + socket[1]
	}
	return bare
}

var (
	schemeName      = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.:-]{0,20}$`)
	atInPath        = regexp.MustCompile(`^[A-Za-z]+://(\$\{[^}]*\}|[^/$]|\$[^{/])*/.*@`)
	socketParameter = regexp.MustCompile(`[?&](?:unix_)?socket=([^&#]*)`)
	notInName       = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
)

// NameFor returns a pipeline's default name: that of the source's database.
func NameFor(sourceURL string) string {
	_, address, _ := strings.Cut(Redacted(sourceURL), "://")
	address, _, _ = strings.Cut(address, "?")
	_, database, _ := strings.Cut(address, "/")
	name := strings.Trim(notInName.ReplaceAllString(database, "_"), "_-")
	if name == "" {
		return "mirror"
	}
	return name[:min(len(name), maxNameLength)]
}

// CheckSourceURL refuses a URL that leads to no source.
func CheckSourceURL(url string) error {
	if kind := KindOf(url); kind != Postgres && kind != MySQL {
		return fmt.Errorf("%s is no source; write postgres://USER@HOST/DATABASE or mysql://USER@HOST/DATABASE", Redacted(url))
	}
	return nil
}

// CheckTargetURL refuses a URL that leads to no target.
func CheckTargetURL(url string) error {
	if KindOf(url) == "" {
		return fmt.Errorf("%s is no target; write a URL that starts with postgres://, mysql://, http://, https:// or kafka://, or sqlite:PATH", Redacted(url))
	}
	return nil
}
