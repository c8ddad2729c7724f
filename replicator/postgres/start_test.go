package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/logtest"
	"rowrelay/replicator/postgres/internal/stored"
	"rowrelay/schema"
	"rowrelay/testenv"
)

const oneTable = `CREATE TABLE a (n int PRIMARY KEY); INSERT INTO a VALUES (1)`

func (r *rig) expectUntouched() {
	r.Helper()
	err := r.db.Expect(`SELECT (SELECT count(*) FROM pg_replication_slots WHERE database = current_database()),
		(SELECT count(*) FROM pg_publication)`, "0|0")
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) expectLost(parts ...string) {
	r.Helper()
	if err := r.expectRefusal(append(parts, "rowrelay resync "+r.options.Pipeline)...); !errors.Is(err, replicator.ErrPositionLost) {
		r.Fatalf("the position isn't said to be lost: %v", err)
	}
}

// stop also waits for the server to let go of the slot.
func (r *rig) stop() {
	r.Helper()
	r.capture.Stop()
	testenv.Eventually(r, func() error {
		return r.db.Expect(`SELECT count(*) FROM pg_replication_slots WHERE database = current_database() AND active`, "0")
	})
}

// Each refusal's own SQL must cure it.
func TestRefusalsChangeNothingAndGiveTheCure(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneTable, `ALTER TABLE a ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; REVOKE SELECT ON a FROM CURRENT_USER`)
	r.db.Exec(t, fmt.Sprintf(`ALTER ROLE %s NOREPLICATION; ALTER DATABASE %s OWNER TO postgres`, r.user, r.db.Name))
	for _, cause := range []string{"REPLICATION", "may not create publications", "may not read public.a", "row security"} {
		_, cure, _ := strings.Cut(fault.Of(r.expectRefusal(cause)).Cure, "run: ")
		cure, _, _ = strings.Cut(cure, "; or ")
		r.expectUntouched()
		r.db.Exec(t, cure)
	}
	r.mirror()
	r.capture.Stop()
	metadata := r.log.Resume().Metadata
	if err := containsParts(r.source().Leftovers(metadata), []string{r.slot(), "WAL"}); err != nil {
		t.Error(err)
	}
	for range 2 {
		if err := r.source().Remove(t.Context(), metadata); err != nil {
			t.Fatal(err)
		}
		r.expectUntouched()
	}
}

func TestPublicationOfADBA(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.db.Exec(t, oneTable, `CREATE TABLE p (n int PRIMARY KEY) PARTITION BY LIST (n); CREATE TABLE p1 PARTITION OF p DEFAULT`,
		`ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC; GRANT SELECT ON a, p, p1 TO PUBLIC`)
	_, cure, _ := strings.Cut(fault.Of(r.expectRefusal("doesn't own: public.a")).Cure, "has run: ")
	r.options.Publication = "rowrelay"
	_ = r.expectRefusal("rowrelay doesn't exist")
	r.db.Exec(t, cure)
	r.mirror()
	r.db.Exec(t, `INSERT INTO p VALUES (1); CREATE TABLE b (n int PRIMARY KEY, v text); INSERT INTO b VALUES (1, 'x'), (2, 'y')`)
	r.expectWarning(`ALTER PUBLICATION "rowrelay" ADD TABLE "public"."b"`)
	r.db.Exec(t, `ALTER PUBLICATION rowrelay ADD TABLE b`)
	r.check()

	r.db.Exec(t, `ALTER PUBLICATION rowrelay SET (publish = 'insert, update, delete')`)
	r.expectWarning("leaves out truncate")
	r.check()
	r.db.Exec(t, `TRUNCATE a`)
	r.check()

	if pgdb.Version(r.connect()) >= 15 {
		r.db.Exec(t, `ALTER PUBLICATION rowrelay SET TABLE a, p, b (n) WHERE (n > 1)`, `INSERT INTO b VALUES (0, 'z'), (3, 'z')`)
		r.expectWarning("the column v", "(n > 1)")
		r.capture.CatchUp(t)
		if fmt.Sprint(r.log.Rows("b")) != "[2 3]" {
			t.Errorf("b has %v", r.log.Rows("b"))
		}
	}
	r.db.Exec(t, `ALTER PUBLICATION rowrelay SET (publish_via_partition_root = false)`, `INSERT INTO p VALUES (2)`)
	r.expectWarning("public.p1 is mirrored as a table of its own")
	r.capture.CatchUp(t)
	if fmt.Sprint(r.log.Rows("p1")) != "[1 2]" {
		t.Errorf("p1 has %v", r.log.Rows("p1"))
	}
	r.capture.Stop()
	if err := r.source().Remove(t.Context(), r.log.Resume().Metadata); err != nil {
		t.Fatal(err)
	}
	if err := r.db.Expect(`SELECT pubname FROM pg_publication`, "rowrelay"); err != nil {
		t.Fatal(err)
	}
}

