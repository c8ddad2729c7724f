package sqltarget_test

import (
	"fmt"
	"strings"
	"testing"

	"rowrelay/schema"
)

func (r *rig) value(query string) (value string) {
	r.Helper()
	r.catchUp()
	r.must(r.db.QueryRow(query).Scan(&value))
	return value
}

func indexed(t *schema.Table) *schema.Table {
	t.Indexes = []schema.Index{{Name: "by_n", Columns: []schema.ColumnID{t.Columns[1].ID}}}
	return t
}

func relocated(old *schema.Table, namespace, name string) *schema.Table {
	next := renamed(old, name)
	next.Name.Namespace = namespace
	return next
}

func TestNamesThatTheServerChoseMakeWay(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE mine (id serial PRIMARY KEY, n int UNIQUE)")
		orders := table(1, "orders", "id int key")
		mine := table(2, "mine", "id int key", "n int")
		r.copy(orders, "1")
		r.catchUpAndStop()
		r.exec("COMMENT ON TABLE orders IS NULL") // as an earlier release made it
		all := []*schema.Table{orders, mine}
		for i, name := range []string{"orders_pkey", "_orders", "mine_id_seq", "mine_pkey", "mine_n_key", "orders_pkey_pkey"} {
			all = append(all, table(schema.TableID(i+3), name, "id int key"))
		}
		r.must(r.check(all...))
		r.copy(mine, "1|1")
		for _, each := range all[2:] {
			r.copy(each, "7")
			r.expect("SELECT id FROM "+each.Name.Local, "7")
		}
		r.has("SELECT nextval(pg_get_serial_sequence('mine', 'id'))", "1")

		// A table takes the name of its own index, in its schema and in another.
		items := table(20, "items", "id int key")
		parts := table(21, "parts", "id int key")
		r.copy(items, "1")
		r.copy(parts, "2")
		r.Commit(define(renamed(items, "items_pkey")), define(relocated(parts, "far", "parts_pkey")))
		r.expect("SELECT a.id, b.id FROM items_pkey a, far.parts_pkey b", "1|2")
	}, onPostgres)
}

func TestPlainIndexMakesWay(t *testing.T) {
	conform(t, func(r *rig) {
		indexes := "SELECT indexname FROM pg_indexes WHERE indexname LIKE 'by_n%' AND tablename = 'orders'"
		if r.engine == onSQLite {
			indexes = "SELECT name FROM sqlite_schema WHERE type = 'index' AND name LIKE 'by_n%' AND tbl_name = 'orders'"
		}
		r.copy(indexed(table(1, "orders", "id int key", "n int")), "1|1")
		name := r.value(indexes)
		r.copy(table(2, name, "id int key"), "7")
		r.expect("SELECT id FROM "+name, "7")
		if now := r.value(indexes); now == name {
			r.Fatalf("the index is still named %s", now)
		}
	}, onPostgres, onSQLite)
}

func TestSwapBetweenSchemasTakesIndexesAndSequencesAlong(t *testing.T) {
	conform(t, func(r *rig) {
		live := indexed(table(1, "price", "id int key", "n int"))
		staged := indexed(table(2, "price", "id int key", "n int"))
		staged.Name.Namespace = "staged"
		r.copy(live, "1|10")
		r.copy(staged, "1|11")
		r.catchUpAndStop()
		r.exec("ALTER TABLE price ADD mine serial UNIQUE", "ALTER TABLE staged.price ADD mine serial UNIQUE")
		r.Commit(define(relocated(live, "staged", "price")), define(relocated(staged, "public", "price")))
		r.expect("SELECT a.n, b.n FROM price a, staged.price b", "11|10")
		r.has("SELECT count(*) FROM pg_indexes WHERE tablename = 'price'", "6")
	}, onPostgres)
}

