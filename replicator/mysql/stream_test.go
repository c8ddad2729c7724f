package mysql_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"rowrelay/replicator/internal/logtest"
	"rowrelay/schema"
	"rowrelay/testenv"
)

const fruit = "CREATE TABLE fruit (id INT PRIMARY KEY, name VARCHAR(20) DEFAULT 'unnamed', note TEXT); " +
	"INSERT INTO fruit VALUES (1, 'apple', 'red'), (2, 'pear', NULL)"

func TestCopyThenStream(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, fruit, "CREATE TABLE bag (n INT); INSERT INTO bag VALUES (1), (1), (NULL)").start()
		m.live("INSERT INTO fruit VALUES (3, 'fig', ''), (4, 'lime', 'x'); UPDATE fruit SET id = 9 WHERE id = 1; " +
			"DELETE FROM bag WHERE n = 1 LIMIT 1")
		m.offline("DELETE FROM fruit WHERE id = 2; FLUSH BINARY LOGS; UPDATE bag SET n = 5 WHERE n IS NULL; FLUSH BINARY LOGS")
		m.offline()
		m.live("FLUSH BINARY LOGS; TRUNCATE bag; INSERT INTO bag VALUES (7)")
		m.expectStreamed("fruit", "bag")

		second := m.records(schema.Insert)[1]
		if o := second.Origin; second.Index != 1 || o.Server == 0 || time.Since(o.Time).Abs() > time.Hour {
			t.Errorf("the second insert has the index %d and the origin %+v", second.Index, o)
		}
		event := m.db.Value(t, fmt.Sprintf("SHOW BINLOG EVENTS IN '%s' FROM %d LIMIT 1", second.Origin.File, second.Offset))
		if !strings.Contains(event, "Write_rows") {
			t.Errorf("the insert's place holds %s", event)
		}
	})
}

func TestPartialRowImages(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, fruit, "CREATE TABLE bag (n INT, note TEXT); CREATE TABLE strict (id INT PRIMARY KEY, n INT NOT NULL, "+
			"e ENUM('1', '2') NOT NULL, d DECIMAL(3,1) NOT NULL, s TEXT NOT NULL)").start()
		for i, image := range []string{"MINIMAL", "NOBLOB"} {
			m.live("SET sql_mode = '', binlog_row_image = "+image,
				fmt.Sprintf(`INSERT INTO fruit (id) VALUES (%d); UPDATE fruit SET name = NULL WHERE id = %d;
				UPDATE fruit SET id = id + 100 ORDER BY id DESC LIMIT 2; DELETE FROM fruit ORDER BY id DESC LIMIT 1;
				INSERT INTO bag (n) VALUES (1), (1); UPDATE bag SET n = n + 1 LIMIT 1`, 10+i, 1))
			m.expectStreamed("fruit", "bag")
		}
		m.live("SET sql_mode = '', binlog_row_image = MINIMAL; INSERT INTO strict (id) VALUES (1); INSERT INTO bag VALUES ()")
		m.expectStreamed("strict")
		m.expectSame("bag")

		m.live("CREATE TABLE loud (id INT PRIMARY KEY, s TEXT, shout TEXT AS (UPPER(s)) VIRTUAL); INSERT INTO loud (id) VALUES (1)")
		for _, image := range []string{"MINIMAL", "NOBLOB"} {
			m.live("SET binlog_row_image = " + image + "; UPDATE loud SET s = LOWER(@@binlog_row_image)")
			m.expectSame("loud")
		}
	})
}

func TestCompressedEvents(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, fruit).start()
		compress := "SET binlog_transaction_compression = ON"
		if server.Engine == testenv.EngineMariaDB {
			compress = "SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10"
			defer m.db.Exec(t, "SET GLOBAL log_bin_compress = OFF")
		}
		m.live(compress, "ALTER TABLE fruit ADD n INT; BEGIN; INSERT INTO fruit VALUES (3, 'a', REPEAT('ab', 900), 1); "+
			"UPDATE fruit SET n = 2; DELETE FROM fruit WHERE id = 1; COMMIT")
		m.offline(compress, "UPDATE fruit SET note = REPEAT('cd', 900)")
		m.offline()
		m.expectStreamed("fruit")
	})
}

