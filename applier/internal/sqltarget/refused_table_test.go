package sqltarget_test

import (
	"testing"

	"rowrelay/schema"
)

// refusals are the ways to have table "bad" refused as a whole. Each returns the
// table's last definition, and the statement that cures it in the target.
var refusals = map[string]func(r *rig) (*schema.Table, string){
	"first copy": func(r *rig) (*schema.Table, string) {
		r.exec("CREATE TABLE bad (id int PRIMARY KEY, n int)")
		cure := r.uniqueN()
		bad := table(1, "bad", "id int key", "n int")
		r.copy(bad, "1|7", "2|7")
		return bad, cure
	},
	"repeat copy": func(r *rig) (*schema.Table, string) {
		bad := table(1, "bad", "id int key", "n int")
		r.copy(bad, "1|1")
		r.catchUp()
		cure := r.uniqueN()
		r.copy(bad, "1|7", "2|7")
		return bad, cure
	},
	"alter": func(r *rig) (*schema.Table, string) {
		bad := table(1, "bad", "id int key", "n int", "extra int")
		r.copy(bad, "1|7|0", "2|7|0")
		r.catchUp()
		cure := "DROP VIEW report"
		if r.isMySQL() {
			r.exec("ALTER TABLE bad ADD twice int AS (extra * 2)")
			cure = "ALTER TABLE bad DROP twice"
		} else {
			r.exec("CREATE VIEW report AS SELECT extra FROM bad")
		}
		bad = altered(bad, "id int key", "n int")
		r.Commit(define(bad))
		if r.engine == onMariaDB { // whose reply is that of a column dropped by hand
			r.needsCopy(bad)
			r.copy(bad, "1|7", "2|7")
		}
		return bad, cure
	},
}

// uniqueN returns the statement that undoes it.
func (r *rig) uniqueN() string {
	r.exec("CREATE UNIQUE INDEX one_n ON bad (n)")
	return r.dropIndex("one_n", "bad")
}

// TestWaysOutOfARefusedTable allows no further failure after a cure, so none takes a retry.
func TestWaysOutOfARefusedTable(t *testing.T) {
	t.Parallel()
	ways := map[string]func(r *rig, bad *schema.Table, cure string){
		"target": func(r *rig, _ *schema.Table, cure string) {
			r.exec(cure)
			r.expect("SELECT * FROM bad", "1|7", "2|7")
		},
		"exclude": func(r *rig, bad *schema.Table, _ string) {
			r.MarkStale(bad.ID)
			r.Commit(dropped(bad))
		},
		"resync": func(r *rig, bad *schema.Table, _ string) {
			r.MarkStale(bad.ID)
			r.copy(bad, "1|1", "2|2")
			r.expect("SELECT * FROM bad", "1|1", "2|2")
		},
	}
	for what, refuse := range refusals {
		for how, cure := range ways {
			if what == "alter" && how == "resync" { // no row is at fault
				continue
			}
			t.Run(what+"/"+how, func(t *testing.T) {
				conform(t, func(r *rig) {
					bad, statement := refuse(r)
					good := table(2, "good", "id int key")
					r.copy(good, "1")
					r.copy(good, "2")
					_ = r.refusesTable(bad, "refuses", "bad")
					cure(r, bad, statement)
					r.expect("SELECT id FROM good", "2")
					r.tablesAre("bad", "good")
					if staged := r.Staged(); len(staged) > 0 {
						r.Fatalf("tables %v are still staged", staged)
					}
				})
			})
		}
	}
}