func TestTypesAndTablesTradeNames(t *testing.T) {
	conform(t, func(r *rig) {
		withEnum := func(t *schema.Table, local string) *schema.Table {
			name := schema.Name{Namespace: "public", Local: local}
			t.Columns[1].Type = schema.Type{
				Kind: schema.Enum, Native: `"public"."` + local + `"`, Base: local, Labels: []string{"a"}, Defined: &name,
			}
			t.Types = []schema.UserType{{Name: name, Form: schema.EnumForm, Labels: []string{"a"}}}
			return t
		}
		orders := withEnum(table(1, "orders", "id int key", "state text"), "state")
		r.copy(orders, "1|a")
		r.catchUp()
		orders = altered(orders, "id int key")
		orders.Types = nil
		r.Commit(define(orders))
		r.catchUpAndStop()
		state := table(2, "state", "id int key")
		r.copy(state, "7")
		r.expect("SELECT id FROM state", "7")

		r.Commit(dropped(state))
		r.copy(withEnum(table(3, "items", "id int key", "state text"), "state"), "1|a")
		r.copy(withEnum(table(4, "parts", "id int key", "state text"), "_orders"), "1|a")
		r.expect("SELECT pg_typeof(a.state)::text, pg_typeof(b.state)::text FROM items a, parts b", "state|_orders")
		r.has("SELECT count(*) FROM pg_tables WHERE tablename LIKE 'state%'", "1")
	}, onPostgres)
}

func TestUsersObjectWithATablesNameIsRefusedWithItsCure(t *testing.T) {
	conform(t, func(r *rig) {
		const view, index, sequence = "CREATE VIEW %s AS SELECT 1 AS id", "CREATE INDEX %s ON theirs (n)", "CREATE SEQUENCE %s"
		objects := map[string][]string{
			onSQLite: {view, index}, onMySQL: {view}, onMariaDB: {view, sequence},
			onPostgres: {
				view, index, sequence, "CREATE MATERIALIZED VIEW %s AS SELECT 1", "CREATE TYPE %s AS ENUM ('a')",
				"CREATE TYPE %s AS (n int)", "CREATE DOMAIN %s AS int", "ALTER TABLE theirs ADD CONSTRAINT %s PRIMARY KEY (n)",
			},
		}[r.engine]
		r.exec("CREATE TABLE theirs (n int)")
		for i, create := range objects {
			wanted := table(schema.TableID(i+1), fmt.Sprint("wanted", i), "id int key")
			r.exec(fmt.Sprintf(create, wanted.Name.Local))
			if i%2 == 0 {
				r.copy(wanted, "7")
			} else {
				r.copy(renamed(wanted, fmt.Sprint("before", i)), "7")
				wanted.Version += 2
				r.Commit(define(wanted))
			}
			refusal := r.faults(true, wanted.Name.Local, "run: ").Error()
			r.mentions(fmt.Sprint(r.check(wanted)), refusal)
			_, cure, _ := strings.Cut(refusal, "run: ")
			r.exec(cure)
			r.expect("SELECT id FROM "+wanted.Name.Local, "7")
		}
	})
}

func TestColumnsThatHideTheRowID(t *testing.T) {
	conform(t, func(r *rig) {
		all := table(1, "all_three", "rowid int", "oid int", "_rowid_ int")
		r.copy(all, "1|1|1", "2|2|2", "2|2|2", "2|2|2", "2|2|2")
		r.Commit(remove(all, "2|2|2"), update(all, "2|2|2", "2|2|3"), update(all, "2|2|2", "2|2|3"))
		r.expect("SELECT rowid, oid, _rowid_ FROM all_three", "1|1|1", "2|2|2", "2|2|3", "2|2|3")

		later := table(2, "later", "a int", "oid int")
		r.copy(later, "1|1", "1|1", "1|1", "1|1")
		r.Commit(remove(later, "1|1"))
		later = altered(later, "ROWID int was=a", "oid int", "_rowid_ int")
		r.Commit(define(later), remove(later, "1|1|-"), update(later, "1|1|-", "1|1|5"))
		r.expect("SELECT count(*), count(_rowid_) FROM later", "2|1")
	}, onSQLite)
}

