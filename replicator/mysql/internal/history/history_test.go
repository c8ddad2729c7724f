package history

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/schema"
	"rowrelay/testenv"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func (r *rig) id(name string) schema.TableID { return r.table(name).Definition.ID }

func TestTablesComeAndGo(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		r := newRig(t, server, replicator.Filter{ExcludeTables: []string{"_*"}}, "CREATE TABLE a (id INT PRIMARY KEY)",
			"CREATE TABLE _early (x INT)")
		r.expect("CREATE TABLE b LIKE a", "new b, empty b")
		equal(t, "DDL", r.table("b").Definition.DDL, "CREATE TABLE b LIKE a")
		a, b := r.id("a"), r.id("b")
		r.expect("RENAME TABLE a TO _passing, b TO a, _passing TO b", "define b, define a")
		equal(t, "ids after a swap", []schema.TableID{r.id("b"), r.id("a")}, []schema.TableID{a, b})

		untouched := r.table("b")
		r.expect("CREATE TABLE _a_gho LIKE a; ALTER TABLE _a_gho ADD n INT", "")
		r.expect("RENAME TABLE a TO _a_del, _a_gho TO a; DROP TABLE _a_del", "drop a, new a")
		equal(t, "guessed after a migration", r.table("a").Guessed, false)
		equal(t, "an old id", r.ByID(b), nil)
		if r.table("b") != untouched {
			t.Error("a table that no statement named was made anew")
		}
		r.options.Filter.ExcludeTables = append(r.options.Filter.ExcludeTables, "!c")
		r.restart()
		r.expect("ALTER TABLE _early RENAME AS c", "new c")
		equal(t, "guessed", r.table("c").Guessed, true)
		r.expect("TRUNCATE b", "truncate b")
		r.expect("DROP TABLE IF EXISTS b, nothing; CREATE TABLE IF NOT EXISTS b (y INT)", "drop b, new b, empty b")
		r.matchCatalog("all")

		r.expect("CREATE TABLE parted (y INT) PARTITION BY LIST (y) (PARTITION p VALUES IN (1), PARTITION q VALUES IN (2), "+
			"PARTITION s VALUES IN (3))",
			"new parted, empty parted")
		r.expect("ALTER TABLE parted ADD PARTITION (PARTITION u VALUES IN (4))", "")
		r.expect("ALTER TABLE parted EXCHANGE PARTITION p WITH TABLE b", "stale b, stale parted")
		r.expect("ALTER TABLE parted DROP PARTITION q, s", "stale parted")
		r.expect("DROP DATABASE "+r.db.Name, "drop a, drop c, drop b, drop parted")
		r.expect(fmt.Sprintf("CREATE DATABASE %s CHARSET greek; CREATE TABLE %[1]s.t (s TEXT)", r.db.Name), "new t, empty t")
		r.matchCatalog("a new database")
	})
}

func TestBacklogIsReadWithThePast(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		r := newRig(t, server, replicator.Filter{}, "CREATE TABLE t (a INT PRIMARY KEY, b INT)")
		r.exec(`INSERT INTO t VALUES (1, 1); CREATE TABLE u (s CHAR(1)); ALTER DATABASE DEFAULT CHARSET latin1;
			ALTER TABLE t DROP b; INSERT INTO t VALUES (2); ALTER TABLE t ADD b VARCHAR(1) NOT NULL; INSERT INTO t VALUES (3, '')`)
		r.restart()
		r.catchUp()
		equal(t, "stale", r.recorded.reasons, nil)
		equal(t, "the id of a column that was dropped and added", r.table("t").Definition.Columns[1].ID, 3)
		r.matchCatalog("a backlog")
		r.take()
		r.copy()
		equal(t, "what an equal catalog logs", r.take(), "")
	})
}

func TestUnknownDatabaseDefaultIsNotTrusted(t *testing.T) {
	r := newRig(t, testenv.MySQL(t), replicator.Filter{})
	r.exec("CREATE TABLE u (s CHAR(1)); ALTER DATABASE DEFAULT CHARSET latin1")
	r.restart()
	r.catchUp()
	equal(t, "notes", r.take(), "new u, empty u, define u, stale u")
	r.matchCatalog("a backlog")
}

