package sqltarget_test

import (
	"errors"
	"slices"
	"testing"

	"rowrelay/schema"
	"rowrelay/testenv"
)

func TestSecondCopiesInOneSnapshotShowOnlyWholeThroughCrashes(t *testing.T) {
	conform(t, func(r *rig) {
		first := table(1, "first", "id int key", "n int")
		second := table(2, "second", "id int key", "n int")
		r.copy(first, "1|1", "2|1")
		r.copy(second, "1|1", "2|1")
		r.catchUpAndStop()
		var records []schema.Record
		for _, one := range []*schema.Table{first, second} {
			r.MarkStale(one.ID)
			records = append(records, beginCopy(one), read(one, "2|2"), read(one, "3|2"), endCopy(one))
		}
		r.Commit(records...)
		r.crashEverywhere()
		for crashed := true; crashed; {
			err := r.start().Await(r.T)
			r.stop()
			crashed = errors.Is(err, errCrash)
			if !crashed {
				r.must(err)
			}
			for _, name := range []string{"first", "second"} {
				rows, err := testenv.QueryRows(r.db, "SELECT * FROM "+name+" ORDER BY id")
				r.must(err)
				if !slices.Equal(rows, []string{"2|2", "3|2"}) && (!crashed || !slices.Equal(rows, []string{"1|1", "2|1"})) {
					r.Fatalf("table %s has %v", name, rows)
				}
			}
		}
	})
}

func TestUsersNewConstraintCausesNoCopy(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key", "n int")
		r.copy(items, "1|1")
		r.catchUpAndStop()
		r.exec("ALTER TABLE items ADD CONSTRAINT small CHECK (n < 5)")
		r.stands("at 4, missing [], staged []")
		r.Commit(insert(items, "2|7"))
		_ = r.faults(false, "items", "id=2")
	}, servers...)
}