func TestPublicationOfAllTables(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneTable)
	r.db.Exec(t, `CREATE PUBLICATION everything FOR ALL TABLES`)
	r.options.Publication = "everything"
	r.mirror()
	r.offline(`CREATE TABLE brief (n int PRIMARY KEY); INSERT INTO brief VALUES (1); DELETE FROM brief`, `DROP TABLE brief`,
		`CREATE TABLE b (n int PRIMARY KEY); INSERT INTO b VALUES (1)`, `TRUNCATE a`)
	r.expectChanges("brief", "c  > 1", "d 1 > ")
	r.expectCopies(1, "a", "b")
	r.offline(`ALTER TABLE a SET UNLOGGED`, `INSERT INTO a VALUES (5)`, `ALTER TABLE a SET LOGGED`)
}

func TestLostPositionNeedsAResync(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneTable)
	r.mirror()
	id := r.log.Table("a").ID
	for cause, harm := range map[string]string{
		"is gone":           `SELECT pg_drop_replication_slot('@')`,
		"ahead of this log": `SELECT pg_replication_slot_advance('@', pg_current_wal_flush_lsn())`,
		"was dropped":       `DROP PUBLICATION @`,
	} {
		r.stop()
		r.db.Exec(t, `INSERT INTO a SELECT max(n) + 1 FROM a`, strings.ReplaceAll(harm, "@", r.slot()))
		r.expectLost(cause)
		r.log.ForgetPosition()
		r.mirror()
	}
	if r.log.Table("a").ID != id {
		t.Error("the table's id changed")
	}
	r.stop()
	other := newRig(t, oneTable)
	other.log = r.log
	other.options.Pipeline = r.options.Pipeline
	other.expectLost("made for another source")
}

func TestSlotOfAnotherLogIsLeftAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneTable)
	r.mirror()
	second := *r
	second.log = logtest.New()
	_ = second.expectRefusal("is in use by process", "--slot")
	r.stop()
	_ = second.expectRefusal("isn't this pipeline's", "left behind")

	// Once the name has passed to the second log, the first can neither take nor drop it.
	r.db.Exec(t, `SELECT pg_drop_replication_slot('`+r.slot()+`')`)
	second.mirror()
	second.stop()
	r.log.ForgetPosition()
	_ = r.expectRefusal("isn't this pipeline's")
	if err := r.source().Remove(t.Context(), r.log.Resume().Metadata); err != nil {
		t.Fatal(err)
	}
	second.offline(`INSERT INTO a VALUES (2)`)
}

func TestSilenceIsNoticedAndTheSlotTakenOver(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneTable)
	proxy := testenv.NewProxy(t, r.db.Server.Addr())
	direct := r.options.URL
	r.options.URL = strings.Replace(direct, r.db.Server.Addr(), proxy.Addr(), 1)
	r.mirror()
	proxy.BlackHole(testenv.BothWays)
	if err := r.capture.Failure(t); fault.Of(err) != nil || !strings.Contains(err.Error(), "stopped answering") {
		t.Fatalf("got %v", err)
	}
	if err := r.db.Expect(`SELECT active::text FROM pg_replication_slots WHERE database = current_database()`, "true"); err != nil {
		t.Fatal(err)
	}
	r.options.URL = direct
	r.offline(`INSERT INTO a VALUES (2)`)
	r.expectCopies(1, "a")
}

