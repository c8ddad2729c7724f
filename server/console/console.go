// Package console is the web page that shows a cluster. It reads all from the API, and loads nothing from elsewhere.
package console

import (
	"cmp"
	"embed"
	"net/http"
	"strings"
)

//go:embed files
var files embed.FS

// Handler serves the page at /, and its parts under /console/.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-cache")
		name := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/"), "console/")
		http.ServeFileFS(w, r, files, "files/"+cmp.Or(name, "page.html"))
	})
}
