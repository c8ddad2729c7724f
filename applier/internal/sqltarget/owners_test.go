package sqltarget_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget"
	"rowrelay/schema"
	"rowrelay/testenv"
)

// elsewhere is a second pipeline whose default namespace is a new one.
func (r *rig) elsewhere() *rig {
	other := r.another()
	other.options.Names.Default = "home_" + other.Owner.Log
	if r.isMySQL() {
		r.Cleanup(func() { r.exec("DROP DATABASE IF EXISTS " + other.options.Names.Default) })
	}
	other.options.Existing = applier.Replace
	return other
}

// reborn is the pipeline after it has lost its data folder.
func (r *rig) reborn() *rig {
	next := r.another()
	next.Owner.Pipeline = r.Owner.Pipeline
	return next
}

func (r *rig) farTable(id schema.TableID, name string) *schema.Table {
	far := table(id, name, "id int key")
	far.Name.Namespace = r.newNamespace()
	return far
}

func (r *rig) release() {
	r.Helper()
	r.stop()
	r.must(r.target().Release(r.Context(), r.Owner))
}

func (r *rig) isLeftBehind(err error, words ...string) {
	r.Helper()
	_, blamed := errors.AsType[*applier.TableError](err)
	if !errors.Is(err, applier.ErrLeftBehind) || blamed || strings.Contains(err.Error(), ";") {
		r.Fatalf("want tables that were left behind, and no cure, got: %v", err)
	}
	r.mentions(err.Error(), words...)
}

// refusesTable waits for the refusal of a whole table.
func (r *rig) refusesTable(table *schema.Table, words ...string) error {
	r.Helper()
	err := r.failure()
	refusal, is := errors.AsType[*applier.TableError](err)
	if !is || refusal.Table != table.ID || errors.Is(err, applier.ErrLeftBehind) {
		r.Fatalf("want table %s refused, got: %v", table.Name, err)
	}
	r.mentions(err.Error(), words...)
	return err
}

func (r *rig) check(tables ...*schema.Table) error {
	_, err := r.target().Check(r.Context(), r.Owner.Pipeline, tables)
	return err
}

func TestOneOwnerWhateverTheDefaultNamespace(t *testing.T) {
	conform(t, func(r *rig) {
		invoice := r.farTable(1, "invoice")
		rows, guests := "SELECT id FROM "+invoice.Name.String(), invoice.Name.Namespace+"._rowrelay_tables"
		r.copy(invoice, "1")
		r.settle()
		r.stop()

		guest := r.elsewhere()
		guest.Owner.TakesOver = true
		guest.copy(invoice, "2")
		_ = guest.refusesTable(invoice, "invoice", "pipeline shop")
		if err := guest.check(invoice); err == nil || !strings.Contains(err.Error(), "pipeline shop") {
			r.Fatalf("the check gives: %v", err)
		}

		// This is how the first release leaves it.
		r.exec("DROP TABLE " + guests)
		_ = guest.refusesTable(invoice, "invoice", "pipeline shop")
		native, local := r.another(), table(1, "invoice", "id int key")
		native.options.Names.Default = invoice.Name.Namespace
		native.copy(local, "3")
		_ = native.refusesTable(local, "invoice", "pipeline shop")
		r.expect("SELECT count(*) FROM "+guests, "1")

		sibling := r.elsewhere()
		sibling.Owner.Log, sibling.Owner.Pipeline, sibling.Owner.Target = r.Owner.Log, "shop", "second"
		sibling.Owner.TakesOver = true
		sibling.copy(invoice, "4")
		_ = sibling.refusesTable(invoice, "target copy of pipeline shop")
		r.has(rows, "1")

		// The name is free once the table has moved on, and nobody can be renamed onto the new one.
		bill := renamed(invoice, "bill")
		r.Commit(define(bill))
		r.settle()
		guest.expect(rows, "2")
		guest.Commit(define(bill))
		guest.needsCopy(bill)
		guest.copy(bill, "2")
		_ = guest.refusesTable(bill, "bill", "pipeline shop")
		r.release()
		guest.expect("SELECT id FROM "+bill.Name.String(), "2")
	}, servers...)
}