func TestWhatCannotBeFollowedIsReadFromTheCatalog(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		r := newRig(t, server, replicator.Filter{}, "CREATE TABLE t (a INT PRIMARY KEY, b INT, c INT)", "CREATE TABLE other (a INT)")
		id := r.id("t")
		// The catalog already shows the swap, which must not be done a second time.
		r.exec("ALTER TABLE t ADD s CHAR(1), CONVERT TO CHARSET latin1; ALTER TABLE t CHANGE b c BIGINT, CHANGE c b INT; " +
			"RENAME TABLE t TO u")
		r.catchUp()
		r.matchCatalog("a backlog that began with a hard statement")
		equal(t, "id and doubt", []any{r.id("u"), r.table("u").Guessed}, []any{id, true})
		if notes := r.take(); !strings.HasSuffix(notes, "stale u") || strings.Contains(notes, "other") {
			t.Error(notes)
		}
		r.copy()
		equal(t, "guessed after a copy", r.table("u").Guessed, false)

		r.take()
		r.expect("SET sql_log_bin = 0; ALTER TABLE u ADD d INT DEFAULT 1; ALTER TABLE other ADD b INT; CREATE TABLE unseen (a INT); "+
			"SET sql_log_bin = 1", "")
		check(t, r.Distrust(t.Context(), r.reader, r.db.Name, "u", "a test"))
		equal(t, "Distrust", r.take(), "define u, stale u")
		check(t, r.Discover(t.Context(), r.reader))
		equal(t, "Discover", r.take(), "new unseen")
		r.copy()
		if notes := r.take(); !strings.HasSuffix(notes, ", stale other") {
			t.Error(notes)
		}

		check(t, r.Distrust(t.Context(), r.reader, r.db.Name, "gone", "a test"))
		equal(t, "selected and unread", []any{r.Selects(r.db.Name, "gone"), len(r.Unread())}, []any{false, 0})
		r.expect("CREATE TABLE gone (a INT)", "new gone, empty gone")
		equal(t, "selected and unread", []any{r.Selects(r.db.Name, "gone"), len(r.Unread())}, []any{true, 0})
	})
}

func TestWiderFilterDoesNotTakeATableForEmpty(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		r := newRig(t, server, replicator.Filter{Tables: []string{"a"}}, "CREATE TABLE a (x INT); CREATE TABLE b (x INT)")
		r.exec("CREATE TABLE IF NOT EXISTS b (y INT); CREATE TABLE IF NOT EXISTS b LIKE a")
		r.options.Filter.Tables = []string{"b"}
		r.restart()
		r.catchUp()
		check(t, r.Discover(t.Context(), r.reader))
		if notes := r.take(); !strings.HasPrefix(notes, "drop a, new b") || strings.Contains(notes, "empty") {
			t.Error(notes)
		}
		r.matchCatalog("another filter")
	})
}

func TestCreateIfNotExistsInABacklogNeedsNoCopy(t *testing.T) {
	r := newRig(t, testenv.MySQL(t), replicator.Filter{})
	if r.mariaDB {
		t.Skip("MYSQL_BIN names MariaDB, which doesn't mark its DDL")
	}
	r.exec("CREATE TABLE IF NOT EXISTS t (x INT); ALTER TABLE t ADD y INT")
	r.restart()
	r.catchUp()
	equal(t, "notes", r.take(), "new t, empty t, define t")
}

