package api

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Access says who may call a node.
type Access struct {
	// Token is empty only if the node is open to all.
	Token string
	// Local says that the node made the token itself. Such a node answers to this machine only,
	// so the link that it prints is of no use wherever its log is sent.
	Local bool
	// Hosts are further names that the node may be called by. "*" is any, and "*.example.com" any below that.
	Hosts []string
}

// Guard admits only callers with the token.
func (a Access) Guard(next http.Handler) http.Handler {
	return a.GuardPage(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given := r.Header.Get("Authorization")
		if a.Token != "" && subtle.ConstantTimeCompare([]byte(given), []byte("Bearer "+a.Token)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, r, http.StatusUnauthorized, "the token is missing or wrong; "+a.cure())
			return
		}
		next.ServeHTTP(w, r)
	}))
}

func (a Access) cure() string {
	if a.Local {
		return `run the command as the node's user with no ROWRELAY_TOKEN, or send "Authorization: Bearer" with the content of the file "` +
			TokenFile + `" in the node's data folder`
	}
	return "put the node's token in ROWRELAY_TOKEN"
}

// GuardUnlessLocal is Guard for routes whose clients expect them to be open. They need only a token that was configured.
func (a Access) GuardUnlessLocal(next http.Handler) http.Handler {
	if a.Local {
		return a.GuardPage(next)
	}
	return a.Guard(next)
}

// GuardPage is Guard for what a browser loads before it can ask for the token.
func (a Access) GuardPage(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		switch {
		case origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host:
			refuse(w, r, http.StatusForbidden, "pages of another origin may not call this API")
		case a.Local && !IsLoopback(hostOf(r.RemoteAddr)):
			refuse(w, r, http.StatusForbidden, "this node answers to localhost only; give it a token in ROWRELAY_TOKEN")
		case !a.knows(strings.ToLower(hostOf(r.Host))):
			refuse(w, r, http.StatusForbidden,
				"this node isn't known by that host name; add it to allowed_hosts, or to ROWRELAY_ALLOWED_HOSTS")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// knows keeps out DNS rebinding, which takes a name that somebody else can register: one with a dot.
func (a Access) knows(host string) bool {
	canBeRegistered := net.ParseIP(host) == nil && strings.Contains(host, ".")
	if IsLoopback(host) || !a.Local && !canBeRegistered {
		return true
	}
	return slices.ContainsFunc(a.Hosts, func(allowed string) bool {
		ending, isPattern := strings.CutPrefix(strings.ToLower(hostOf(allowed)), "*")
		return host == ending || isPattern && strings.HasSuffix(host, ending)
	})
}

func hostOf(address string) string { return (&url.URL{Host: address}).Hostname() }

// IsLoopback reports whether a host is this machine's alone.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
