package sqltarget_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget"
	"rowrelay/applier/internal/sqltarget/rowbatch"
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
		rows := "SELECT id FROM " + invoice.Name.String()
		pointers := invoice.Name.Namespace + "._rowrelay_tables"
		r.copy(invoice, "1")
		r.catchUpAndStop()

		outsider := r.elsewhere()
		outsider.Owner.TakesOver = true
		outsider.copy(invoice, "2")
		_ = outsider.refusesTable(invoice, "invoice", "pipeline shop")
		if err := outsider.check(invoice); err == nil || !strings.Contains(err.Error(), "pipeline shop") {
			r.Fatalf("the check gives: %v", err)
		}

		// This is how the first release leaves it.
		r.exec("DROP TABLE " + pointers)
		_ = outsider.refusesTable(invoice, "invoice", "pipeline shop")
		native := r.another()
		local := table(1, "invoice", "id int key")
		native.options.Names.Default = invoice.Name.Namespace
		native.copy(local, "3")
		_ = native.refusesTable(local, "invoice", "pipeline shop")
		r.expect("SELECT count(*) FROM "+pointers, "1")

		sibling := r.elsewhere()
		sibling.Owner.Log = r.Owner.Log
		sibling.Owner.Pipeline = "shop"
		sibling.Owner.Target = "second"
		sibling.Owner.TakesOver = true
		sibling.copy(invoice, "4")
		_ = sibling.refusesTable(invoice, "target copy of pipeline shop")
		r.has(rows, "1")

		// The name is free once the table has moved on, and nobody can be renamed onto the new one.
		bill := renamed(invoice, "bill")
		r.Commit(define(bill))
		r.catchUp()
		outsider.expect(rows, "2")
		outsider.Commit(define(bill))
		outsider.needsCopy(bill)
		outsider.copy(bill, "2")
		_ = outsider.refusesTable(bill, "bill", "pipeline shop")
		r.release()
		outsider.expect("SELECT id FROM "+bill.Name.String(), "2")
	}, servers...)
}

func TestOneOwnerAmongUsersWhoCantSeeEachOther(t *testing.T) {
	conform(t, func(r *rig) {
		invoice := r.farTable(1, "invoice")
		eu := r.elsewhere()
		us := r.elsewhere()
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
		eu.catchUp()
		own := renamed(invoice, "own")
		own.ID = 2
		us.copy(own, "2")
		us.catchUp()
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
		r.catchUp()
		items := renamed(first, "items")
		items.ID = 2
		r.exec("CREATE TABLE " + items.Name.String() + " (id int PRIMARY KEY)")
		other := r.elsewhere()
		other.copy(items, "1")
		loser, wake := other.freeze(func(w *rowbatch.Write) bool { return w.Layout != nil })
		r.copy(items, "2")
		r.catchUp()
		wake()
		r.mentions(loser.Failure(r.T).Error(), "items", "pipeline shop")
		r.has("SELECT id FROM "+items.Name.String(), "2")
	}, servers...)
}

func TestTableIsOwnedBeforeItsEntryIsCommitted(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key")
		r.copy(items, "1")
		maker, wake := r.freeze(func(w *rowbatch.Write) bool { return w.Layout != nil })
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
			neighbour.catchUpAndStop()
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
		r.catchUp()
		r.has("SELECT id FROM items", "1")
		if remade.Load() != 4 {
			r.Errorf("the neighbours' bookkeeping was read %d times, want each once by the check and once by the session", remade.Load())
		}
	}, onMySQL, onMariaDB)
}