func TestOneOwnerAmongUsersWhoCantSeeEachOther(t *testing.T) {
	conform(t, func(r *rig) {
		invoice := r.farTable(1, "invoice")
		eu, us := r.elsewhere(), r.elsewhere()
		eu.Owner.Pipeline = "eu"
		for _, p := range []*rig{eu, us} {
			user := r.server.NewUser(r.T)
			p.options.URL = r.server.URLAs(user, testenv.Password)
			for _, namespace := range []string{p.options.Names.Default, invoice.Name.Namespace} {
				if r.isMySQL() {
					r.exec("CREATE DATABASE IF NOT EXISTS " + namespace)
					r.exec("GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP ON " + namespace + ".* TO " + user)
					r.exec("GRANT SELECT ON " + r.server.Name + ".* TO " + user)
				} else {
					r.exec("CREATE SCHEMA IF NOT EXISTS "+namespace, "GRANT USAGE, CREATE ON SCHEMA "+namespace+" TO "+user)
				}
			}
		}
		eu.copy(invoice, "1")
		eu.settle()
		own := renamed(invoice, "own")
		own.ID = 2
		us.copy(own, "2")
		us.settle()
		us.copy(invoice, "2")
		if !r.isMySQL() {
			us.cure(us.refusesTable(invoice, "invoice", "GRANT"))
		}
		err := us.refusesTable(invoice, "invoice", "pipeline eu")
		r.has("SELECT id FROM "+invoice.Name.String(), "1")
		if r.isMySQL() {
			eu.stop()
			us.cure(err)
			us.expect("SELECT id FROM "+invoice.Name.String(), "2")
			eu.needsCopy(invoice)
		}
	}, servers...)
}

func TestRaceFromTwoNamespaces(t *testing.T) {
	conform(t, func(r *rig) {
		first := r.farTable(1, "first")
		r.copy(first)
		r.settle()
		items := renamed(first, "items")
		items.ID = 2
		r.exec("CREATE TABLE " + items.Name.String() + " (id int PRIMARY KEY)")
		other := r.elsewhere()
		other.copy(items, "1")
		loser, wake := other.freeze(func(w *sqltarget.Write) bool { return w.Layout != nil })
		r.copy(items, "2")
		r.settle()
		wake()
		r.mentions(loser.Failure(r.T).Error(), "items", "pipeline shop")
		r.has("SELECT id FROM "+items.Name.String(), "2")
	}, servers...)
}

func TestTableIsOwnedBeforeItsEntryIsCommitted(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key")
		r.copy(items, "1")
		maker, wake := r.freeze(func(w *sqltarget.Write) bool { return w.Layout != nil })
		other := r.another()
		other.copy(items, "2")
		_ = other.refusesTable(items, "pipeline shop")
		wake()
		maker.CatchUp(r.T)
		r.has("SELECT id FROM items", "1")
	}, onMySQL, onMariaDB)
}

// MySQL refuses to read a table that is newer than the transaction's snapshot.
func TestBookkeepingThatIsMadeDuringASurveyIsRead(t *testing.T) {
	conform(t, func(r *rig) {
		var homes []string
		for range 2 {
			neighbour := r.elsewhere()
			neighbour.rest()
			homes = append(homes, neighbour.options.Names.Default)
		}
		r.exec("CREATE TABLE items (id int PRIMARY KEY)")
		items := table(1, "items", "id int key")
		r.copy(items, "1")
		target := r.target()
		var remade atomic.Int32
		sqltarget.BeforeQueries(target, func(sql string) {
			for _, home := range homes {
				if !strings.Contains(sql, home) {
					continue
				}
				remade.Add(1)
				if err := r.server.Run("ALTER TABLE " + home + "._rowrelay_tables FORCE, ALGORITHM = COPY"); err != nil {
					r.Error(err)
				}
			}
		})
		if _, err := target.Check(r.Context(), r.Owner.Pipeline, []*schema.Table{items}); err != nil {
			r.Errorf("the check failed: %v", err)
		}
		r.run = r.Start(r.T, target)
		r.settle()
		r.has("SELECT id FROM items", "1")
		if remade.Load() != 4 {
			r.Errorf("the neighbours' bookkeeping was read %d times, want each once by the check and once by the session", remade.Load())
		}
	}, onMySQL, onMariaDB)
}

func TestOwnerOfADroppedTableStopsWritingItsSuccessor(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key")
		r.copy(items, "1")
		r.settle()
		r.exec("DROP TABLE items")
		other := r.another()
		other.copy(items, "2")
		other.settle()
		r.Commit(insert(items, "3"))
		_ = r.failure()
		r.needsCopy(items)
		r.has("SELECT id FROM items", "2")
	})
}

