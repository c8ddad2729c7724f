package sqltarget_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/schema"
)

// retype gives a column of the target another type, as its user would.
func (r *rig) retype(table, column, columnType string) {
	r.Helper()
	if r.isMySQL() {
		r.exec("ALTER TABLE " + table + " MODIFY " + column + " " + columnType)
	} else {
		r.exec("ALTER TABLE " + table + " ALTER " + column + " TYPE " + columnType)
	}
}

// beforeWrite has the target's next session call act once, before the first write that is wanted.
func (r *rig) beforeWrite(wanted func(w *rowbatch.Write) bool, act func()) {
	r.stop()
	once := sync.OnceFunc(act)
	r.intercept = func(w *rowbatch.Write, send func() error) error {
		if wanted(w) {
			once()
		}
		return send()
	}
}

// narrowings are a source's type, a value that any type holds, one that the narrow type doesn't, and that type.
func (r *rig) narrowings() [][4]string {
	if r.isMySQL() {
		return [][4]string{
			{"numeric", "1.500", "1.234", "decimal(10,2)"}, {"double", "0.5", "0.123456789", "float"},
			{"moment", "2020-01-01 00:00:00", "2020-01-01 00:00:00.6", "datetime(0)"}, {"text", "a", "語", "text CHARACTER SET latin1"},
		}
	}
	return [][4]string{
		{"numeric", "1.500", "1.234", "numeric(10,2)"}, {"double", "0.5", "0.123456789", "real"},
		{"moment", "2020-01-01 00:00:00", "2020-01-01 00:00:00.6", "timestamp(0)"},
	}
}

func TestNarrowedColumnOfRowrelaysHoldsTheTarget(t *testing.T) {
	conform(t, func(first *rig) {
		for i, n := range first.narrowings() {
			r := first.forCase(i)
			r.options.Strict = true
			items := table(1, "items", "id int key", "v "+n[0])
			r.copy(items, "1|"+n[1])
			r.catchUp()
			r.Commit(insert(items, "2|"+n[1]))
			r.catchUp()
			r.retype("items", "v", n[3])
			r.Commit(insert(items, "3|"+n[2]))
			if r.isMySQL() { // which has rebuilt the table
				r.needsCopy(items)
				r.copy(items, "1|"+n[1], "2|"+n[1], "3|"+n[2])
			}
			_ = r.faults(false, "items", "id=3", "column v", allowCure)
			r.has("SELECT id FROM items", "1", "2")
		}
	}, servers...)
}

func TestNarrowedColumnOfTheUsersHoldsTheTarget(t *testing.T) {
	conform(t, func(r *rig) {
		r.options.Strict = true
		r.exec("CREATE TABLE prices (id int PRIMARY KEY, price numeric(10,3))")
		prices := table(1, "prices", "id int key", "price numeric")
		r.copy(prices, "1|1.500")
		r.catchUp()
		r.Commit(insert(prices, "2|2.500"))
		r.catchUp()
		r.retype("prices", "price", "numeric(10,2)")
		r.Commit(insert(prices, "3|1.234"))
		if r.isMySQL() {
			r.needsCopy(prices)
		} else {
			_ = r.faults(false, "prices", "id=3", "column price", "numeric(11,3)")
		}
		r.has("SELECT * FROM prices", "1|1.50", "2|2.50")

		r.retype("prices", "price", "numeric(10,3)")
		if r.isMySQL() {
			r.copy(prices, "1|1.500", "2|2.500", "3|1.234")
		}
		r.expect("SELECT * FROM prices", "1|1.500", "2|2.500", "3|1.234")
	}, servers...)
}

// The first rows' guard has read the catalog by then, which in MySQL would fix the transaction's view of it.
func TestColumnIsNarrowedWithinATransaction(t *testing.T) {
	conform(t, func(r *rig) {
		r.options.Strict = true
		pads := table(1, "pads", "id int key", "pad text")
		prices := table(2, "prices", "id int key", "price numeric")
		r.copy(pads)
		r.copy(prices)
		r.catchUp()
		isLast := func(w *rowbatch.Write) bool {
			return w.Layout != nil && w.Layout.Name.Local == "prices" && w.Len() == 2
		}
		r.beforeWrite(isLast, func() { r.retype("prices", "price", "numeric(10,2)") })
		r.Commit(insert(prices, "1|1.500"))
		r.catchUp()
		large := many(0, 3000, pads, insert, "%d|"+strings.Repeat("x", 2000))
		r.Commit(append(large, insert(prices, "2|1.234"), insert(prices, "3|1.234"))...)
		_ = r.failure()
		r.has("SELECT id FROM prices", "1")
	}, servers...)
}