func TestColumnsWithTheRowIDsNamesAreAltered(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE theirs (id integer PRIMARY KEY, [oid] integer CHECK (OID > 0) REFERENCES other (oid))")
		ours := indexed(table(1, "oid", "id int key", "oid int", "rowid int"))
		theirs := table(2, "theirs", "id int key", "oid int")
		r.copy(ours, "1|2|3")
		r.copy(theirs, "1|2")
		r.catchUpAndStop()
		r.exec("CREATE VIEW report AS SELECT oid FROM theirs")
		ours = altered(ours, "id int key", "rowid int was=oid", "_rowid_ int fill=4")
		theirs = altered(theirs, "id int key", "n int was=oid", "rowid int")
		r.Commit(define(ours), define(theirs), insert(theirs, "2|3|4"))
		_, cure, _ := strings.Cut(r.faults(false, "the view report uses it").Error(), "run: ")
		r.exec(cure)
		r.expect("SELECT id, rowid, _rowid_ FROM oid", "1|2|4")
		r.has("SELECT i.name FROM pragma_index_list('oid') l, pragma_index_info(l.name) i WHERE l.origin = 'c'", "rowid")
		r.has("SELECT id, n, ifnull(rowid, 0) FROM theirs", "1|2|0", "2|3|4")
		r.has(`SELECT "from", "to" FROM pragma_foreign_key_list('theirs')`, "n|oid")

		r.Commit(define(altered(ours, "id int key", "OID bigint was=rowid")))
		r.expect("SELECT * FROM oid", "1|2")
		r.has("PRAGMA integrity_check", "ok")
	}, onSQLite)
}

func TestDocumentIDKeepsItsName(t *testing.T) {
	conform(t, func(r *rig) {
		articles := mysqlTable(1, "articles", "id int key", "FTS_DOC_ID unsigned")
		articles.Columns[1].Nullable = false
		r.copy(articles, "1|2")
		r.expect("SELECT FTS_DOC_ID FROM articles", "2")
	}, onMySQL, onMariaDB)
}

// Each table goes through every kind of statement, under names that those statements or the server use.
func TestNamesThatStatementsUse(t *testing.T) {
	conform(t, func(r *rig) {
		columns := []string{
			"true", "false", "t", "s", "new", "excluded", "c1", "own0", "xmin", "tableoid", "DB_ROW_ID", "FTS_DOC_ID", "_rowid", "e", "é",
			"_rowrelay_digest", "_rowrelay_number", "_rowrelay_renamed_0", "_rowrelay_key",
		}
		for len(columns) < 33 { // from where MariaDB finds columns by a hash
			columns = append(columns, fmt.Sprint("filler", len(columns)))
		}
		specs := []string{"id int key", "n int"}
		rest := ""
		for i, column := range columns {
			specs = append(specs, column+" int")
			rest = fmt.Sprint(rest, "|", 100+i)
		}
		names := []string{"excluded", "t", "s", "new", "pragma_table_xinfo", "_rowrelay_tables", "#mysql50#a-b"}
		for i, name := range names {
			each := table(schema.TableID(i+1), name, specs...)
			if i%2 == 1 {
				each = mysqlTable(each.ID, name, specs...)
			}
			r.copy(each, "1|1"+rest, "2|2"+rest)
			quoted := `"` + r.value(fmt.Sprint("SELECT name FROM _rowrelay_tables WHERE table_id = ", each.ID)) + `"`
			r.Commit(update(each, "", "1|3"+rest), remove(each, "2|2"+rest))
			r.expect(`SELECT * FROM `+quoted, "1|3"+rest)
			r.copy(each, "1|4"+rest)
			r.expect(`SELECT * FROM `+quoted, "1|4"+rest)
			if i > 1 {
				continue
			}
			r.stop()
			r.exec("ALTER TABLE " + quoted + " ADD mine int DEFAULT 9")
			each = altered(each, append([]string{"n int was=id", "id int was=n"}, specs[2:]...)...)
			r.Commit(define(each))
			r.catchUp()
			r.copy(each, "1|5"+rest)
			r.expect(`SELECT * FROM `+quoted, "1|5"+rest+"|9")
		}
	})
}

func TestNamespaceThatTheServerKeeps(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key")
		items.Name.Namespace = map[bool]string{true: "performance_schema", false: "pg_shop"}[r.isMySQL()]
		r.copy(items, "7")
		namespace := r.value("SELECT namespace FROM _rowrelay_tables")
		r.has(`SELECT id FROM "`+namespace+`".items`, "7")
		if r.isMySQL() {
			r.stop()
			r.exec("DROP DATABASE " + namespace)
		}
	}, servers...)
}
