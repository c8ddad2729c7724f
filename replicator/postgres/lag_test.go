package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pglogrepl"

	"rowrelay/internal/pgdb"
	"rowrelay/testenv"
)

func (r *rig) head() (head pglogrepl.LSN) {
	r.Helper()
	if err := head.Scan(r.db.Value(r, `SELECT pg_current_wal_flush_lsn()::text`)); err != nil {
		r.Fatal(err)
	}
	return head
}

func (r *rig) expectReadToHead() {
	r.Helper()
	head := uint64(r.head())
	testenv.Eventually(r, func() error {
		seen := r.log.LagSample()
		if seen.Head.LSN < head || seen.Read.LSN < seen.Head.LSN {
			return fmt.Errorf("the head is %s, and read is %s", seen.Head, seen.Read)
		}
		return nil
	})
}

func TestReadReachesTheHeadUnlessAStandbyHoldsTheStream(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t, "fsync=off")
	r := newRigOn(t, server, oneTable)
	r.mirror()
	server.NewDatabase(t).Exec(t, oneTable)
	r.expectReadToHead()
	if pgdb.Version(r.connect()) < 17 {
		return
	}

	r.db.Exec(t, `SELECT pg_create_physical_replication_slot('standby', true)`,
		`ALTER SYSTEM SET synchronized_standby_slots = 'standby'`, `SELECT pg_reload_conf()`)
	r.stop()
	r.start()
	r.exec(`INSERT INTO a VALUES (2)`)
	written := uint64(r.head())
	barrier := r.log.AskForHead()
	r.expectWarning("the slot standby", "synchronized_standby_slots")
	seen := r.log.LagSample()
	if seen.Read.LSN >= written || seen.Head.LSN < written || r.log.HasReached(barrier) {
		t.Errorf("a held stream has read %s of %s; the barrier is reached: %t", seen.Read, seen.Head, r.log.HasReached(barrier))
	}

	_, cure, _ := strings.Cut(r.log.Warnings(), "run: ")
	r.db.Exec(t, strings.Split(cure, "; ")...)
	r.check()
	r.expectReadToHead()
	testenv.Eventually(t, func() error {
		if warnings := r.log.Warnings(); warnings != "" {
			return fmt.Errorf("still warned: %s", warnings)
		}
		return nil
	})
}