func TestTakeOver(t *testing.T) {
	conform(t, func(r *rig) {
		r.Owner.TakesOver = true
		items, unwanted := table(1, "items", "id int key", "name short", "secret text"), table(2, "unwanted", "id int key")
		r.copy(items, "1|a|x", "2|b|y")
		r.copy(unwanted, "1")
		r.Commit(beginCopy(unwanted), read(unwanted, "2"))
		r.settle()
		r.exec("ALTER TABLE items ADD mine int", "UPDATE items SET mine = id")

		heir := r.reborn()
		heir.options.Existing = applier.Replace
		items2 := table(7, "items", "name short", "id int key", "secret text")
		heir.Commit(beginCopy(items2), read(items2, "A|1|x"))
		heir.isLeftBehind(heir.failure(), "items", "pipeline shop")
		heir.options.Existing, heir.Owner.TakesOver = "", true
		heir.expect("SELECT id, name FROM items", "1|a", "2|b")
		heir.Commit(endCopy(items2))
		heir.expect("SELECT id, name, mine FROM items", "1|A|1")
		heir.tablesAre("items", "unwanted")

		// The old process is still there, with the same leave.
		r.Commit(insert(items, "3|old|z"))
		_ = r.failure()
		_ = r.faults(true, "another run", "taken over")

		items2 = altered(items2, "name long", "id int key")
		heir.Commit(define(items2), insert(items2, "more than twenty characters|4"))
		heir.expect("SELECT id, name, mine FROM items", "1|A|1", "4|more than twenty characters|NULL")
		heir.lacksColumn("items", "secret")
	})
}

func TestTakeOverWithinATransaction(t *testing.T) {
	conform(t, func(r *rig) {
		items, ledger := table(1, "items", "id int key"), table(2, "ledger", "n int")
		r.copy(items, "1")
		r.settle()
		r.stop()
		heir := r.reborn()
		heir.Owner.TakesOver = true
		heir.crashEverywhere()
		heir.copy(ledger)
		heir.Commit(insert(ledger, "1"), beginCopy(items), read(items, "2"), endCopy(items), insert(ledger, "2"))
		heir.must(heir.recover())
		heir.has("SELECT id FROM items UNION ALL SELECT n FROM ledger", "2", "1", "2")
	})
}

func (r *rig) lacksColumn(table, column string) {
	r.Helper()
	if _, err := testenv.QueryRows(r.db, "SELECT "+column+" FROM "+table); err == nil {
		r.Fatalf("table %s still has the column %s", table, column)
	}
}

func TestReleasedTables(t *testing.T) {
	conform(t, func(r *rig) {
		columns := []string{"id int key", "secret int"}
		made, remade := table(1, "made", columns...), table(2, "remade", columns...)
		r.copy(made, "1|1")
		r.copy(remade, "1|1")
		r.settle()
		r.release()
		r.exec("DROP TABLE remade", "CREATE TABLE remade (id integer NOT NULL PRIMARY KEY, secret integer)")
		r.exec("INSERT INTO remade VALUES (2, 9)")

		next := r.another()
		next.isLeftBehind(next.check(made), "made", "pipeline shop")
		next.copy(made, "2|2")
		next.isLeftBehind(next.failure(), "made", "pipeline shop")
		next.Owner.TakesOver = true
		next.settle()
		next.copy(remade, "2|2")
		_ = next.refusesTable(remade, "didn't write")
		next.release()

		last := r.another()
		last.options.Existing = applier.Replace
		last.must(last.check(made, remade))
		last.copy(made, "3|3")
		last.copy(remade, "3|3")
		last.Commit(define(altered(made, "id int key")), define(altered(remade, "id int key")))
		last.expect("SELECT * FROM made", "3")
		last.has("SELECT * FROM remade", "3|3")
	})
}

func TestTablesOfTheFirstReleaseAreInherited(t *testing.T) {
	conform(t, func(r *rig) {
		made, remade := table(1, "made", "id int key", "n int"), table(2, "remade", "id int key", "n int")
		r.copy(made)
		r.copy(remade)
		r.settle()
		r.stop()
		// That release left no mark.
		r.exec(`UPDATE _rowrelay_tables SET state = replace(state, 'marked', 'unknown')`)
		r.exec("DROP TABLE made", "CREATE TABLE made (id integer PRIMARY KEY, n integer)")
		r.release()
		r.exec("DROP TABLE remade", "CREATE TABLE remade (id integer PRIMARY KEY, n bigint)")
		next := r.another()
		next.copy(made, "1|1")
		next.copy(remade, "1|1")
		next.Commit(define(altered(made, "id int key")), define(altered(remade, "id int key")))
		next.expect("SELECT * FROM made", "1")
		next.has("SELECT * FROM remade", "1|1")
	})
}
