package postgres

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/stored"
	"rowrelay/testenv"
	"rowrelay/testenv/backup"
)

func (r *rig) durable() stored.Position {
	r.Helper()
	p, err := stored.ParsePosition(r.log.Durable())
	if err != nil {
		r.Fatal(err)
	}
	return p
}

func (r *rig) confirmed() string {
	r.Helper()
	return r.db.Value(r, `SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = $1`, r.slot())
}

// elsewhere writes WAL that has no change for the stream.
const elsewhere = `SELECT pg_logical_emit_message(true, 'filler', repeat('x', 100000))`

// growPast writes until there is more WAL than the log has read.
func (r *rig) growPast() {
	r.Helper()
	for r.head() <= r.durable().LSN {
		r.db.Exec(r, elsewhere)
	}
}

// expectWentBack also checks that the finding has changed nothing, and follows its cure.
func (r *rig) expectWentBack(sign string) {
	r.Helper()
	records := len(r.log.Records())
	confirmed := r.confirmed()
	id := r.log.Table("a").ID
	err := r.expectRefusal(sign, "rowrelay resync")
	if !errors.Is(err, replicator.ErrWentBack) {
		r.Fatalf("the source isn't said to have gone back: %v", err)
	}
	if len(r.log.Records()) != records || r.confirmed() != confirmed {
		r.Fatal("the log or the slot has moved on another history")
	}
	r.log.ForgetPosition()
	r.mirror()
	r.stop()
	if r.log.Table("a").ID != id {
		r.Error("the table's id changed")
	}
}

func TestARestoredSourceIsNoticedAfterItHasGrown(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t, "fsync=off")
	r := newRigOn(t, server, oneTable)
	r.db.DB.SetMaxIdleConns(0)
	r.mirror()
	r.stop()
	const insert = `INSERT INTO a SELECT max(n) + 1 FROM a`
	var old backup.Copy
	for _, c := range []struct{ undone, written, sign string }{
		{undone: insert, written: insert, sign: "isn't one that the log has"},
		{undone: insert, written: elsewhere, sign: "it lacks the transaction"},
		{undone: elsewhere, written: insert, sign: "isn't one that the log has"},
	} {
		old = backup.Take(t, server)
		r.offline(c.undone, elsewhere, elsewhere)
		r.stop()
		old.Restore(t, server)
		r.exec(c.written)
		r.growPast()
		r.expectWentBack(c.sign)
	}

	// The copy has the slot that the last resync replaced.
	old.Restore(t, server)
	r.growPast()
	r.expectWentBack("was made at")
}

func TestASlotThatFellBackIsNoFinding(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneTable)
	r.mirror()
	r.stop()
	// A crash leaves the slot as it was last saved.
	saved := r.slot() + "_saved"
	r.db.Exec(t, fmt.Sprintf(`SELECT pg_copy_logical_replication_slot('%s', '%s')`, r.slot(), saved))
	fallBack := func() {
		r.stop()
		r.db.Exec(t, fmt.Sprintf(`SELECT pg_drop_replication_slot('%s')`, r.slot()),
			fmt.Sprintf(`SELECT pg_copy_logical_replication_slot('%s', '%s')`, saved, r.slot()))
	}
	r.offline(`INSERT INTO a VALUES (2)`,
		`CREATE SCHEMA s; ALTER TABLE a SET SCHEMA s; INSERT INTO s.a VALUES (3)`, `ALTER SCHEMA s RENAME TO t`)
	fallBack()
	r.offline(`INSERT INTO t.a VALUES (4)`)

	// The first release's positions lack the last transaction.
	fallBack()
	if err := r.log.Commit(r.log.Durable()[:21]); err != nil {
		t.Fatal(err)
	}
	r.offline(`INSERT INTO t.a VALUES (5)`)
	r.expectChanges("a", "c  > 2", "c  > 3", "c  > 4", "c  > 5")
	r.expectCopies(1, "a")
}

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
	r := newRigOn(t, server, oneTable, `ALTER TABLE a ADD v int; UPDATE a SET v = 7`)
	r.mirror()
	r.stop()
	backup.Take(t, server).Restore(t, clone)
	onClone := r.db.URLVia(clone.Addr())
	r.expectIs(r.db.URLVia(testenv.NewProxy(t, server.Addr()).Addr()), true)
	r.expectIs(onClone, false)

	// DDL isn't in the stream, so only the catalog shows that the clone never had it.
	r.offline(`ALTER TABLE a DROP v`)
	r.stop()
	cloned := r.on(clone)
	cloned.growPast()
	cloned.mirror()
	cloned.stop()

	clone.Stop(t)
	if err := os.WriteFile(filepath.Join(clone.DataDir(), "standby.signal"), nil, 0o666); err != nil {
		t.Fatal(err)
	}
	clone.Start(t)
	r.expectIs(onClone, true)
	cloned.expectIs(r.db.URL(), true)
	for _, demand := range []string{"", "?target_session_attrs=primary"} {
		cloned.options.URL = onClone + demand
		cloned.expectOutage("promote")
	}
}