func TestRollbacksInTheBinlog(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, withoutGTIDs(t, server), fruit,
			"CREATE TABLE tally (n INT) ENGINE = MyISAM; INSERT INTO tally VALUES (0)").start()
		script := `BEGIN; INSERT INTO fruit (id) VALUES (10); SAVEPOINT Outer1; INSERT INTO fruit (id) VALUES (11); SAVEPOINT b;
			DELETE FROM fruit WHERE id = 1; INSERT INTO tally VALUES (1); ROLLBACK TO b; INSERT INTO fruit (id) VALUES (12);
			ROLLBACK TO outer1; INSERT INTO fruit (id) VALUES (13); SAVEPOINT b; UPDATE fruit SET name = 'no';
			INSERT INTO tally VALUES (2); ROLLBACK TO b; COMMIT;
			BEGIN; INSERT INTO fruit (id) VALUES (14); INSERT INTO tally VALUES (3); ROLLBACK;
			BEGIN; SAVEPOINT first; INSERT INTO fruit (id) VALUES (15); INSERT INTO tally VALUES (4); ROLLBACK TO first;
			INSERT INTO fruit (id) VALUES (16); COMMIT;`
		m.live(script)
		m.expectStreamed("fruit", "tally")
		m.offline("DELETE FROM fruit WHERE id >= 10", script)
		m.expectStreamed("fruit", "tally")
	})
}

func TestXA(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, fruit).start()
		prepare := func(id string, row int) string {
			return fmt.Sprintf("XA START %s; INSERT INTO fruit (id) VALUES (%d); XA END %[1]s; XA PREPARE %[1]s;", id, row)
		}
		m.live(prepare("'Kept', 'x', 7", 3)+"XA COMMIT 'Kept', 'x', 7", prepare("'lost'", 4)+"XA ROLLBACK 'lost'",
			"XA START 'one'; DELETE FROM fruit WHERE id = 1; XA END 'one'; XA COMMIT 'one' ONE PHASE")
		m.expectStreamed("fruit")

		session := m.db.Session(t)
		run(t, session, prepare("'slow'", 5))
		m.live("INSERT INTO fruit (id) VALUES (6)")
		m.expectStreamed("fruit")
		m.capture.Stop()
		run(t, session, "XA COMMIT 'slow'")
		m.start().expectStreamed("fruit")
	})
}

func TestXAPreparedBeforeTheStart(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, fruit)
		session := m.db.Session(t)
		run(t, session, "XA START 'early'; INSERT INTO fruit (id) VALUES (3); XA END 'early'; XA PREPARE 'early'")
		m.as("SELECT, RELOAD, REPLICATION SLAVE, REPLICATION CLIENT ON *.*")
		m.start().expectSame("fruit")
		run(t, session, "XA COMMIT 'early'")
		m.live()
		m.expectSame("fruit")
	})
}

const family = `CREATE TABLE a (id INT PRIMARY KEY, code INT UNIQUE, n INT);
	CREATE TABLE b (id INT PRIMARY KEY, a INT, code INT,
		FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE ON UPDATE CASCADE,
		FOREIGN KEY (code) REFERENCES a (code) ON DELETE SET NULL ON UPDATE SET NULL);
	INSERT INTO a VALUES (1, 10, 0), (2, 20, 0), (3, 30, 0), (4, NULL, 0), (5, 50, 0);
	INSERT INTO b VALUES (1, 1, 20), (2, 2, 10), (3, 3, 30), (4, 4, NULL), (5, 5, 50);`

func TestCascades(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		for _, tables := range [][]string{{"a", "b"}, {"b"}} {
			m := newMirror(t, server, family)
			m.options.Filter.Tables = tables
			m.start().live("UPDATE a SET n = 1; SET foreign_key_checks = 0; DELETE FROM a WHERE id = 5")
			if cascades := m.records(schema.Cascade); len(cascades) > 0 {
				t.Errorf("got %d cascades where none took place", len(cascades))
			}
			m.live("DELETE FROM a WHERE id IN (1, 4); UPDATE a SET id = 22 WHERE id = 2; UPDATE a SET code = 33 WHERE id = 3")
			m.expectStreamed(tables...)
		}
	})
}