func TestExcludedColumnsStayOutOfTheLog(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		r := newRig(t, server, replicator.Filter{ExcludeColumns: []string{"t.secret*"}},
			"CREATE TABLE t (secret ENUM('hunter2') DEFAULT 'hunter2', id INT PRIMARY KEY, KEY (secret, id))")
		r.expect("ALTER TABLE t ADD secret2 CHAR(9) DEFAULT 'hunter2', ADD secret3 INT DEFAULT (id), ADD n INT", "define t")
		r.expect("ALTER TABLE t MODIFY secret2 CHAR(8) CHARSET latin1 DEFAULT 'hunter2'", "define t")
		r.restart()
		var positions []int
		for _, field := range r.table("t").Layout {
			positions = append(positions, field.Position)
		}
		equal(t, "positions", positions, []int{-1, 0, -1, -1, 1})
		equal(t, "key and indexes", []any{r.table("t").Definition.Key, len(r.table("t").Definition.Indexes)}, []any{[]int{0}, 0})
		if stored := r.recorded.stored.String(); strings.Contains(stored, "hunter2") || strings.Contains(stored, "aHVudGVyMg") {
			t.Errorf("the log has an excluded value: %s", stored)
		}
		r.expect("ALTER TABLE t RENAME COLUMN secret3 TO open", "define t")
		r.options.Filter.ExcludeColumns = nil
		r.restart()
		equal(t, "notes", r.take(), "define t, stale t")
		r.matchCatalog("no exclusion")

		r.options.Filter.ExcludeColumns = []string{"t.id"}
		_, err := Restore(t.Context(), r.reader, r.recorded, r.options, replicator.State{Tables: []*schema.Table{r.table("t").Definition}})
		if f := fault.Of(err); f == nil || !f.InSetup || !strings.Contains(err.Error(), "column id is in the key") {
			t.Errorf("excluding a key gave %v", err)
		}
	})
}

func TestReferences(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		r := newRig(t, server, replicator.Filter{ExcludeTables: []string{"_*"}}, `
			CREATE TABLE top (id INT PRIMARY KEY);
			CREATE TABLE _middle (note CHAR(7) DEFAULT 'private', id INT PRIMARY KEY, top INT,
			FOREIGN KEY (top) REFERENCES top (id) ON DELETE CASCADE ON UPDATE CASCADE);
			CREATE TABLE leaf (id INT PRIMARY KEY, middle INT, FOREIGN KEY (middle) REFERENCES _middle (id) ON DELETE CASCADE);
			CREATE TABLE twig (leaf INT, plain INT, FOREIGN KEY (leaf) REFERENCES leaf (id) ON DELETE SET NULL,
			FOREIGN KEY (plain) REFERENCES top (id));
			CREATE TABLE _late (id INT PRIMARY KEY)`)
		if r.logsCascades {
			equal(t, "references where cascades are logged", len(r.table("top").References), 0)
			return
		}
		r.restart()
		r.expect("ALTER TABLE _middle ADD head INT FIRST", "define leaf")
		r.expect("ALTER TABLE _middle RENAME COLUMN id TO ident", "define leaf")
		r.expect("RENAME TABLE _middle TO _mid", "define leaf")
		r.restart()
		leaf, twig := r.table("leaf").Definition, r.table("twig").Definition
		equal(t, "through an unmirrored table", r.table("top").References, []Reference{{
			ParentFields: []int{0}, OnDelete: schema.CascadeAction, OnUpdate: schema.CascadeAction,
			StaleOnDelete: []schema.TableID{leaf.ID, twig.ID},
		}})
		equal(t, "from an unmirrored table", r.table("_mid").References,
			[]Reference{{ParentFields: []int{2}, Child: leaf, ChildColumns: []int{1}, OnDelete: schema.CascadeAction}})
		equal(t, "its definition and layout", []any{r.table("_mid").Definition == nil, len(r.table("_mid").Layout)}, []any{true, 4})
		equal(t, "foreign keys", slices.Concat(leaf.ForeignKeys, twig.ForeignKeys), []schema.ForeignKey{
			{Columns: []schema.ColumnID{2}, OnDelete: schema.CascadeAction},
			{Columns: []schema.ColumnID{1}, Parent: leaf.ID, ParentColumns: []schema.ColumnID{1}, OnDelete: schema.SetNullAction},
		})
		equal(t, "an unmirrored default in the log", strings.Contains(r.recorded.stored.String(), "cHJpdmF0ZQ"), false)

		equal(t, "a table that doesn't matter", r.table("_late"), nil)
		r.expect("ALTER TABLE twig ADD late INT, ADD FOREIGN KEY (late) REFERENCES _late (id) ON DELETE CASCADE", "define twig, stale twig")
		equal(t, "a new parent's child", r.table("_late").References[0].Child, r.table("twig").Definition)

		hidden := server.NewDatabase(t)
		hidden.Exec(t, "CREATE TABLE p (id INT PRIMARY KEY)")
		r.expect("CREATE TABLE far (p INT, FOREIGN KEY (p) REFERENCES "+hidden.Name+".p (id) ON DELETE CASCADE)", "new far, empty far")
		r.restart()
		equal(t, "a parent that the user can't see", r.Lookup(hidden.Name, "p"), &Table{
			Name:       schema.Name{Namespace: hidden.Name, Local: "p"},
			References: []Reference{{OnDelete: schema.CascadeAction, StaleOnDelete: []schema.TableID{r.id("far")}}},
		})
	})
}

