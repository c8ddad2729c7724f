package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pglogrepl"

	"rowrelay/schema"
	"rowrelay/testenv"
)

func (r *rig) expectSlotAt(head pglogrepl.LSN) {
	r.Helper()
	query := fmt.Sprintf(`SELECT confirmed_flush_lsn >= '%s' FROM pg_replication_slots WHERE slot_name = '%s'`, head, r.slot())
	testenv.Eventually(r, func() error { return r.db.Expect(query, "true") })
}

func TestTheStreamNeverAcknowledgesACommitAsAStandby(t *testing.T) {
	t.Parallel()
	for _, standbys := range []string{"*", "ANY 1 (*)", "FIRST 1 (named, *)", "named"} {
		t.Run(standbys, func(t *testing.T) {
			t.Parallel()
			server := testenv.StartPostgres(t, "fsync=off", "synchronous_commit=local")
			r := newRigOn(t, server, oneTable)
			separator := "?"
			if strings.Contains(r.options.URL, "?") {
				separator = "&"
			}
			r.options.URL += separator + "application_name=named&APPLICATION_NAME=named"
			r.mirror()
			r.live(`INSERT INTO a VALUES (2)`)
			r.expectSlotAt(r.head())

			r.db.Exec(t, `ALTER SYSTEM SET synchronous_standby_names = '`+standbys+`'`, `SELECT pg_reload_conf()`)
			// Only a commit that waits shows that the whole server has the setting.
			const waiting = `SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`
			id := 100
			ended := make(chan error, 1)
			ended <- nil
			testenv.Eventually(t, func() error {
				select {
				case err := <-ended:
					if err != nil {
						t.Fatal(err)
					}
					id++
					script := fmt.Sprintf(`SET synchronous_commit = on; INSERT INTO a VALUES (%d)`, id)
					go func() { ended <- r.db.Run(script) }()
				default:
				}
				return r.db.Expect(waiting, "1")
			})

			r.expectSlotAt(r.head())
			r.exec(`INSERT INTO a VALUES (3)`)
			if err := r.db.Expect(waiting, "1"); err != nil {
				t.Errorf("the slot has passed a commit that no standby has, and it no longer waits: %v", err)
			}
			if err := r.db.Expect(`SELECT count(*) FROM pg_stat_replication WHERE sync_state <> 'async'`, "0"); err != nil {
				t.Error(err)
			}
			if strings.Contains(server.Log(), "synchronous standby") {
				t.Errorf("the source has taken the stream for a standby:\n%s", server.Log())
			}

			r.db.Exec(t, `ALTER SYSTEM RESET synchronous_standby_names`, `SELECT pg_reload_conf()`)
			if err := <-ended; err != nil {
				t.Fatal(err)
			}
			r.check()
			r.expectCopies(1, "a")
		})
	}
}

func TestAStalledSlotIsShownUntilItHasALimit(t *testing.T) {
	t.Parallel()
	r := newRigOn(t, testenv.StartPostgres(t, "fsync=off"), oneTable)
	full := make(chan struct{})
	defer close(full)
	r.capture = r.log.Start(t, hookedSource{r.source(), func(record *schema.Record) {
		if record.Op == schema.Insert {
			<-full
		}
	}})
	r.check()
	r.exec(`INSERT INTO a VALUES (2)`)
	for range 6 {
		r.db.Exec(t, `SELECT pg_logical_emit_message(true, '', ''), pg_switch_wal()`)
	}
	r.expectWarning(r.slot(), "MiB of WAL", "max_slot_wal_keep_size")

	_, cure, _ := strings.Cut(r.log.Warnings(), "run: ")
	r.db.Exec(t, strings.Split(cure, "; ")...)
	testenv.Eventually(t, func() error {
		if warnings := r.log.Warnings(); warnings != "" {
			return fmt.Errorf("still warned: %s", warnings)
		}
		return nil
	})
}
