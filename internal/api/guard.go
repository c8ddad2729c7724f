package api

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
)

// Guard admits only callers with the token. Without a token it admits those on
// this machine who address it by a loopback name, which keeps out DNS rebinding. No
// page of another origin is admitted either way.
func Guard(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		switch {
		case origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host:
			refuse(w, r, http.StatusForbidden, "pages of another origin may not call this API")
		case token == "" && (!IsLoopback((&url.URL{Host: r.Host}).Hostname()) || !IsLoopback((&url.URL{Host: r.RemoteAddr}).Hostname())):
			refuse(w, r, http.StatusForbidden, "without a token this node answers to localhost only; call it by that name, or set a token")
		case token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1:
			refuse(w, r, http.StatusUnauthorized, "the token is missing or wrong; put the node's token in ROWRELAY_TOKEN")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// IsLoopback reports whether a host is this machine's alone.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
