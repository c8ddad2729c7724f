package mysql_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"rowrelay/testenv"
)

const flushes = "SHOW GLOBAL STATUS LIKE 'Com_flush'"

// Keyless tables show a row that is missed or repeated at the seam.
func TestACopyWithRELOADAloneTakesNoLock(t *testing.T) {
	m := newMirror(t, realMySQL(t), "CREATE TABLE a (w INT, n INT); CREATE TABLE b LIKE a")
	m.as("SELECT ON $db.*", replication, "RELOAD ON *.*")
	before := m.db.Value(t, flushes)
	// The copy needs a moment with no commit. Growing pauses are sure to bring one, and it is as short as can be.
	commits, stop := keepWriting(m, 20*time.Microsecond, "a", "b")
	waitForMore(t, commits)
	m.start()
	waitForMore(t, commits)
	stop()
	m.live()
	m.expectStreamed("a", "b")
	if err := m.db.Expect(flushes, before); err != nil {
		t.Errorf("the server was flushed: %v", err)
	}
}

func TestMyISAMWithRELOADAloneIsRefusedWithTheCure(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, "CREATE TABLE c (n INT) ENGINE = MyISAM; INSERT INTO c VALUES (1)")
		m.as("SELECT ON $db.*", replication, "RELOAD ON *.*")
		before := m.db.Value(t, flushes)
		_, checked := m.source().Check(t.Context())
		err := m.expectFault("GRANT LOCK TABLES")
		if checked == nil || checked.Error() != err.Error() {
			t.Errorf("the check found %v, and the start %v", checked, err)
		}
		_, cure, _ := strings.Cut(err.Error(), "run: ")
		m.db.Exec(t, cure)
		m.start().expectStreamed("c")
		if err := m.db.Expect(flushes, before); err != nil {
			t.Errorf("the server was flushed: %v", err)
		}
	})
}

func TestTheServerIsNotLockedWhileAnyTableIsInUse(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		for _, use := range []string{"SELECT GET_LOCK('report', 60) FROM t", "LOCK TABLES t READ"} {
			m := newMirror(t, server, "CREATE TABLE c (n INT) ENGINE = MyISAM; INSERT INTO c VALUES (1)")
			user := m.as(replication, "RELOAD, PROCESS, SELECT ON *.*")
			other := server.NewDatabase(t)
			other.Exec(t, "CREATE TABLE t (n INT); INSERT INTO t VALUES (1)")
			gate, session := other.Session(t), other.Session(t)
			used := make(chan error, 1)
			run(t, gate, "DO GET_LOCK('report', 60)")
			go func() {
				_, err := session.ExecContext(context.Background(), use)
				used <- err
			}()
			testenv.Eventually(t, func() error { return other.Expect("SHOW OPEN TABLES FROM "+other.Name, other.Name+"|t|1|0") })

			before := m.db.Value(t, flushes)
			looks := map[string]bool{}
			m.launch()
			testenv.Eventually(t, func() error {
				looks[m.db.Value(t, "SHOW GLOBAL STATUS LIKE 'Com_show_open_tables'")] = true
				if len(looks) < 3 && m.db.Value(t, flushes) == before {
					return errors.New(user + " hasn't tried yet")
				}
				return nil
			})
			if err := m.db.Expect(flushes, before); err != nil {
				t.Errorf("the server was flushed during %s: %v", use, err)
			}
			run(t, gate, "DO RELEASE_LOCK('report')")
			if err := <-used; err != nil {
				t.Fatal(err)
			}
			run(t, session, "DO RELEASE_LOCK('report'); UNLOCK TABLES")
			m.live()
			m.expectStreamed("c")
			m.capture.Stop()
		}
	})
}