// A read of a table that MySQL hasn't cached locks the table and then its database. DROP DATABASE locks them the other way round.
func TestNeighbourThatIsDroppedDuringASurveyIsPassedOver(t *testing.T) {
	items := table(1, "items", "id int key")
	for name, survey := range map[string]func(r *rig) error{
		"check": func(r *rig) error { return r.check(items) },
		"lineage": func(r *rig) error {
			_, err := r.target().(applier.Traceable).Locate(r.Context(), r.Owner, []*schema.Table{items})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The server is private, since the drop holds up every survey on it.
			r := rigOn(t, testenv.StartMySQL(t))
			r.exec("CREATE TABLE items (id int PRIMARY KEY)")
			neighbour := r.elsewhere()
			neighbour.catchUpAndStop()
			home := neighbour.options.Names.Default
			r.exec("FLUSH TABLES " + home + "._rowrelay_tables")
			reader, err := r.db.BeginTx(r.Context(), nil)
			r.must(err)
			_, err = reader.ExecContext(r.Context(), "SELECT 1 FROM "+home+"._rowrelay_checkpoints")
			r.must(err)
			awaitWaiter := func(lock string) {
				waiters := "SELECT count(*) FROM information_schema.processlist WHERE state = 'Waiting for " + lock + " metadata lock'"
				testenv.Eventually(t, func() error { return r.server.Expect(waiters, "1") })
			}

			ended := make(chan error, 2)
			go func() { ended <- r.server.Run("DROP DATABASE " + home) }()
			awaitWaiter("table")
			go func() { ended <- survey(r) }()
			awaitWaiter("schema")
			r.must(reader.Rollback())
			r.must(errors.Join(<-ended, <-ended))
		})
	}
}

func TestOwnerOfADroppedTableStopsWritingItsSuccessor(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key")
		r.copy(items, "1")
		r.catchUp()
		r.exec("DROP TABLE items")
		other := r.another()
		other.copy(items, "2")
		other.catchUp()
		r.Commit(insert(items, "3"))
		_ = r.failure()
		r.needsCopy(items)
		r.has("SELECT id FROM items", "2")
	})
}

func TestTakeOver(t *testing.T) {
	conform(t, func(r *rig) {
		r.Owner.TakesOver = true
		items := table(1, "items", "id int key", "name short", "secret text")
		unwanted := table(2, "unwanted", "id int key")
		r.copy(items, "1|a|x", "2|b|y")
		r.copy(unwanted, "1")
		r.Commit(beginCopy(unwanted), read(unwanted, "2"))
		r.catchUp()
		r.exec("ALTER TABLE items ADD mine int", "UPDATE items SET mine = id")

		successor := r.reborn()
		successor.options.Existing = applier.Replace
		items2 := table(7, "items", "name short", "id int key", "secret text")
		successor.Commit(beginCopy(items2), read(items2, "A|1|x"))
		successor.isLeftBehind(successor.failure(), "items", "pipeline shop")
		successor.options.Existing = ""
		successor.Owner.TakesOver = true
		successor.expect("SELECT id, name FROM items", "1|a", "2|b")
		successor.Commit(endCopy(items2))
		successor.expect("SELECT id, name, mine FROM items", "1|A|1")
		successor.tablesAre("items", "unwanted")

		// The old process is still there, and may take over too.
		r.Commit(insert(items, "3|old|z"))
		_ = r.failure()
		_ = r.faults(true, "another run", "taken over")

		items2 = altered(items2, "name long", "id int key")
		successor.Commit(define(items2), insert(items2, "more than twenty characters|4"))
		successor.expect("SELECT id, name, mine FROM items", "1|A|1", "4|more than twenty characters|NULL")
		successor.lacksColumn("items", "secret")
	})
}

func TestTakeOverWithinATransaction(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key")
		postings := table(2, "postings", "n int")
		r.copy(items, "1")
		r.catchUpAndStop()
		successor := r.reborn()
		successor.Owner.TakesOver = true
		successor.crashEverywhere()
		successor.copy(postings)
		successor.Commit(insert(postings, "1"), beginCopy(items), read(items, "2"), endCopy(items), insert(postings, "2"))
		successor.must(successor.recover())
		successor.has("SELECT id FROM items UNION ALL SELECT n FROM postings", "2", "1", "2")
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
		made := table(1, "made", columns...)
		remade := table(2, "remade", columns...)
		r.copy(made, "1|1")
		r.copy(remade, "1|1")
		r.catchUp()
		r.release()
		r.exec("DROP TABLE remade", "CREATE TABLE remade (id integer NOT NULL PRIMARY KEY, secret integer)")
		r.exec("INSERT INTO remade VALUES (2, 9)")

		next := r.another()
		next.isLeftBehind(next.check(made), "made", "pipeline shop")
		next.copy(made, "2|2")
		next.isLeftBehind(next.failure(), "made", "pipeline shop")
		next.Owner.TakesOver = true
		next.catchUp()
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
		made := table(1, "made", "id int key", "n int")
		remade := table(2, "remade", "id int key", "n int")
		r.copy(made)
		r.copy(remade)
		r.catchUpAndStop()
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
