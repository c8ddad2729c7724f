package sqltarget_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/feedtest"
	"rowrelay/schema"
)

// stuck is the longest value that InnoDB keeps in the row's page.
var stuck = strings.Repeat("x", 40)

// series returns specs of the columns f0, f1 and so on, after some others.
func series(count int, kind string, first ...string) []string {
	for n := range count {
		first = append(first, fmt.Sprintf("f%d %s", n, kind))
	}
	return first
}

// filled returns a row's text: an id, and one value many times.
func filled(id, count int, value string) string {
	return fmt.Sprint(id) + strings.Repeat("|"+value, count)
}

// catchUpWithCopies answers each request for a copy with these rows.
func (r *rig) catchUpWithCopies(t *schema.Table, rows ...string) {
	r.Helper()
	for range 3 {
		err := r.recover()
		if _, asks := errors.AsType[*applier.NeedsCopy](err); !asks {
			r.must(err)
			return
		}
		r.MarkStale(t.ID)
		r.copy(t, rows...)
	}
	r.Fatal("the target asks for one copy after another")
}

// holds checks every mirrored column of a table.
func (r *rig) holds(t *schema.Table, rows ...string) {
	r.Helper()
	var names []string
	for _, column := range t.Columns {
		names = append(names, column.Name)
	}
	want := strings.Split(strings.ReplaceAll(strings.Join(rows, "\n"), "|-", "|NULL"), "\n")
	r.expect("SELECT "+strings.Join(names, ", ")+" FROM "+t.Name.Local, want...)
}

// checksClean expects a check to find nothing wrong with a table and its rows.
func (r *rig) checksClean(t *schema.Table, texts ...string) {
	r.Helper()
	tables := []*schema.Table{t}
	warnings, err := r.target().Check(r.Context(), r.Owner.Pipeline, tables)
	r.must(err)
	rows, err := r.target().CheckRows(r.Context(), r.Owner, tables)
	r.must(err)
	defer rows.Close()
	for _, text := range texts {
		r.must(rows.Try(r.Context(), t, []schema.Row{row(text)}))
	}
	more, err := rows.Findings()
	r.must(err)
	if len(warnings)+len(more) > 0 {
		r.Fatal(warnings, more)
	}
}

const virtualColumns = "SELECT count(*) > 0 FROM information_schema.columns WHERE table_schema = database() AND extra LIKE 'VIRTUAL%'"

func TestWideTableTakesFullRows(t *testing.T) {
	conform(t, func(r *rig) {
		r.asPlainUser()
		wide := table(1, "wide", series(250, "text", "id int key")...)
		long := filled(1, 250, strings.Repeat("é'", 100))
		short := filled(2, 250, stuck)
		r.exec("GRANT CREATE TEMPORARY TABLES ON " + r.server.Name + ".* TO " + r.user()) // so that a check asks the server
		r.checksClean(wide, long, short)
		r.copy(wide, long)
		r.holds(wide, long)
		if r.engine == onMariaDB { // which takes ordinary columns, as earlier releases made them
			r.has(virtualColumns, "0")
		}
		r.Commit(insert(wide, short))
		r.catchUpWithCopies(wide, long, short)
		r.holds(wide, long, short)

		patch := "1" + strings.Repeat("|?", 247) + "||-|new"
		r.Commit(update(wide, "", patch), update(wide, short, filled(3, 250, stuck)))
		r.expect("SELECT id, length(f246), f247, f248, f249 FROM wide", "1|300||NULL|new", "3|40|"+stuck+"|"+stuck+"|"+stuck)

		// A dropped column's slot gets another use, and shows none of its values.
		specs := series(248, "text", "id int key")
		wide = altered(wide, append(specs, "last text was=f249")...)
		r.Commit(define(wide))
		wide = altered(wide, append(specs, "last text", "empty text", "n numeric fill=1.500", "at date")...)
		r.Commit(define(wide))
		r.expect("SELECT id, last, `empty`, n, at FROM wide", "1|new|NULL|1.500|NULL", "3|"+stuck+"|NULL|1.500|NULL")

		auditor, err := r.target().Audit(r.Context(), r.Owner)
		r.must(err)
		defer auditor.Close()
		audited, err := auditor.Table(wide)
		r.must(err)
		if audited.Computes(249) || !audited.Repairable() {
			r.Fatal("verify would leave out a packed column, or not repair it")
		}

		r.checksClean(wide, filled(5, 249, stuck)+"|-|-|-")

		r.Commit(insert(wide, filled(4, 249, "a\xffb")+"|-|-|-"))
		_ = r.faults(false, "id=4", "UTF-8")
	}, onMySQL, onMariaDB)
}

