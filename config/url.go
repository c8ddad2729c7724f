package config

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"rowrelay/internal/urlkind"
)

var (
	schemeName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.:-]{0,20}$`)
	// atInPath finds an "@" after the host. A "/" inside a reference doesn't end the host.
	atInPath  = regexp.MustCompile(`^[A-Za-z]+://(\$\{[^}]*\}|[^/$]|\$[^{/])*/.*@`)
	notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
)

// Redacted returns a URL for show. Only a database's or a file's keeps its path, which is the credential of many webhooks.
func Redacted(url string) string {
	bare := WithoutCredentials(url)
	if form := urlKindOf(url).Form; form == urlkind.Database || form == urlkind.File {
		return bare
	}
	scheme, address, _ := strings.Cut(bare, "://")
	// An "@" in the path would make the path's tail look like the host.
	if atInPath.MatchString(url) {
		return scheme + "://…"
	}
	host, path, _ := strings.Cut(address, "/")
	if path == "" {
		return bare
	}
	return scheme + "://" + host + "/…"
}

// WithoutCredentials returns a URL without its user and password, and with only as much of its query as tells
// one server from another. It is safe for a URL that doesn't parse.
func WithoutCredentials(url string) string {
	kind := urlKindOf(url)
	if kind.Form == urlkind.File {
		return url
	}
	scheme, rest, found := strings.Cut(url, "://")
	if !found || !schemeName.MatchString(scheme) {
		return "(not a URL)"
	}
	at := strings.LastIndexByte(rest, '@')
	query := strings.IndexAny(rest+"?", "?#")
	// Either the password has a "?" or the query has an "@", so neither side is safe to show.
	if at > query {
		return scheme + "://…"
	}
	bare := scheme + "://" + rest[at+1:query]
	if kind.ServerQuery != nil {
		bare += kind.ServerQuery(rest[query:])
	}
	return bare
}

// IsSecretIn reports whether a part of a URL, other than its password, may be a credential. All of an endpoint's but the host may be.
func IsSecretIn(url, part string) bool {
	form := urlKindOf(url).Form
	return (form == urlkind.Endpoint || form == urlkind.Unknown) && !strings.Contains(Redacted(url), part)
}

// cutFile returns the scheme and the path of a URL that leads to a file.
func cutFile(url string) (scheme, path string, isFile bool) {
	scheme, path, _ = strings.Cut(url, ":")
	return scheme, strings.TrimPrefix(path, "//"), urlKindOf(url).Form == urlkind.File
}

// NameFor returns a pipeline's default name, which is the name of the source's database.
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

// Kind resolves the target's URL, and returns its kind. That may be known even if a later reference doesn't resolve.
func (t Target) Kind() Kind {
	resolved, _ := t.resolveURL()
	return KindOf(resolved)
}

// Address returns a digest of where the target's URL leads, or "" if its references don't resolve. Digests are stored.
// It leaves out credentials, and the query of all but an endpoint, where that may say who gets the events.
func (t Target) Address() string {
	resolved, err := t.resolveURL()
	if err != nil {
		return ""
	}
	address := WithoutCredentials(resolved)
	parsed, err := url.Parse(resolved)
	if err == nil && urlKindOf(resolved).Form == urlkind.Endpoint {
		parsed.User = nil
		address = parsed.String()
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(address)))
}
