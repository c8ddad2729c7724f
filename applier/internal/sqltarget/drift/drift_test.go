package drift_test

import (
	"slices"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/schema"
)

var items = sqltest.Table(1, "items", "id int key", "n int")

func TestLossesAreToldFromAdditions(t *testing.T) {
	for change, loss := range map[string]string{
		"ALTER TABLE items ADD mine int":                                   "",
		"ALTER TABLE items DROP COLUMN n":                                  failure.ColumnGone,
		"DROP TABLE items":                                                 failure.TableGone,
		"DROP TABLE items; CREATE TABLE items (id int PRIMARY KEY, n int)": "replaced",
	} {
		x := sqltest.Open(t, applier.DatabaseOptions{})
		x.Copy(items, "1|1")
		x.Exec(change)
		standing, err := x.Connect(sqltest.Owner).Drift.Standing()
		sqltest.Must(t, err)
		if isMissing := len(standing.Missing) > 0; isMissing != (loss != "") {
			t.Errorf("after %s the standing is %+v", change, standing)
		}
		_, err = x.Drift.Check(x.Feed.LeavesOut)
		if loss != "" {
			sqltest.NeedsCopy(t, err, loss, items.ID)
			x.Feed.LeftOut = []schema.TableID{items.ID}
			_, err = x.Drift.Check(x.Feed.LeavesOut)
		}
		sqltest.Must(t, err)
	}
}

func TestCopyInStagingIsNamedInTheStanding(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	x.Copy(items, "1|1")
	x.Load(items, "1|2")
	standing, err := x.Connect(sqltest.Owner).Drift.Standing()
	if err != nil || !slices.Equal(standing.Staged, []schema.TableID{items.ID}) {
		t.Errorf("got %+v, %v", standing, err)
	}
}
