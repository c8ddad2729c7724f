package mysql_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rowrelay/replicator"
	"rowrelay/schema"
	"rowrelay/testenv"
)

const replication = "REPLICATION SLAVE, REPLICATION CLIENT ON *.*"

// keepWriting runs two writers whose transactions touch the tables in any order, until stop.
// No write may fail. Each writer has rows of its own.
// Each pause between a writer's transactions is longer than the last by slowdown.
func keepWriting(m *mirror, slowdown time.Duration, tables ...string) (commits *atomic.Int64, stop func()) {
	var all sync.WaitGroup
	var stopped atomic.Bool
	commits = new(atomic.Int64)
	for writer := range 2 {
		session := m.db.Session(m)
		random := rand.New(rand.NewPCG(uint64(writer), 0))
		all.Go(func() {
			for n := 0; !stopped.Load(); n++ {
				script := []string{"BEGIN"}
				for _, i := range random.Perm(len(tables)) {
					script = append(script, fmt.Sprintf("INSERT INTO %s VALUES (%d, %d)", tables[i], writer, n))
				}
				for _, statement := range append(script, "COMMIT") {
					if _, err := session.ExecContext(context.Background(), statement); err != nil {
						m.Errorf("the application's write failed: %v", err)
						return
					}
				}
				commits.Add(1)
				time.Sleep(time.Duration(n) * slowdown)
			}
		})
	}
	stop = func() {
		stopped.Store(true)
		all.Wait()
	}
	m.Cleanup(stop)
	return commits, stop
}

func waitForMore(t *testing.T, commits *atomic.Int64) {
	goal := commits.Load() + 20
	testenv.Eventually(t, func() error {
		if commits.Load() < goal {
			return fmt.Errorf("the writers are at %d commits of %d", commits.Load(), goal)
		}
		return nil
	})
}

// Keyless tables show a row that is missed or repeated at the seam.
func TestCopiesUnderLoadWithTheLeastGrants(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		server = withoutGTIDs(t, server)
		for _, lock := range []string{"LOCK TABLES ON $db.*", "RELOAD, PROCESS, SELECT ON *.*"} {
			m := newMirror(t, server, "CREATE TABLE a (w INT, n INT); CREATE TABLE b LIKE a; CREATE TABLE c (w INT, n INT) ENGINE = MyISAM")
			m.as("SELECT ON $db.*", replication, lock)
			commits, stop := keepWriting(m, 0, "a", "b", "c")
			waitForMore(t, commits)
			m.start()
			for _, record := range m.log.Records() {
				if record.Op == schema.CopyBegin && record.Table.Name.Local == "b" {
					break
				}
				if record.Op == schema.Insert && record.Table.Name.Local == "b" {
					t.Fatal("a change came before its table's first copy")
				}
			}
			m.log.Want("a")
			m.live()
			waitForMore(t, commits)
			stop()
			m.live()
			m.expectStreamed("b", "c")
			m.expectSame("a")
			m.expectCopies(2, "a")
			if warnings := m.log.Warnings(); warnings != "" {
				t.Error(warnings)
			}
		}
	})
}

func TestAnOpenWriteDelaysNoCopy(t *testing.T) {
	m := newMirror(t, realMySQL(t), fruit, "CREATE TABLE quiet (n INT); INSERT INTO quiet VALUES (1)")
	m.as("SELECT, LOCK TABLES ON $db.*", replication)
	session := m.db.Session(t)
	run(t, session, "BEGIN; INSERT INTO fruit (id) VALUES (3)")
	m.launch()
	m.db.Exec(t, "INSERT INTO fruit (id) VALUES (4); INSERT INTO quiet VALUES (2)")
	testenv.Eventually(t, func() error { return m.db.Expect("SELECT n FROM quiet ORDER BY n", m.log.Rows("quiet")...) })
	m.live()
	m.expectSame("fruit")
	run(t, session, "COMMIT")
	m.live()
	m.expectStreamed("fruit", "quiet")
}

func TestTablesThatChangeDuringACopy(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, `CREATE TABLE a (n INT); INSERT INTO a VALUES (1), (2), (3)`)
		for i := range replicator.MaxReaders { // which are read along with a
			m.db.Exec(t, fmt.Sprintf("CREATE TABLE a%d (n INT)", i))
		}
		for i, name := range []string{"b", "c", "d", "e", "f", "g"} {
			m.db.Exec(t, fmt.Sprintf("CREATE TABLE %s (x INT, y INT); INSERT INTO %[1]s VALUES (%d, 0)", name, i+1))
		}
		var once sync.Once
		m.capture = m.log.Start(t, hookedSource{m.source(), func(*schema.Record) {
			once.Do(func() {
				err := m.db.Run(`SET lock_wait_timeout = 30; ALTER TABLE b CHANGE x y INT, CHANGE y x INT;
					RENAME TABLE c TO swap, d TO c, swap TO d; TRUNCATE e; DROP TABLE f; ALTER TABLE g MODIFY x BIGINT;
					CREATE TABLE h (n INT); INSERT INTO h VALUES (1)`)
				if err != nil {
					t.Error(err)
				}
			})
		}})
		m.live()
		m.live()
		m.expectSame("a", "b", "c", "d", "e", "g", "h")
		if m.log.Table("f") != nil {
			t.Error("the dropped table is still defined")
		}
	})
}

func TestManyTablesAreOneSnapshot(t *testing.T) {
	var setup strings.Builder
	for i := range 20 {
		fmt.Fprintf(&setup, "CREATE TABLE t%02d (n INT); INSERT INTO t%02[1]d VALUES (%[1]d);", i)
	}
	m := newMirror(t, testenv.MySQL(t), setup.String()).start()
	reads := m.records(schema.Read)
	for i, read := range reads {
		first := read.Edge&schema.FirstOfSnapshot != 0
		last := read.Edge&schema.LastOfSnapshot != 0
		if first != (i == 0) || last != (i == 19) {
			t.Errorf("row %d has the marks %04b", i, read.Edge)
		}
	}
	if len(reads) != 20 {
		t.Errorf("got %d rows, want 20", len(reads))
	}
}

func TestMissingGrantsAreNamed(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		const reader = "SELECT, LOCK TABLES ON $db.*"
		cases := map[string][]string{
			"read the binlog's position": {reader, "REPLICATION SLAVE ON *.*"},
			"GRANT REPLICATION SLAVE":    {reader, "REPLICATION CLIENT ON *.*"},
			"GRANT SELECT ON":            {"LOCK TABLES ON $db.*", replication},
			"may not read all of":        {"LOCK TABLES ON $db.*", "SELECT (id) ON $db.fruit", replication},
		}
		if server.Engine == testenv.EngineMySQL {
			cases["GRANT LOCK TABLES ON"] = []string{"SELECT ON $db.*", replication}
		}
		for want, grants := range cases {
			m := newMirror(t, server, fruit)
			_ = m.expectFault(want, m.as(grants...))
		}

		m := newMirror(t, server, fruit, "CREATE TABLE private (n INT)")
		m.as("RELOAD ON *.*", "SELECT ON $db.fruit", replication)
		m.start().live("INSERT INTO private VALUES (1); DELETE FROM fruit WHERE id = 1")
		m.expectStreamed("fruit")
		if warnings := m.log.Warnings(); !strings.Contains(warnings, "hidden") || !strings.Contains(warnings, "GRANT SELECT") {
			t.Errorf("got the warnings %q, want one of hidden tables", warnings)
		}
	})
}
