package node

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"rowrelay/config"
	"rowrelay/pipeline"
	"rowrelay/server/api"
	"rowrelay/testenv/damage"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs a node in this process, until stop is called or the test ends.
func start(t *testing.T, settings config.Node) (n *Node, stop func()) {
	t.Helper()
	if settings.DataDir == "" {
		settings.DataDir = t.TempDir()
	}
	settings.Listen = "127.0.0.1:0"
	settings, err := settings.Resolve()
	must(t, err)
	n, err = Start(Options{
		Settings: settings, Profiling: true, Fatal: damage.Exit,
		Pipelines: pipeline.Options{Logger: slog.New(slog.DiscardHandler)},
	})
	must(t, err)
	stop = sync.OnceFunc(func() { must(t, n.Close()) })
	t.Cleanup(stop)
	must(t, n.Supervisor.AwaitLeading(t.Context()))
	return n, stop
}

func codeOf(t *testing.T, url, token string) int {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, url, nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, response.Body.Close())
	return response.StatusCode
}

func TestWhatNeedsTheToken(t *testing.T) {
	t.Parallel()
	const own = "/api/v1/status /%61pi/v1/status //api/v1/status /connectors/../api/v1/status /debug/pprof/ "
	brokers := config.Broker{Brokers: config.Addresses{"127.0.0.1:1"}}
	for name, c := range map[string]struct {
		config.Node
		closed string
	}{
		"by default":       {config.Node{}, own + "/connectors "},
		"with brokers":     {config.Node{Kafka: brokers}, own},
		"with a given one": {config.Node{Kafka: brokers, Token: "dummy"}, own + "/connectors /metrics "},
		"with auth: none":  {config.Node{Auth: "none"}, ""},
	} {
		n, _ := start(t, c.Node)
		for path := range strings.FieldsSeq(own + "/connectors /metrics /healthz /readyz /health /q/health /console/main.js") {
			want := http.StatusOK
			if strings.Contains(" "+c.closed, " "+path+" ") {
				want = http.StatusUnauthorized
			}
			if got := codeOf(t, n.Client.Address+path, ""); got != want {
				t.Errorf("%s, %s gives %d with no token, want %d", name, path, got, want)
			}
			if got := codeOf(t, n.Client.Address+path, n.Client.Token); got != http.StatusOK {
				t.Errorf("%s, %s gives %d with the token", name, path, got)
			}
		}
		if c.Token != "" && strings.Contains(n.Console, c.Token) {
			t.Errorf("%s, the link shows it: %s", name, n.Console)
		}
	}
}

func TestTheTokenLastsWhileItIsPrivate(t *testing.T) {
	t.Parallel()
	settings := config.Node{DataDir: t.TempDir()}
	tokenOfARun := func() string {
		n, stop := start(t, settings)
		defer stop()
		_, token, _ := strings.Cut(n.Console, "#token=")
		if got := codeOf(t, n.Client.Address+"/api/v1/status", token); got != http.StatusOK {
			t.Errorf("the token of %s gives %d", n.Console, got)
		}
		return token
	}
	first := tokenOfARun()
	path := filepath.Join(settings.DataDir, api.TokenFile)
	if tokenOfARun() != first {
		t.Error("a restart changed the token")
	}
	must(t, os.Chmod(path, 0o644))
	if tokenOfARun() == first {
		t.Error("a token that others could read was kept")
	}
	info, err := os.Stat(path)
	must(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file has mode %v", info.Mode())
	}
}

func TestOnlyTheNodeIsSentItsToken(t *testing.T) {
	t.Parallel()
	n, _ := start(t, config.Node{})
	other, _ := start(t, config.Node{})
	byName := strings.Replace(n.Client.Address, "127.0.0.1", "localhost", 1)
	for _, address := range []string{n.Client.Address, other.Client.Address, byName} {
		if _, err := (api.Client{Address: address}).Status(t.Context()); err != nil {
			t.Errorf("the owner's call to %s: %v", address, err)
		}
	}

	// This listener passes everything on, so it names the right folder and has a proof that the node made.
	behind, err := url.Parse(n.Client.Address)
	must(t, err)
	var heard atomic.Bool
	between := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(behind)
		heard.CompareAndSwap(false, r.In.Header.Get("Authorization") != "")
	}})
	defer between.Close()
	_, err = api.Client{Address: between.URL}.Status(t.Context())
	if heard.Load() || err == nil || errors.Is(err, api.ErrUnreachable) {
		t.Errorf("another listener was sent a token: %v, and the call gave %v", heard.Load(), err)
	}
}