func TestColumnIsNarrowedDuringAStagedCopy(t *testing.T) {
	conform(t, func(r *rig) {
		r.options.Strict = true
		prices := table(1, "prices", "id int key", "price numeric")
		r.copy(prices, "1|1.500")
		r.catchUp()
		isMerge := func(w *rowbatch.Write) bool {
			return strings.Contains(w.SQL, "DELETE FROM") && strings.Contains(w.SQL, " AS s ")
		}
		r.beforeWrite(isMerge, func() { r.retype("prices", "price", "numeric(10,2)") })
		r.copy(prices, "1|1.500", "2|1.234")
		r.needsCopy(prices)
		r.copy(prices, "1|1.500", "2|1.234")
		_ = r.faults(false, "prices", "id=2", "column price")
		r.has("SELECT * FROM prices", "1|1.50")

		r.options.Strict = false
		r.expect("SELECT * FROM prices", "1|1.50", "2|1.23")
		r.mentions(r.Warnings(), "column price", "(count: 1)")
	}, onPostgres)
}

func TestSQLiteTableIsMadeAgainWithAnotherType(t *testing.T) {
	conform(t, func(r *rig) {
		r.options.Strict = true
		r.exec("CREATE TABLE codes (id int PRIMARY KEY, code text)")
		codes := table(1, "codes", "id int key", "code text")
		r.copy(codes)
		r.catchUp()
		r.Commit(insert(codes, "1|7"))
		r.catchUp()
		r.exec("CREATE TABLE new (id int PRIMARY KEY, code integer); INSERT INTO new SELECT * FROM codes; " +
			"DROP TABLE codes; ALTER TABLE new RENAME TO codes")
		r.Commit(insert(codes, "2|007"))
		_ = r.faults(false, "codes", "id=2", "column code")
	}, onSQLite)
}

// filling returns tables whose column v takes another value for NULL, each with a source's type and a value of it.
func (r *rig) filling() [][3]string {
	if r.isMySQL() {
		return [][3]string{
			{"id int PRIMARY KEY, v int AUTO_INCREMENT, KEY (v)", "int", "0"},
			{"id int PRIMARY KEY, v timestamp NOT NULL", "moment", "2020-01-01 00:00:00"},
		}
	}
	return [][3]string{
		{"id int UNIQUE, v INTEGER PRIMARY KEY", "int", "0"},
		{"id int PRIMARY KEY, v int NOT NULL ON CONFLICT REPLACE DEFAULT 7", "int", "0"},
		{"id int PRIMARY KEY, v int NOT NULL ON CONFLICT IGNORE", "int", "0"},
	}
}

func TestNullIsNeverFilledIn(t *testing.T) {
	conform(t, func(first *rig) {
		for i, f := range first.filling() {
			r := first.forCase(i)
			r.exec("CREATE TABLE items (" + f[0] + ")")
			items := table(1, "items", "id int key", "v "+f[1])
			r.copy(items, "1|"+f[2])
			r.expect("SELECT id, concat(v) FROM items", "1|"+f[2])
			for _, change := range []schema.Record{
				insert(items, "2|-"), update(items, "", "1|-"), record(schema.Cascade, items, "1|?", "?|-"),
			} {
				r.Commit(change)
				_ = r.faults(false, "items", "column v", "allows NULL")
				r.MarkStale(items.ID)
				r.copy(items, "1|"+f[2])
				r.catchUp()
			}
			r.copy(items, "1|"+f[2], "2|-")
			_ = r.faults(false, "items", "id=2", "column v", "allows NULL")
			r.has("SELECT id, concat(v) FROM items", "1|"+f[2])
		}
	}, onMySQL, onMariaDB, onSQLite)
}

