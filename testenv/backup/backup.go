// Package backup copies the data folders of test servers, as a disk's snapshot does.
package backup

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"rowrelay/testenv"
)

// Copy is a server's data folder as it once was.
type Copy struct{ folder string }

// Take stops a server, copies its data folder, and starts it again.
func Take(t testing.TB, server *testenv.Server) Copy {
	t.Helper()
	c := Copy{folder: filepath.Join(t.TempDir(), "data")}
	server.Stop(t)
	copyFolder(t, server.DataDir(), c.folder)
	server.Start(t)
	return c
}

// Restore restarts a server on the copy. Any server but the original becomes a clone.
func (c Copy) Restore(t testing.TB, server *testenv.Server) {
	t.Helper()
	server.Kill(t)
	if err := os.RemoveAll(server.DataDir()); err != nil {
		t.Fatal(err)
	}
	copyFolder(t, c.folder, server.DataDir())
	server.Start(t)
}

// copyFolder keeps the owner and the modes, which the servers insist on.
func copyFolder(t testing.TB, from, to string) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "cp", "-a", from, to).CombinedOutput()
	if err != nil {
		t.Fatalf("copy %s: %v: %s", from, err, output)
	}
}