func TestOnlyDurablePositionsAreConfirmed(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneTable)
	full, release := context.WithCancel(t.Context())
	blocked := make(chan struct{})
	block := sync.OnceFunc(func() { close(blocked) })
	r.capture = r.log.Start(t, hookedSource{r.source(), func(record *schema.Record) {
		if record.Op == schema.Insert {
			block()
			<-full.Done()
		}
	}})
	defer release()
	r.check()
	r.exec(`INSERT INTO a VALUES (2)`)
	<-blocked
	durable, _ := stored.ParsePosition(r.log.Durable())
	since := r.db.Value(t, `SELECT now()::text`)
	const slot = ` FROM pg_replication_slots s JOIN pg_stat_replication r ON pid = active_pid WHERE slot_name = $1`
	testenv.Eventually(t, func() error {
		state := r.db.Value(t, `SELECT confirmed_flush_lsn::text, (reply_time > $2)::text`+slot, r.slot(), since)
		return containsParts(state, []string{durable.LSN.String() + "|true"})
	})
	release()

	// The slot follows the WAL of other databases too.
	elsewhere := newRig(t, oneTable)
	head := elsewhere.db.Value(t, `SELECT pg_current_wal_flush_lsn()::text`)
	testenv.Eventually(t, func() error {
		return containsParts(r.db.Value(t, `SELECT (confirmed_flush_lsn >= $2)::text`+slot, r.slot(), head), []string{"true"})
	})
}

func TestLockedTableIsPublishedLater(t *testing.T) {
	t.Parallel()
	r := newRigOn(t, testenv.StartPostgres(t, "fsync=off"), oneTable)
	r.mirror()
	r.capture.Stop()
	r.exec(`CREATE TABLE locked (n int PRIMARY KEY); INSERT INTO locked VALUES (1)`)
	holder := r.connect()
	if _, err := holder.Exec(t.Context(), `BEGIN; LOCK public.locked IN SHARE MODE`); err != nil {
		t.Fatal(err)
	}
	r.start()
	r.expectWarning("public.locked is waiting")
	r.exec(`INSERT INTO a VALUES (2)`)
	testenv.Eventually(t, func() error { return containsParts(fmt.Sprint(r.log.Rows("a")), []string{"[1 2]"}) })
	pgdb.Close(holder)
	r.check()
}

func TestServerSettingsAndHistory(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t, "fsync=off", "wal_level=replica")
	r := newRigOn(t, server, oneTable)
	_ = r.expectRefusal("wal_level = replica", "ALTER SYSTEM")
	server.Stop(t)
	server.Start(t, "wal_level=logical", "max_replication_slots=1")
	r.db.Exec(t, `SELECT pg_create_physical_replication_slot('standby')`)
	_ = r.expectRefusal("no free replication slot")
	r.db.Exec(t, `SELECT pg_drop_replication_slot('standby')`)
	r.mirror()
	if pgdb.Version(r.connect()) >= 17 {
		if err := r.db.Expect(`SELECT failover::text FROM pg_replication_slots`, "true"); err != nil {
			t.Error(err)
		}
	}
	r.log.Want("a")
	r.expectWarning("a copy can't start")
	r.stop()
	before, _ := stored.ParsePosition(r.log.Durable())

	// A recovery starts a new timeline, as a promotion does.
	r.exec(`INSERT INTO a VALUES (2)`)
	server.Stop(t)
	if err := os.WriteFile(filepath.Join(server.DataDir(), "recovery.signal"), nil, 0o666); err != nil {
		t.Fatal(err)
	}
	server.Start(t, "restore_command=false", "hot_standby=off", "max_replication_slots=4")
	r.mirror()
	r.expectChanges("a", "c  > 2")
	r.stop()
	after, _ := stored.ParsePosition(r.log.Durable())
	for cause, p := range map[string]stored.Position{
		"it left timeline 1":  {Timeline: before.Timeline, LSN: after.LSN + 1<<20},
		"it is on timeline 2": {Timeline: 3, LSN: after.LSN},
		"its WAL ends at":     {Timeline: after.Timeline, LSN: after.LSN + 1<<30},
	} {
		if err := r.log.Commit(p.Encode()); err != nil {
			t.Fatal(err)
		}
		r.expectLost(cause)
	}

	if err := r.log.Commit(after.Encode()); err != nil {
		t.Fatal(err)
	}
	server.Stop(t)
	server.Start(t, "max_slot_wal_keep_size=0")
	r.db.Exec(t, `INSERT INTO a VALUES (3)`, `SELECT pg_switch_wal()`, `INSERT INTO a VALUES (4)`, `SELECT pg_switch_wal()`, `CHECKPOINT`)
	r.expectLost("invalidated")
}
