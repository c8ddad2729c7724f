package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
)

func TestBadURL(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	login := "user:" + testenv.Password + "@" + source.Server.Addr() // relay.New fails a test that prints the password
	for name, c := range map[string]struct{ source, target, word string }{
		"unknown source scheme": {"oracle://" + login + "/shop", sqliteTarget(t).url, "postgres://"},
		"unknown target scheme": {source.URL(), "ftp://" + login + "/shop", "sqlite:"},
		"no scheme":             {login + "/shop", sqliteTarget(t).url, "postgres://"},
		"SQLite as source":      {sqliteTarget(t).url, source.URL(), "source"},
		"malformed PostgreSQL":  {"postgres://" + login + "x/shop", sqliteTarget(t).url, "URL"},
		"malformed MySQL":       {"mysql://" + login + "x/shop", sqliteTarget(t).url, "URL"},
		"no MySQL database":     {"mysql://" + login, sqliteTarget(t).url, "database"},
		"no SQLite path":        {source.URL(), "sqlite:", "sqlite:"},
		"no such database":      {source.URL() + "_missing", sqliteTarget(t).url, source.Name + "_missing"},
	} {
		t.Run(name, func(t *testing.T) { expectRefusal(t, relay.Mirror(t, c.source, c.target), c.word) })
	}
}

func TestUnknownYAMLKey(t *testing.T) {
	t.Parallel()
	node := relay.New(t)
	must(t, node.SetConfig(fmt.Sprintf(`pipelines:
  - name: shop
    source:
      url: %q
      tabels: [orders]
    targets: [{name: file, url: %q}]`, testenv.Postgres(t).NewDatabase(t).URL(), sqliteTarget(t).url)))
	node.Start(t)
	expectRefusal(t, node, "tabels")
	if output := node.Output(); !strings.Contains(output, "line 5") && !strings.Contains(output, ".yaml:5") {
		t.Errorf("no line number in %s", output)
	}
}

func TestWrongPassword(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		source.Exec(t, createItems)
		replica := source.Server.NewDatabase(t)
		wrong := func(db *testenv.Database) string {
			return strings.Replace(db.URL(), testenv.Password, testenv.Password+"-mistyped", 1)
		}
		node := relay.Mirror(t, wrong(source), replica.URL())
		expectRefusal(t, node, "password")
		node.SetMirror(source.URL(), wrong(replica))
		node.Start(t)
		expectRefusal(t, node, "password")

		node.SetMirror(source.URL(), replica.URL()) // the folder is none the worse
		node.Start(t)
		expectEqual(t, node, source, serverTarget(replica))
	})
}

func TestWrongWALLevel(t *testing.T) {
	t.Parallel()
	source := testenv.StartPostgres(t, "wal_level=replica").NewDatabase(t)
	source.Exec(t, createItems)
	expectRefusal(t, startMirror(t, source, sqliteTarget(t)), "wal_level", "logical")
}

func TestWrongBinlogFormat(t *testing.T) {
	t.Parallel()
	source := testenv.StartMySQL(t, "binlog_format=STATEMENT").NewDatabase(t)
	source.Exec(t, createItems)
	expectRefusal(t, startMirror(t, source, sqliteTarget(t)), "binlog_format", "ROW")
}

func TestTargetIsTheSourceByAnotherAddress(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		source.Exec(t, createItems)
		alias := source.URLVia(testenv.NewProxy(t, source.Server.Addr()).Addr())
		expectRefusal(t, relay.Mirror(t, source.URL(), alias), "source")
		namespace := byEngine(source, `'public'`, `database()`)
		must(t, source.Expect(`SELECT table_name FROM information_schema.tables WHERE table_schema = `+namespace, "items"))
		must(t, source.Expect(`SELECT * FROM items ORDER BY id`, "1|one", "2|two"))
	})
}

func TestDataFolderInUseOrOfAnotherSource(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		another := source.Server.NewDatabase(t)
		replica := sqliteTarget(t)
		source.Exec(t, createItems)
		another.Exec(t, createItems+`; DELETE FROM items WHERE id = 1`)
		node := startMirror(t, source, replica)
		node.CatchUp(t)

		second := relay.New(t)
		second.Name = node.Name
		second.DataDir = node.DataDir
		second.SetMirror(source.URL(), replica.url)
		second.Start(t)
		expectRefusal(t, second, node.DataDir)

		node.Stop(t)
		second.SetMirror(another.URL(), replica.url)
		second.Start(t)
		expectRefusal(t, second, "source")

		source.Exec(t, `INSERT INTO items VALUES (3, 'meanwhile')`)
		node.Start(t)
		expectEqual(t, node, source, replica)
	})
}

func TestPortTaken(t *testing.T) {
	t.Parallel()
	node := relay.New(t)
	listener, err := net.Listen("tcp", node.Addr)
	must(t, err)
	defer listener.Close()
	node.SetMirror(testenv.Postgres(t).NewDatabase(t).URL(), sqliteTarget(t).url)
	node.Start(t)
	expectRefusal(t, node, node.Addr, "listen")
}

func TestSlotTaken(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	source.Exec(t, createItems, `SELECT pg_create_logical_replication_slot('theirs', 'pgoutput')`, `INSERT INTO items VALUES (3, 'unread')`)
	const position = `SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = 'theirs'`
	before := source.Value(t, position)
	expectRefusal(t, relay.Mirror(t, source.URL(), sqliteTarget(t).url, "--slot", "theirs"), "slot", "theirs")
	must(t, source.Expect(position, before))
}

func TestLostSlot(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	expectLostPosition(t, source, "slot", func() {
		testenv.Eventually(t, func() error { return source.Run(`SELECT pg_drop_replication_slot(slot_name) FROM ` + slotsHere) })
	})
}

func TestPurgedBinlog(t *testing.T) {
	t.Parallel()
	source := testenv.StartMySQL(t).NewDatabase(t)
	expectLostPosition(t, source, "binlog", func() {
		testenv.Eventually(t, func() error { // a file stays while the old reader's session is open
			source.Exec(t, `INSERT INTO items SELECT max(id) + 1, 'lost' FROM items`, `FLUSH BINARY LOGS`)
			files := source.Rows(t, `SHOW BINARY LOGS`)
			newest, _, _ := strings.Cut(files[len(files)-1], "|")
			source.Exec(t, `PURGE BINARY LOGS TO '`+newest+`'`)
			files = source.Rows(t, `SHOW BINARY LOGS`)
			if len(files) > 1 {
				return fmt.Errorf("still there: %q", files)
			}
			return nil
		})
	})
}

// expectLostPosition checks that a mirror doesn't skip what the source has forgotten, and names the way on.
// That way is a command to a node, so the node may stay up to take it.
func expectLostPosition(t *testing.T, source *testenv.Database, word string, forget func()) {
	replica := sqliteTarget(t)
	source.Exec(t, createItems)
	node := startMirror(t, source, replica)
	node.CatchUp(t)
	node.Stop(t)
	source.Exec(t, `INSERT INTO items VALUES (3, 'lost')`)
	forget()
	source.Exec(t, `INSERT INTO items VALUES (0, 'after the gap')`)

	node.Start(t)
	if err := node.Poll(testenv.Patience, relay.InState("stopped")); err != nil && !node.Process.Exited() {
		t.Fatal(err)
	}
	testenv.Eventually(t, func() error { return containsAll(node.Process.Output(), word, "resync") })
	must(t, testenv.ExpectRows(replica.DB, `SELECT id FROM items ORDER BY id`, "1", "2"))
}