// on returns the rig as it is on a server that has its database and its user.
func (r *rig) on(server *testenv.Server) *rig {
	r.Helper()
	moved := *r
	moved.db = r.db.OnClone(r, server)
	moved.options.URL = moved.db.URLAs(r.user, testenv.Password)
	return &moved
}

func TestAResyncGoesOnAfterPgUpgrade(t *testing.T) {
	t.Parallel()
	old, upgraded := testenv.StartPostgres(t, "fsync=off"), testenv.StartPostgres(t, "fsync=off")
	r := newRigOn(t, old, oneTable)
	r.mirror()
	id := r.log.Table("a").ID
	version := pgdb.Version(r.connect())
	old.Stop(t) // which waits until the slot has confirmed everything
	r.capture.Stop()
	upgraded.Stop(t)
	upgrade(t, old, upgraded)
	upgraded.Start(t)

	r = r.on(upgraded)
	if version >= 17 && r.confirmed() == "" {
		t.Fatal("the slot wasn't kept")
	}
	r.exec(`INSERT INTO a VALUES (2)`)
	r.expectLost("made for another source")
	r.log.ForgetPosition()
	r.mirror()
	r.live(`INSERT INTO a VALUES (3)`)
	if r.log.Table("a").ID != id {
		t.Error("the table's id changed")
	}
}

// upgrade gives a stopped server a new system identifier, and another's data.
func upgrade(t *testing.T, from, to *testenv.Server) {
	t.Helper()
	var owner syscall.Stat_t
	if err := errors.Join(syscall.Stat(to.DataDir(), &owner), os.RemoveAll(to.DataDir())); err != nil {
		t.Fatal(err)
	}
	run := func(program string, args ...string) {
		cmd := exec.CommandContext(t.Context(), to.Program(program), append(args, "-U", "postgres", "-D", to.DataDir())...)
		cmd.Dir = filepath.Dir(to.DataDir())
		cmd.Env = append(os.Environ(), "PGPASSWORD="+testenv.Password)
		if os.Geteuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}}
		}
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v: %s", program, err, output)
		}
	}
	const settings = "-c wal_level=logical -c fsync=off"
	run("initdb", "--no-sync", "--encoding=UTF8", "--locale=C")
	run("pg_upgrade", "--link", "-b", from.Program(""), "-d", from.DataDir(),
		"-p", fmt.Sprint(from.Port), "-P", fmt.Sprint(to.Port), "-o", settings, "-O", settings)
}

func TestAResyncMatchesARestoredDumpByName(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE a (n int PRIMARY KEY, gone int, secret text, v text); ALTER TABLE a DROP gone`,
		`CREATE TABLE b (n int PRIMARY KEY)`)
	r.options.Filter.ExcludeColumns = []string{"a.secret"}
	r.mirror()
	r.stop()
	id := r.log.Table("a").ID
	r.db.Exec(t, `SELECT pg_drop_replication_slot('`+r.slot()+`')`)
	r.exec(`DROP TABLE a, b; CREATE TABLE a (n int PRIMARY KEY, secret text, v text); INSERT INTO a VALUES (1, 'x', 'y')`)
	r.expectLost("is gone")
	r.log.ForgetPosition()
	r.mirror()
	r.live(`INSERT INTO a VALUES (2, 'x', 'z')`)
	if r.log.Table("a").ID != id || r.log.Table("b") != nil || strings.Contains(fmt.Sprint(r.log.Rows("a")), "x") {
		t.Errorf("a is %+v, and b is %+v", r.log.Table("a"), r.log.Table("b"))
	}
}