func TestWideRowsThatFailAsTheNextTableIsMade(t *testing.T) {
	conform(t, func(r *rig) {
		wide := table(1, "wide", series(210, "text", "id int key")...)
		full := filled(1, 210, stuck)
		next := table(2, "next", "id int key")
		r.copy(wide, full)
		r.copy(next, "1")
		r.catchUpWithCopies(wide, full)
		r.holds(wide, full)
		r.holds(next, "1")
	}, onMariaDB)
}

func TestPackKeepsEveryKindOfValue(t *testing.T) {
	conform(t, func(r *rig) {
		wide := mysqlTable(1, "wide", slices.Concat(series(400, "blob", "id int"), []string{"latin long", "varied text"})...)
		wide.Columns[401].Type.Charset = "latin1"
		wide.Columns[401].Type.Collation = "latin1_bin"
		rowOf := func(id string, values ...string) schema.Row {
			return feedtest.Row(slices.Concat([]string{id}, slices.Repeat([]string{null}, 402-len(values)), values)...)
		}
		odd := rowOf("1", "\xff\x00\xfe", "\xff\xfe", "a ")
		large := strings.Repeat("\xff", 1<<20)
		// So many rows go by LOAD DATA, which only MariaDB allows by default.
		empties := map[string]int{onMySQL: 1, onMariaDB: 1000}[r.engine]
		r.Copy(wide, append(slices.Repeat([]schema.Row{rowOf("0", "", "", "")}, empties), odd, odd, rowOf("2", large, null, null))...)
		r.Commit(schema.Record{Op: schema.Delete, Table: wide, Before: odd})
		r.expect("SELECT id, count(*), min(hex(left(f399, 3))), min(length(f399)), min(latin), min(varied) FROM wide GROUP BY id",
			fmt.Sprintf("0|%d||0||", empties), "1|1|FF00FE|3|ÿþ|a ", "2|1|FFFFFF|1048576|NULL|NULL")
		if r.engine == onMariaDB { // whose packet is the smaller
			r.Commit(schema.Record{
				Op: schema.Insert, Table: wide, After: rowOf("3", append(slices.Repeat([]string{large}, 13), null, null)...),
			})
			_ = r.faults(false, "max_allowed_packet")
		}
	}, onMySQL, onMariaDB)
}

func TestTableGrowsTooWide(t *testing.T) {
	conform(t, func(r *rig) {
		wide := table(1, "wide", series(190, "text", "id int key")...)
		r.copy(wide, filled(1, 190, stuck))
		r.catchUpAndStop()
		if r.engine == onMariaDB { // so that it is altered in place, while MySQL's has a shadow table
			r.exec("ALTER TABLE wide ADD mine int DEFAULT 7")
		}
		r.crashEverywhere()
		wide = altered(wide, series(250, "text", "id int key")...)
		rows := []string{filled(1, 190, stuck) + strings.Repeat("|-", 60), filled(2, 250, stuck)}
		r.Commit(define(wide), insert(wide, rows[1]))
		r.catchUpWithCopies(wide, rows...)
		r.stop()
		r.intercept = nil
		r.holds(wide, rows...)

		// A column of the key can't stay in the pack.
		wide = altered(wide, append(series(249, "text", "id int"), "f249 short key")...)
		rows = []string{filled(1, 249, stuck) + "|a", filled(2, 249, stuck) + "|b"}
		r.Commit(define(wide))
		r.catchUpWithCopies(wide, rows...)
		r.holds(wide, rows...)
		if r.engine == onMariaDB {
			r.has("SELECT mine FROM wide", "7", "7")
		}
		r.tablesAre("wide")
	}, onMySQL, onMariaDB)
}

