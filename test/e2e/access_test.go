package e2e

import (
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
)

func TestTheOwnerNeedsNoHomeAndOthersCanReadNothing(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	node := relay.New(t)
	folder := t.TempDir()
	source.Exec(t, createItems)
	node.Env = []string{"HOME=/dev/null", "XDG_STATE_HOME=/dev/null"}
	node.SetMirror(source.URL(), "sqlite:"+filepath.Join(folder, "copy.db"))
	node.Start(t)
	node.CatchUp(t)
	node.Kill()
	for _, root := range []string{node.DataDir, folder} {
		must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
			if err == nil && path != folder && info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s has the mode %v", path, info.Mode())
			}
			return err
		}))
	}
}

func TestAStoppedNodesTokenIsNotSentToItsPort(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"", "token: " + testenv.Password} {
		node := relay.New(t)
		must(t, node.SetConfig(settings))
		node.Start(t)
		node.Console(t)
		node.Kill()

		listener, err := net.Listen("tcp", node.Addr)
		must(t, err)
		squat := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "" {
				t.Errorf("with %q, %s came with a token", settings, r.URL.Path)
			}
			_, _ = w.Write([]byte(`{"folder": "` + node.DataDir + `"}`))
		})
		squatter := &httptest.Server{Listener: listener, Config: &http.Server{Handler: squat}}
		squatter.Start()
		t.Cleanup(squatter.Close)
		file := node.Args[2]
		for _, command := range []string{"status --addr " + node.Addr, "status --config " + file, "apply --config " + file} {
			relay.Run(t, node.Env, strings.Fields(command)...)
		}
	}
}
