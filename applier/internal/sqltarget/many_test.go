package sqltarget_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"rowrelay/schema"
	"rowrelay/testenv"
)

var manyTables = flag.Int("tables", 0, "time the creation of so many tables, on servers that sync")

func TestManyTables(t *testing.T) {
	if *manyTables == 0 {
		t.Skip("it is a measurement: pass -tables")
	}
	for _, engine := range append([]string{onSQLite}, servers...) {
		t.Run(engine, func(t *testing.T) {
			r := newRig(t, onSQLite)
			if engine != onSQLite {
				server, err := testenv.Launch(testenv.Engine(engine))
				r.must(err)
				t.Cleanup(server.Close)
				r = rigOn(t, server)
			}
			var records []schema.Record
			for n := range *manyTables {
				each := table(schema.TableID(n+1), fmt.Sprint("t", n), "id int key", "name short")
				records = append(records, beginCopy(each), read(each, "1|a"), endCopy(each))
			}
			r.Commit(records...)
			started := time.Now()
			r.expect(fmt.Sprint("SELECT * FROM t", *manyTables-1), "1|a")
			t.Logf("%d tables in %s", *manyTables, time.Since(started))
		})
	}
}