func TestWritesLoggedAsStatements(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		r := newRig(t, server, replicator.Filter{ExcludeTables: []string{"_*"}},
			"CREATE TABLE a (x INT); CREATE TABLE b (x INT); CREATE TABLE _sums (total INT); CREATE VIEW v AS SELECT x FROM a")
		r.expect("INSERT INTO a VALUES (1)", "")
		equal(t, "a write in rows", r.wrote, false)
		r.expect("SET binlog_format = STATEMENT; REPLACE INTO _sums SELECT count(*) FROM a", "stale a, stale b")
		r.db.Exec(t, "GRANT SELECT, TRIGGER ON *.* TO "+r.user)
		r.reader.SetMaxIdleConns(0) // a session keeps the global grants that it began with
		r.expect("REPLACE INTO _sums SELECT count(*) FROM a", "")
		equal(t, "a write as a statement", r.wrote, true)
		r.expect("INSERT IGNORE b SELECT * FROM a", "stale b")
		r.expect("UPDATE a JOIN b USING (x) SET b.x = 2", "stale a, stale b")
		r.expect("DELETE FROM v", "stale a, stale b")
		r.expect("CREATE TABLE c SELECT * FROM b", "new c")
		r.expect("CREATE TEMPORARY TABLE a (y INT); TRUNCATE a; DROP TABLE a", "stale a")
		r.matchCatalog("statements")
	})
}

func TestLabelsThatTheCatalogGarbles(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		r := newRig(t, server, replicator.Filter{},
			"CREATE TABLE t (e ENUM('🍐', 'why?', '🍊') COLLATE utf8mb4_bin, s SET('a', '🍐', '🍊') COLLATE utf8mb4_bin)",
			"INSERT INTO t VALUES (1, 5), (2, 2)")
		labels := func() string {
			columns := r.table("t").Definition.Columns
			return fmt.Sprint(columns[0].Type.Labels, columns[1].Type.Labels, len(r.recorded.warnings))
		}
		const exact = "[🍐 why? 🍊] [a 🍐 🍊] 0"
		if r.mariaDB {
			equal(t, "labels and warnings", labels(), exact)
			return
		}
		equal(t, "labels and warnings", labels(), "[🍐 why? ?] [a 🍐 🍊] 1")
		r.expect("ALTER TABLE t MODIFY e ENUM('🍐', 'why?', '🍊') COLLATE utf8mb4_bin; DELETE FROM t", "define t, stale t")
		r.copy()
		equal(t, "labels and warnings", labels(), exact)

		// A user who may make a temporary table needs no row to show a label.
		catalog, err := r.Read(t.Context(), r.admin, nil)
		check(t, err)
		columns := catalog.shapes[key{r.db.Name, "t"}].Columns
		equal(t, "labels of an empty table", fmt.Sprint(columns[0].Type.Labels, columns[1].Type.Labels, 0), exact)
	})
}

