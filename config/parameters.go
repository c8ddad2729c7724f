package config

import (
	"errors"
	"net/url"
	"strings"
)

// CheckURL refuses a resolved URL whose parameters name a file that isn't allowed. It returns the
// URL to connect with, in which PostgreSQL's driver is kept from adding the node's own credentials.
func (a *Allowance) CheckURL(address string) (_ string, err error) {
	if a == nil {
		return address, nil
	}
	located, _, _ := strings.Cut(address, "#")
	_, query, _ := strings.Cut(located, "?")
	unescape := url.QueryUnescape
	switch KindOf(address) {
	case HTTP, SQLite:
		return address, nil
	case Postgres:
		unescape = url.PathUnescape
		address, query, err = withoutDefaults(address)
		if err != nil {
			return "", err
		}
	}
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		// The drivers refuse what doesn't decode.
		name, _ = unescape(strings.Trim(name, " "))
		value, _ = unescape(strings.Trim(value, " "))
		if err := a.checkParameter(name, value); err != nil {
			return "", err
		}
	}
	return address, nil
}

func (a *Allowance) checkParameter(name, value string) error {
	switch name {
	case "sslrootcert", "ssl-ca":
		if value != "system" {
			return a.checkAuthority(name, value)
		}
	case "sslcert", "sslkey", "ssl-cert", "ssl-key", "passfile":
		if value != "" && !a.covers(value) {
			return notAllowed("the file in "+name, allowFolder)
		}
	case "socket", "unix_socket":
		// MySQL may take the node's own user on trust there, with no password.
		if !a.covers(value) {
			return notAllowed("the socket", allowFolder)
		}
	case "service", "servicefile":
		// A service's entry can name any other file.
		return notAllowed("the parameter "+name, "write the host, the user and the password in the URL")
	}
	return nil
}

// withoutDefaults overrides the password and the client's key that the driver would take from PG* variables and the home folder.
// It finds the query as libpq does, and returns that too. The URL's own parameters come later, so they win.
func withoutDefaults(address string) (closed, query string, err error) {
	scheme, rest, isURL := strings.Cut(address, "://")
	login := ""
	if at := strings.IndexAny(rest, "@/"); at >= 0 && rest[at] == '@' {
		login, rest = rest[:at+1], rest[at+1:]
	}
	place, query, _ := strings.Cut(rest, "?")
	if !isURL || strings.Contains(scheme, ":") || strings.LastIndexByte(place, '[') > strings.LastIndexByte(place, ']') {
		return "", "", errors.New("the PostgreSQL URL is not valid; write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	blanks := "passfile=&sslcert=&sslkey="
	if _, password, _ := strings.Cut(strings.TrimSuffix(login, "@"), ":"); password == "" {
		blanks += "&password="
	}
	if query != "" {
		blanks += "&"
	}
	return scheme + "://" + login + place + "?" + blanks + query, query, nil
}