func TestPackWaitsForARollingUpgrade(t *testing.T) {
	conform(t, func(r *rig) {
		wide := table(1, "wide", series(210, "text", "id int key")...)
		full := filled(1, 210, stuck)
		r.Owner.OlderMayLead = true
		r.copy(wide, full)
		_ = r.faults(false, "public.wide", "every node")
		r.has(virtualColumns, "0")
		r.Owner.OlderMayLead = false
		r.catchUpWithCopies(wide, full)
		r.holds(wide, full)
	}, onMySQL, onMariaDB)
}

func TestStagingForAWideTableOfTheUsers(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("SET STATEMENT innodb_strict_mode = 0 FOR CREATE TABLE wide (" + strings.Join(series(400, "text", "id int UNIQUE"), ", ") +
			")")
		wide := table(1, "wide", series(400, "text", "id int key")...)
		r.exec("INSERT INTO wide (id) VALUES (1), (2)")
		r.options.Existing = applier.Replace
		r.copy(wide, filled(1, 400, "a"))
		r.Commit(insert(wide, filled(3, 400, "b")))
		r.holds(wide, filled(1, 400, "a"), filled(3, 400, "b"))
		r.has(virtualColumns, "0")
	}, onMariaDB)
}

func TestTableThatNoLayoutHoldsIsRefused(t *testing.T) {
	conform(t, func(r *rig) {
		wide := table(1, "wide", series(1016, "moment", "id int key")...)
		_, err := r.target().Check(r.Context(), "p", []*schema.Table{wide})
		r.mentions(fmt.Sprint(err), "public.wide", "InnoDB page", "exclude")
		r.copy(wide)
		_ = r.faults(false, "public.wide", "InnoDB page", "exclude")

		wide = altered(wide, series(980, "moment", "id int key")...)
		_, err = r.target().Check(r.Context(), "p", []*schema.Table{wide, table(2, "texts", series(400, "text", "id int key")...)})
		r.must(err)
		r.MarkStale(wide.ID)
		r.copy(wide, filled(1, 980, "2020-01-01 00:00:00.000001"))
		r.expect("SELECT count(f979) FROM wide", "1")
	}, onMySQL, onMariaDB)
}

func TestMoreIndexesThanMySQLAllows(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", series(65, "int", "id int key")...)
		for _, column := range items.Columns[1:] {
			items.Indexes = append(items.Indexes, schema.Index{Name: "by_" + column.Name, Columns: []schema.ColumnID{column.ID}})
		}
		warnings, err := r.target().Check(r.Context(), "p", []*schema.Table{items})
		r.must(err)
		r.mentions(fmt.Sprint(warnings), ": by_f63 of public.items, by_f64 of public.items;")
		r.copy(items)
		r.expect("SELECT count(*) FROM information_schema.statistics WHERE table_schema = database() AND table_name = 'items'", "64")
	}, onMariaDB)
}

func TestKeylessRowOfManyColumnsIsFound(t *testing.T) {
	conform(t, func(r *rig) {
		wide := table(1, "wide", series(1100, "int", "id int")...)
		r.copy(wide, filled(1, 1100, "1"), filled(2, 1100, "1"))
		r.Commit(remove(wide, filled(1, 1100, "1")))
		r.expect("SELECT id FROM wide", "2")
	}, onSQLite)
}