func TestTableTooLargeToSearchForALabel(t *testing.T) {
	server := testenv.Shared(t, testenv.EngineMySQL)
	r := newRig(t, server, replicator.Filter{}, `CREATE TABLE t (e ENUM('a', '🍐')); SET cte_max_recursion_depth = 100000;
		INSERT INTO t WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 99999) SELECT 'a' FROM r`)
	if r.mariaDB {
		t.Skip("MYSQL_BIN names MariaDB, which needs no search")
	}
	r.labelSearchTimeout = 0
	r.copy()
	equal(t, "unsearched tables", r.Unsearched(), []schema.Name{{Namespace: r.db.Name, Local: "t"}})
	r.db.Exec(t, "GRANT CREATE TEMPORARY TABLES ON "+r.db.Name+".* TO "+r.user)
	r.copy()
	equal(t, "unsearched tables", len(r.Unsearched()), 0)
	equal(t, "labels", r.table("t").Definition.Columns[0].Type.Labels, []string{"a", "🍐"})
}

func TestNamesWithoutCase(t *testing.T) {
	r := newRig(t, testenv.StartServer(t, testenv.EngineMariaDB, "lower_case_table_names=1"),
		replicator.Filter{Tables: []string{"T*"}, ExcludeTables: []string{"TopSecret"}}, "CREATE TABLE TopSecret (a INT)")
	equal(t, "an excluded table", r.table("topsecret"), nil)
	r.expect("CREATE TABLE Things (a INT); ALTER TABLE "+strings.ToUpper(r.db.Name)+".THINGS ADD b INT",
		"new things, empty things, define things")
	equal(t, "fields", len(r.table("thinGS").Layout), 2)
	r.matchCatalog("names in capitals")
}

func TestNamesWithCase(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		r := newRig(t, server, replicator.Filter{}, "CREATE TABLE t (a INT PRIMARY KEY); CREATE TABLE T (b INT, c INT)")
		r.expect("ALTER TABLE T ADD d INT", "define T")
		equal(t, "fields", []int{len(r.table("t").Layout), len(r.table("T").Layout)}, []int{1, 3})
	})
}

func TestHiddenPrimaryKeyIsRead(t *testing.T) {
	server := testenv.MySQL(t)
	r := newRig(t, server, replicator.Filter{})
	if r.mariaDB {
		return // which adds no keys
	}
	r.expect("SET sql_generate_invisible_primary_key = ON; CREATE TABLE t (a INT)", "new t, empty t")
	r.exec("SET GLOBAL show_gipk_in_create_table_and_information_schema = OFF")
	defer r.exec("SET GLOBAL show_gipk_in_create_table_and_information_schema = ON")
	r.reader.SetMaxIdleConns(0) // so that the next session is a new one
	catalog, err := r.Read(t.Context(), r.reader, nil)
	check(t, err)
	equal(t, "shape", describe(catalog.shapes[key{r.db.Name, "t"}]), describe(r.shapes[key{r.db.Name, "t"}]))
}

func BenchmarkTwoThousandTables(b *testing.B) {
	for _, engine := range []testenv.Engine{testenv.EngineMySQL, testenv.EngineMariaDB} {
		db := testenv.Shared(b, engine).NewDatabase(b)
		for i := range 2000 {
			db.Exec(b, fmt.Sprintf(`CREATE TABLE t%d (id INT PRIMARY KEY, up INT, a VARCHAR(20) UNIQUE, b DECIMAL(9,2) DEFAULT 1,
				c DATETIME,
				FOREIGN KEY (up) REFERENCES t%d (id) ON DELETE CASCADE)`, i, i/10))
		}
		var h *History
		b.Run(fmt.Sprint(engine, "/start"), func(b *testing.B) {
			for b.Loop() {
				var err error
				h, err = Restore(b.Context(), db.DB, newFakeLog(), Options{Database: db.Name}, replicator.State{})
				check(b, err)
				catalog, err := h.Read(b.Context(), db.DB, nil)
				check(b, err)
				check(b, h.Adopt(catalog))
			}
		})
		b.Run(fmt.Sprint(engine, "/alter"), func(b *testing.B) {
			for b.Loop() {
				_, err := h.Apply(b.Context(), db.DB, Query{Database: db.Name, Text: []byte("ALTER TABLE t7 DROP c, ADD c INT")})
				check(b, err)
			}
		})
	}
}