func TestCascadesThatRecordsCannotCarry(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		const grandchild = "CREATE TABLE c (id INT PRIMARY KEY, b INT, FOREIGN KEY (b) REFERENCES b (id) ON DELETE CASCADE); " +
			"INSERT INTO c VALUES (1, 1), (2, 2)"
		m := newMirror(t, server, family, grandchild)
		m.options.Filter.ExcludeTables = []string{"b"}
		m.start().live("DELETE FROM a WHERE id = 1")
		m.expectSame("a", "c")

		m = newMirror(t, server, family).start()
		m.live("SET binlog_row_image = MINIMAL; DELETE FROM a WHERE id = 1; UPDATE a SET code = 33 WHERE id = 3")
		m.expectSame("a", "b")

		m = newMirror(t, server, family, `CREATE TABLE c (b INT, twice INT AS (b * 2) VIRTUAL,
			FOREIGN KEY (b) REFERENCES b (id) ON DELETE SET NULL);
			INSERT INTO c (b) VALUES (1), (2)`).start()
		m.live("DELETE FROM a WHERE id = 1")
		m.expectSame("c")
		m.expectStreamed("a", "b")
	})
}

func TestWhatTheBinlogDoesNotCarryIsCopiedAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, fruit, "CREATE TABLE bystander (n INT)").start()
		m.live("SET binlog_format = STATEMENT; UPDATE fruit SET name = 'plum'")
		m.expectSame("fruit")

		m.live("SET sql_log_bin = 0; ALTER TABLE fruit ADD n INT DEFAULT 4 FIRST; CREATE TABLE unseen (n INT); "+
			"INSERT INTO unseen VALUES (1); SET sql_log_bin = 1",
			"INSERT INTO fruit VALUES (5, 3, 'fig', NULL); INSERT INTO unseen VALUES (2)")
		m.expectSame("fruit", "unseen")
		if inserts := m.records(schema.Insert); len(inserts) != 2 || logtest.Format(inserts[0].After) != "5|3|fig|NULL" {
			t.Errorf("event targets get %v, want both inserts", inserts)
		}

		// The row is of a shape that neither the history nor the catalog has.
		m.offline("SET sql_log_bin = 0; ALTER TABLE fruit DROP note; SET sql_log_bin = 1; DELETE FROM fruit WHERE id = 1; " +
			"SET sql_log_bin = 0; ALTER TABLE fruit DROP n")
		m.live("INSERT INTO fruit VALUES (8, 'date')")
		m.expectSame("fruit")
		m.expectCopies(1, "bystander")
	})
}

func TestAFunctionThatWritesUnderStatementFormat(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, fruit, "CREATE TABLE calls (n INT)",
			"CREATE FUNCTION next_call() RETURNS INT DETERMINISTIC BEGIN INSERT INTO calls VALUES (1); RETURN 7; END").start()
		m.live("SET binlog_format = STATEMENT; INSERT INTO fruit (id) VALUES (NEXT_CALL())")
		m.expectSame("fruit", "calls")
	})
}

func TestSchemaChangesWhileStopped(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, fruit).start()
		m.offline(`INSERT INTO fruit (id) VALUES (3); ALTER TABLE fruit ADD n INT DEFAULT 7 AFTER id;
			INSERT INTO fruit (id, n) VALUES (4, 8);
			ALTER TABLE fruit DROP note; CREATE TABLE derived AS SELECT id, n FROM fruit; RENAME TABLE fruit TO produce;
			UPDATE produce SET n = n + 1`)
		m.expectStreamed("produce", "derived")
	})
}

func TestSystemVersioning(t *testing.T) {
	m := newMirror(t, testenv.MariaDB(t), `CREATE TABLE t (id INT PRIMARY KEY, n INT, long_key TEXT UNIQUE) WITH SYSTEM VERSIONING;
		INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b'); UPDATE t SET n = 0`).start()
	m.live("INSERT INTO t VALUES (3, 3, 'c'); UPDATE t SET n = n + 1; DELETE FROM t WHERE id = 2; UPDATE t SET id = 4 WHERE id = 1")
	m.expectStreamed("t")
}
