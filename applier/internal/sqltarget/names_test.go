package sqltarget_test

import (
	"strings"
	"testing"

	"rowrelay/applier"
	"rowrelay/schema"
)

// newNamespace returns a name that no other test's namespace has.
func (r *rig) newNamespace() string {
	if r.server == nil {
		return "far"
	}
	if r.isMySQL() {
		r.Cleanup(func() { r.exec("DROP DATABASE IF EXISTS far_" + r.server.Name) })
	}
	return "far_" + r.server.Name
}

func TestLongKeysStayDistinct(t *testing.T) {
	conform(t, func(r *rig) {
		stem := strings.Repeat("k", 4000)
		pages := table(1, "pages", "url text key", "n int")
		r.copy(pages, stem+"a|1", stem+"b|2", stem+"B|3")
		r.catchUp()
		r.Commit(update(pages, "", stem+"b|20"), update(pages, stem+"a|?", stem+"c|?"), remove(pages, stem+"B|?"))
		pages = altered(pages, "link text key was=url", "n int")
		r.Commit(define(pages))
		r.expect("SELECT substr(link, 4001), n FROM pages", "b|20", "c|1")
		r.copy(pages, stem+"b|2", stem+"d|4")
		r.expect("SELECT substr(link, 4001), n FROM pages", "b|2", "d|4")

		// MySQL's own key on such a column is on a prefix.
		notes := mysqlTable(2, "notes", "body text key", "n int")
		notes.KeyPrefixes = []int{5}
		r.copy(notes, "a|1")
		r.catchUp()
		notes = altered(notes, "body long key", "n int")
		r.copy(notes, "a|1", "b"+stem+"|2")
		r.catchUp()
		r.copy(notes, "a|1", "b"+stem+"|3")
		r.catchUp()
		r.Commit(update(notes, "", "b"+stem+"|4"), remove(notes, "a|?"))
		r.expect("SELECT length(body), n FROM notes", "4001|4")
		notes = altered(notes, "body long key", "n int")
		notes.KeyPrefixes = []int{9}
		r.Commit(define(notes))
		r.Commit(insert(notes, "bkkkkkkX|5"))
		r.expect("SELECT length(body), n FROM notes", "4001|4", "8|5")
	})
}

func TestAwkwardNamesStayDistinct(t *testing.T) {
	conform(t, func(r *rig) {
		long := strings.Repeat("é", 63)
		names := []string{long + "a", long + "b", "Items", "items", "items ", "it'\"`\\; --", "sqlite_master"}
		for i, name := range names {
			awkward := table(schema.TableID(i+1), name, "id int key", "ID int", "ctid int", "q'\"`\\? int")
			r.copy(awkward, "1|2|3|4")
			r.Commit(update(awkward, "", "1|?|?|5"))
		}
		r.expect("SELECT count(DISTINCT name) FROM _rowrelay_tables", "7")
		r.has(`SELECT count(*), min(id) FROM "Items"`, "1|1")
	})
}

func TestTablesLookedUpTogetherStayDistinct(t *testing.T) {
	conform(t, func(r *rig) {
		lower := table(1, "items", "id int key", "a int")
		upper := table(2, "Items", "id int key", "b int")
		accented := table(3, "itéms", "id int key", "a int")
		for _, each := range []*schema.Table{lower, upper, accented} {
			r.copy(each, "1|0")
		}
		r.catchUpAndStop()
		r.exec("CREATE TABLE audit (n int)", `CREATE TRIGGER note AFTER UPDATE ON "Items" FOR EACH ROW INSERT INTO audit VALUES (NEW.b)`,
			`DROP TABLE "itéms"`)
		r.Commit(update(lower, "", "1|1"), update(upper, "", "1|2"), update(upper, "", "1|3"), insert(accented, "2|4"))
		r.needsCopy(accented)
		r.expect("SELECT n FROM audit", "2", "3")
		r.has("SELECT a FROM items", "1")
	}, onMySQL, onMariaDB)
}

func TestRenamedTablesAndNamespaces(t *testing.T) {
	conform(t, func(r *rig) {
		namespace := r.newNamespace()
		separator := "."
		if r.engine == onSQLite {
			separator = "_"
		}
		items := table(1, "items", "id int key")
		sales := table(2, "items", "id int key")
		sales.Name.Namespace = "sales"
		r.options.Names = applier.Names{
			Namespaces: map[string]string{"sales": namespace}, Tables: map[string]string{"public.items": "goods"},
		}
		r.copy(items, "1")
		r.copy(sales, "2")
		r.expect("SELECT id FROM goods", "1")
		r.has("SELECT id FROM "+namespace+separator+"items", "2")

		// The source moves a table, and then the options change.
		sales = renamed(sales, "items")
		sales.Name.Namespace = "public"
		items = renamed(items, "stock")
		items.Name.Namespace = "sales"
		r.Commit(define(items), define(sales))
		r.expect("SELECT id FROM goods", "2")
		r.has("SELECT id FROM "+namespace+separator+"stock", "1")
		r.stop()
		r.options.Names.Tables = nil
		r.expect("SELECT id FROM items", "2")

		r.stop()
		r.options.Names.Tables = map[string]string{"twin": "items"}
		r.copy(table(3, "twin", "id int key"))
		_ = r.faults(true, "public.items", "public.twin")
	})
}

func TestExtensionInAnotherSchema(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE SCHEMA extensions", "CREATE EXTENSION hstore SCHEMA extensions")
		items := table(1, "items", "id int key", "tags text")
		name := schema.Name{Namespace: "public", Local: "hstore"}
		items.Columns[1].Type = schema.Type{Kind: schema.Other, Native: `"public"."hstore"`, Base: "hstore", Defined: &name}
		items.Types = []schema.UserType{{Name: name, Form: schema.ExtensionForm, Extension: "hstore"}}
		r.copy(items, `1|"a"=>"b"`)
		r.expect("SELECT tags::text FROM items", `"a"=>"b"`)
	}, onPostgres)
}
