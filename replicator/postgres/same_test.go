package postgres

import (
	"os"
	"path/filepath"
	"testing"

	"rowrelay/replicator/internal/backup"
	"rowrelay/testenv"
)

func (r *rig) expectIs(url string, want bool) {
	r.Helper()
	got, err := r.source().Is(r.Context(), url)
	if err != nil || got != want {
		r.Errorf("is %s the source: %t, %v", url, got, err)
	}
}

func TestACloneIsAnotherServer(t *testing.T) {
	t.Parallel()
	server, clone := testenv.StartPostgres(t, "fsync=off"), testenv.StartPostgres(t, "fsync=off")
	r := newRigOn(t, server, oneTable)
	backup.Take(t, server).Restore(t, clone)
	onClone := r.db.URLVia(clone.Addr())
	r.expectIs(r.db.URLVia(testenv.NewProxy(t, server.Addr()).Addr()), true)
	r.expectIs(onClone, false)

	clone.Stop(t)
	if err := os.WriteFile(filepath.Join(clone.DataDir(), "standby.signal"), nil, 0o666); err != nil {
		t.Fatal(err)
	}
	clone.Start(t)
	r.expectIs(onClone, true)
	r.options.URL = onClone
	r.expectIs(r.db.URL(), true)
}
