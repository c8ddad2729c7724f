package sqltarget_test

import (
	"fmt"
	"strings"
	"testing"

	"rowrelay/schema"
)

const allowCure = `"strict: false"`

// datedTable has a column "day", and odd is a value for it that has no equal in the rig's server.
func (r *rig) datedTable(columns ...string) (days *schema.Table, odd string) {
	if r.engine == onPostgres {
		return mysqlTable(1, "days", columns...), "2021-02-31"
	}
	return table(1, "days", columns...), "infinity"
}

func TestZeroDateNeedsNoConsent(t *testing.T) {
	conform(t, func(r *rig) {
		r.options.Strict = true
		r.copy(mysqlTable(1, "days", "first date key", "last date"), "0000-00-00|0000-00-00")
		r.expect("SELECT first::text, last::text FROM days", "-infinity|-infinity")
		if r.Warnings() != "" {
			r.Fatalf("got the warning %s", r.Warnings())
		}
	}, onPostgres)
}

func TestWiderColumnCuresAStagedCopy(t *testing.T) {
	conform(t, func(r *rig) {
		r.options.Strict = true
		r.options.Existing = "replace"
		r.exec("CREATE TABLE prices (id int PRIMARY KEY, price numeric(10,2))", "INSERT INTO prices VALUES (9, 99999999.99)")
		prices := table(1, "prices", "id int key", "price numeric")
		r.Commit(beginCopy(prices), read(prices, "1|1.500"))
		r.catchUp()
		r.Commit(read(prices, "2|0.004"), endCopy(prices))
		_ = r.faults(false, "prices", "id=2", "column price", "(11,3)", allowCure)

		if r.isMySQL() {
			r.exec("ALTER TABLE prices MODIFY price decimal(11,3)")
		} else {
			r.exec("ALTER TABLE prices ALTER price TYPE numeric(11,3)")
		}
		r.needsCopy(prices)
		r.copy(prices, "1|1.500", "2|0.004")
		r.expect("SELECT * FROM prices", "1|1.500", "2|0.004")
	}, servers...)
}

func TestStagingHasTheUsersCharacterSets(t *testing.T) {
	conform(t, func(r *rig) {
		r.options.Strict = true
		r.exec("ALTER DATABASE CHARACTER SET latin1",
			"CREATE TABLE words (word varchar(20) CHARACTER SET cp1250 PRIMARY KEY, sign varchar(20) CHARACTER SET utf8mb4)")
		words := table(1, "words", "word short key", "sign short")
		r.Commit(beginCopy(words))
		r.Commit(many(0, 1500, words, read, "é%d|é")...)
		r.Commit(read(words, "ř|東京"), endCopy(words))
		r.expect("SELECT left(word, 1), sign, count(*) FROM words GROUP BY 1, 2", "é|é|1500", "ř|東京|1")
	}, onMySQL, onMariaDB)
}

func TestDefaultWithNoEqual(t *testing.T) {
	conform(t, func(r *rig) {
		days, odd := r.datedTable("id int key")
		r.options.Strict = true
		r.copy(days)
		days = altered(days, "id int key", "first date fill="+odd)
		r.Commit(define(days), insert(days, "1|-"), insert(days, "2|-"))
		r.expect("SELECT count(*) FROM days", "2") // no row got it

		r.stop()
		r.options.Strict = false
		days = altered(days, "id int key", "first date", "second date fill="+odd)
		r.Commit(define(days))
		r.expect("SELECT count(second) FROM days", "2")
		r.mentions(r.Warnings(), "column second", "(count: 2)")

		r.stop()
		r.options.Strict = true
		days = altered(days, "id int key", "third date fill="+odd)
		r.Commit(define(days))
		r.needsCopy(days)
		r.copy(days, "1|2020-01-01", "2|"+odd)
		_ = r.faults(false, "days", "id=2", "column third", allowCure)

		r.MarkStale(days.ID)
		r.copy(days, "1|2020-01-01", "2|-")
		r.expect("SELECT id, concat(third) FROM days WHERE third IS NOT NULL", "1|2020-01-01")
	}, servers...)
}

func TestCascadeWithNoEqual(t *testing.T) {
	conform(t, func(r *rig) {
		r.options.Strict = true
		days := mysqlTable(1, "days", "id int key", "day date")
		move := func(from, to string) schema.Record { return record(schema.Cascade, days, "?|"+from, "?|"+to) }
		r.copy(days, "1|2020-01-01", "2|2020-01-01", "3|0000-00-00")
		r.Commit(move("1999-01-01", "2021-02-31"))
		r.catchUp()
		r.Commit(move("2020-01-01", "2021-02-31"))
		err := r.faults(false, "days", "cascade", "column day", allowCure)
		if strings.Contains(err.Error(), "wider") {
			r.Fatalf("no wider type would help: %v", err)
		}

		r.options.Strict = false
		r.expect("SELECT count(*) FROM days WHERE day = '-infinity'", "3")
		r.mentions(r.Warnings(), "column day", "(count: 2)")

		// The substitute would find the zero date's row too.
		r.Commit(record(schema.Cascade, days, "?|2021-02-31", ""))
		r.needsCopy(days)
	}, onPostgres)
}

func TestPartsOfTheUsersTypesAreChecked(t *testing.T) {
	conform(t, func(r *rig) {
		r.options.Strict = true
		r.exec("CREATE DOMAIN price AS numeric(4,1)", `CREATE TABLE "it's" (id int PRIMARY KEY, prices price[])`)
		lists := table(1, "it's", "id int key", "prices text")
		r.copy(lists, "1|{1.5}")
		for id, prices := range []string{"{2.5}", "{2.55}"} {
			r.Commit(insert(lists, fmt.Sprintf("%d|%s", id+2, prices)))
		}
		_ = r.faults(false, "id=3", "column prices")
	}, onPostgres)
}

func TestMergeFindsKeysInTheUsersCharacterSet(t *testing.T) {
	conform(t, func(r *rig) {
		r.options.Existing = "replace"
		r.exec("CREATE TABLE words (word varchar(20) CHARACTER SET cp1250 PRIMARY KEY, mine int)", "INSERT INTO words VALUES ('ř', 1)")
		r.copy(table(1, "words", "word short key"), "ř")
		r.expect("SELECT * FROM words", "ř|1")
	}, onMySQL, onMariaDB)
}
