package pgdb

import (
	"errors"
	"net/url"
	"strings"

	"rowrelay/internal/urlkind"
)

// URLKind describes PostgreSQL's URLs.
var URLKind = urlkind.Kind{
	Name:     "postgres",
	Title:    "PostgreSQL",
	Schemes:  []string{"postgres"},
	Aliases:  []string{"postgresql"},
	Form:     urlkind.Database,
	Isolate:  isolateURL,
	Unescape: url.PathUnescape,
}

// isolateURL overrides the password and the client's key that the driver would take from PG* variables and the home folder.
// It finds the query as libpq does. The URL's own parameters come after the overrides, so they win.
func isolateURL(address string) (isolated, query string, err error) {
	scheme, rest, isURL := strings.Cut(address, "://")
	login := ""
	if at := strings.IndexAny(rest, "@/"); at >= 0 && rest[at] == '@' {
		login = rest[:at+1]
		rest = rest[at+1:]
	}
	location, query, _ := strings.Cut(rest, "?")
	hasOpenBracket := strings.LastIndexByte(location, '[') > strings.LastIndexByte(location, ']')
	if !isURL || strings.Contains(scheme, ":") || hasOpenBracket {
		return "", "", errors.New("the PostgreSQL URL is not valid; write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	overrides := "passfile=&sslcert=&sslkey="
	if _, password, _ := strings.Cut(strings.TrimSuffix(login, "@"), ":"); password == "" {
		overrides += "&password="
	}
	if query != "" {
		overrides += "&"
	}
	return scheme + "://" + login + location + "?" + overrides + query, query, nil
}
