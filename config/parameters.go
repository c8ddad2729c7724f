package config

import (
	"net/url"
	"strings"

	"rowrelay/internal/urlkind"
)

// CheckURL refuses a resolved URL whose parameters name a file that isn't allowed.
// It returns the URL to connect with, in which the driver is kept from adding the node's own credentials.
func (a *Allowance) CheckURL(address string) (string, error) {
	kind := urlKindOf(address)
	if a == nil || kind.Form == urlkind.Endpoint || kind.Form == urlkind.File {
		return address, nil
	}
	withoutFragment, _, _ := strings.Cut(address, "#")
	_, query, _ := strings.Cut(withoutFragment, "?")
	if kind.Isolate != nil {
		var err error
		address, query, err = kind.Isolate(address)
		if err != nil {
			return "", err
		}
	}
	unescape := url.QueryUnescape
	if kind.Unescape != nil {
		unescape = kind.Unescape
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

// checkParameter knows the parameters that make any of the drivers open a file.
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
		// A server may let the node's own user in there, with no password.
		if !a.covers(value) {
			return notAllowed("the socket", allowFolder)
		}
	case "service", "servicefile":
		// A service's entry can name any other file.
		return notAllowed("the parameter "+name, "write the host, the user and the password in the URL")
	}
	return nil
}
