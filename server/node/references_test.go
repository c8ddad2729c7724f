package node

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"rowrelay/config"
	"rowrelay/pipeline"
	"rowrelay/testenv"
)

// awaitStatus waits until the node's status has a text, and fails if it ever has a secret.
func awaitStatus(t *testing.T, n *Node, text string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		status, err := n.Client.Status(t.Context())
		shown := fmt.Sprintf("%+v", status)
		if strings.Contains(shown, "dummy") {
			return testenv.Abort(fmt.Errorf("a secret is in %s", shown))
		}
		if err == nil && !strings.Contains(shown, text) {
			err = fmt.Errorf("want %q in %s", text, shown)
		}
		return err
	})
}

func TestAReferenceIsCheckedByTheNodeThatResolvesIt(t *testing.T) {
	t.Setenv("HOOK_KEY", "dummy-key")
	t.Setenv("HOOK_USER", "dummy-user")
	source := testenv.Postgres(t).NewDatabase(t)
	source.Exec(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
	var heard atomic.Int64
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") == "dummy-key" {
			heard.Add(1)
		}
		http.Error(w, "Cannot POST "+r.RequestURI+", or "+strings.TrimPrefix(r.URL.Path, "/in/"), http.StatusNotFound)
	}))
	defer hook.Close()
	target := config.Target{URL: hook.URL + "/in/dummy-path?k=dummy-query"}
	target.Headers = map[string]string{"X-Key": "${HOOK_KEY}"}
	p := config.Pipeline{Name: "p", Source: config.Source{URL: source.URL()}, Targets: []config.Target{target}}
	apply := func(n *Node) error {
		_, err := n.Client.Apply(t.Context(), pipeline.Application{Pipelines: []config.Pipeline{p}, Force: true})
		return err
	}
	narrow := config.Node{DataDir: t.TempDir()}
	wide := config.Node{DataDir: narrow.DataDir, AllowedVariables: config.Addresses{"HOOK_*"}}

	n, stop := start(t, narrow)
	if err := apply(n); err == nil || !strings.Contains(err.Error(), "HOOK_KEY isn't allowed") {
		t.Fatalf("got %v", err)
	}
	stop()
	n, stop = start(t, wide)
	must(t, apply(n))
	awaitStatus(t, n, "Cannot POST")
	stop()
	if heard.Load() == 0 {
		t.Error("the allowed variable wasn't sent")
	}
	n, stop = start(t, narrow)
	awaitStatus(t, n, "HOOK_KEY isn't allowed")
	stop()

	n, _ = start(t, wide)
	p.Source.URL = strings.Replace(p.Source.URL, "://postgres:", "://${HOOK_USER}:", 1)
	must(t, apply(n))
	awaitStatus(t, n, `"${HOOK_USER}"`)
}

func TestAStoredPipelineKeepsItsRoutesButGainsNone(t *testing.T) {
	t.Setenv("HOOK_KEY", "dummy")
	nowhere := testenv.FreeAddr(t)
	p := config.Pipeline{
		Name: "p", Source: config.Source{URL: "postgres://u:${HOOK_KEY}@" + nowhere + "/d"},
		Targets: []config.Target{{URL: "http://" + nowhere}},
	}
	settings := config.Node{DataDir: t.TempDir(), Pipelines: []config.Pipeline{p}}
	_, stop := start(t, settings)
	stop()
	settings.Pipelines = nil
	n, _ := start(t, settings)
	p.Source.Tables = []string{"t"}
	_, err := n.Client.Apply(t.Context(), pipeline.Application{Pipelines: []config.Pipeline{p}})
	must(t, err)
	awaitStatus(t, n, "connection refused")
	p.Source.URL = strings.Replace(p.Source.URL, nowhere, testenv.FreeAddr(t), 1)
	if _, err := n.Client.Apply(t.Context(), pipeline.Application{Pipelines: []config.Pipeline{p}}); err == nil {
		t.Error("the password may be sent to another port")
	}
}