func TestColumnThatAllowsNullIsTheCure(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE items (id int PRIMARY KEY, v timestamp NOT NULL)")
		items := table(1, "items", "id int key", "v moment")
		r.copy(items, "1|-")
		_ = r.faults(false, "id=1", "allows NULL")
		r.retype("items", "v", "timestamp NULL")
		r.MarkStale(items.ID)
		r.copy(items, "1|-")
		r.expect("SELECT * FROM items", "1|NULL")
	}, onMySQL, onMariaDB)
}

func TestSQLiteReplacesNoOtherRow(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE items (id int PRIMARY KEY, v int UNIQUE ON CONFLICT REPLACE)")
		items := table(1, "items", "id int key", "v int")
		r.copy(items, "1|1", "2|2")
		r.Commit(update(items, "", "2|1"))
		_ = r.faults(false, "items", "id=2")
		r.has("SELECT * FROM items", "1|1", "2|2")
	}, onSQLite)
}

func TestSQLiteRetypeChangesTheStorageClass(t *testing.T) {
	conform(t, func(first *rig) {
		for i, shape := range [][2]string{{"id int key", ""}, {"id int", ""}, {"id int", " key"}} {
			r := first.forCase(i)
			items := mysqlTable(1, "items", shape[0], "c int"+shape[1])
			r.copy(items, "1|1")
			for _, next := range [][2]string{
				{"double", "real|0.5"}, {"unsigned", "integer|0"}, {"double", "real|0.5"}, {"int", "integer|0"},
			} {
				items = altered(items, shape[0], "c "+next[0]+shape[1])
				r.copy(items, "1|1")
				r.expect("SELECT typeof(c), c / 2 FROM items", next[1])
			}
		}
	}, onSQLite)
}

func TestMariaDBFloatKeepsNegativeZero(t *testing.T) {
	conform(t, func(r *rig) {
		r.options.Strict = true
		keyed := mysqlTable(1, "keyed", "k float key", "v float")
		keyless := mysqlTable(2, "keyless", "v float", "n int")
		const signs = "SELECT k = 0, atan2(k, -1) < 0, v = 0, atan2(v, -1) < 0 FROM keyed"
		r.copy(keyed, "-0|0")
		r.copy(keyless, "0|1", "-0|1", "-0|2")
		r.Commit(update(keyed, "", "-0|-0"), remove(keyless, "-0|1"))
		r.expect(signs, "1|1|1|1")
		r.has("SELECT atan2(v, -1) < 0, n FROM keyless", "0|1", "1|2")
		r.copy(keyed, "-0|0")
		r.expect(signs, "1|1|1|0")
		r.copy(keyed, "-0|-0")
		r.expect(signs, "1|1|1|1")
		r.copy(keyless, "-0|3")
		r.expect("SELECT atan2(v, -1) < 0, n FROM keyless", "1|3")
		r.Commit(remove(keyed, "-0|?"), insert(keyed, "1|1"))
		r.expect(signs, "0|0|0|0")
		r.copy(keyed, "-0|-0")
		r.expect(signs, "1|1|1|1")
	}, onMariaDB)
}

// A guard that failed wrongly would cost a replay of each transaction, and then be lifted.
func TestGuardsPassWhileNothingIsAltered(t *testing.T) {
	conform(t, func(r *rig) {
		var guards atomic.Int32
		r.intercept = func(w *rowbatch.Write, send func() error) error {
			err := send()
			if w.IsGuard {
				guards.Add(1)
				if err != nil && !errors.Is(err, context.Canceled) {
					r.Errorf("%v in: %s", err, w.SQL)
				}
			}
			return err
		}
		var tables []*schema.Table
		for i, name := range []string{"items", "Items", "it's 語"} {
			tables = append(tables, table(schema.TableID(i+1), name, "id int key", "é numeric"))
			r.copy(tables[i], "1|1.000")
		}
		r.catchUp()
		r.Commit(insert(tables[0], "2|1.000"), insert(tables[2], "2|1.000"))
		r.catchUp()
		wider := altered(tables[1], "id bigint key", "é numeric", "n int")
		r.Commit(insert(tables[1], "2|1.000"), define(wider), insert(wider, "3|1.000|1"))
		r.copy(tables[0], "4|1.000")
		r.expect("SELECT id FROM items", "4")
		if guards.Load() == 0 {
			r.Fatal("no guard ran")
		}
	})
}
