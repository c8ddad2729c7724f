package sqltarget_test

import (
	"fmt"
	"strings"
	"testing"

	"rowrelay/testenv"
)

// waitsFor returns what the target says that it waits for, once that has some words.
func (r *rig) waitsFor(words string) (text string) {
	r.Helper()
	testenv.Eventually(r.T, func() error {
		text = r.Waiting()
		if !strings.Contains(text, words) || words == "" && text != "" {
			return fmt.Errorf("on %s, want %q, but the target says: %s", r.engine, words, text)
		}
		return nil
	})
	return text
}

// hold runs statements in a session of the administrator's, and returns what runs more there.
func (r *rig) hold(statements ...string) (more func(statement string)) {
	conn, err := r.db.Conn(r.Context())
	r.must(err)
	r.Cleanup(func() { _ = conn.Close() })
	more = func(statement string) {
		_, err := conn.ExecContext(r.Context(), statement)
		r.must(err)
	}
	for _, statement := range statements {
		more(statement)
	}
	return more
}

func TestWaitForALockIsShownWithItsCure(t *testing.T) {
	t.Parallel()
	lockRow := []string{"BEGIN", "UPDATE items SET n = 7"}
	var checks []func() // the sessions wait at the same time
	for _, c := range []struct {
		engine  string
		locks   []string
		shown   string
		release string
	}{
		{onPostgres, lockRow, "a lock on a row", ""},
		{onPostgres, []string{"BEGIN", "LOCK items"}, "a lock on table items", ""},
		{onMySQL, lockRow, "a lock on a row of table", ""},
		{onMariaDB, lockRow, "a lock on a row of table", ""},
		{onMySQL, []string{"LOCK TABLES items READ"}, "lock", "UNLOCK TABLES"},
		{onMariaDB, []string{"LOCK TABLES items READ"}, "lock", "UNLOCK TABLES"},
		{onSQLite, lockRow, "write lock", "ROLLBACK"},
	} {
		r := newRig(t, c.engine)
		items := table(1, "items", "id int key", "n int")
		r.copy(items, "1|0")
		r.catchUp()
		more := r.hold(c.locks...)
		r.Commit(update(items, "", "1|1"))
		checks = append(checks, func() {
			text := r.waitsFor(c.shown)
			if c.release == "" {
				_, cure, _ := strings.Cut(text, "run: ")
				r.exec(cure)
			} else {
				more(c.release)
			}
			r.expect("SELECT n FROM items", "1")
			checks = append(checks, func() { r.waitsFor("") })
		})
	}
	for i := 0; i < len(checks); i++ {
		checks[i]()
	}
}

func TestDefinersTriggerHidesNoSession(t *testing.T) {
	conform(t, func(r *rig) {
		r.asPlainUser()
		r.exec("CREATE TABLE items (id int PRIMARY KEY)", "CREATE TABLE gate (n int)", "INSERT INTO gate VALUES (0)",
			"CREATE PROCEDURE pass() UPDATE gate SET n = n + 1", "CREATE TRIGGER pass BEFORE INSERT ON items FOR EACH ROW CALL pass()")
		items := table(1, "items", "id int key")
		r.copy(items)
		r.catchUp()
		more := r.hold("BEGIN", "UPDATE gate SET n = 5")
		r.Commit(insert(items, "1"))
		r.waitsFor("has been running")

		// The statement outlives its client, and its successor may not be allowed to kill it.
		r.stop()
		r.start()
		if r.engine == onMySQL {
			r.waitsFor("earlier session")
		}
		more("ROLLBACK")
		r.expect("SELECT id FROM items UNION ALL SELECT n FROM gate", "1", "1")
	}, onMySQL, onMariaDB)
}

func TestServersTimeLimitsDontApply(t *testing.T) {
	conform(t, func(r *rig) {
		limits := "@@innodb_lock_wait_timeout, @@lock_wait_timeout, @@net_read_timeout, @@net_write_timeout"
		r.exec("CREATE TABLE items (id int PRIMARY KEY, least bigint)",
			"CREATE TRIGGER note BEFORE INSERT ON items FOR EACH ROW SET NEW.least = LEAST("+limits+")")
		r.copy(table(1, "items", "id int key"), "1")
		r.expect("SELECT id FROM items WHERE `least` > 86400", "1")
	}, onMySQL, onMariaDB)
}
