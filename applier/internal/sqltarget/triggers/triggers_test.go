package triggers_test

import (
	"errors"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/schema"
)

var items = sqltest.Table(1, "items", "id int key")

var stamp = schema.TriggerList{Triggers: []schema.Trigger{{Name: "stamp"}}}

func withTrigger(t *testing.T) *sqltest.Target {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	x.Source.Mirrored = []*schema.Table{items}
	x.Exec("CREATE TABLE items (id int PRIMARY KEY)", "CREATE TRIGGER stamp AFTER INSERT ON items BEGIN SELECT 1; END")
	return x
}

func TestTriggerThatTheSourceHasTooIsRefused(t *testing.T) {
	x := withTrigger(t)
	x.Source.List = stamp
	sqltest.Fails(t, x.Triggers.CheckAll(), "would run again", "stamp on items", `DROP TRIGGER "stamp"`)
}

func TestRowsThatMayHaveMetASharedTriggerAreCopiedAgain(t *testing.T) {
	x := withTrigger(t)
	x.Copy(items, "1")
	x.Apply(sqltest.Insert(items, "2"))
	batch := []schema.Record{sqltest.Insert(items, "3")}
	sqltest.Must(t, x.Triggers.Follow(batch, x.Binder.Reopen))
	x.Source.List = stamp
	sqltest.NeedsCopy(t, x.Triggers.Follow(batch, x.Binder.Reopen), "through a trigger", items.ID)
}

func TestOnlyANewTriggerWaitsForTheSource(t *testing.T) {
	x := withTrigger(t)
	x.Copy(items, "1")
	x = x.Start(sqltest.Owner)
	x.Source.Err = errors.New("the source is down")
	sqltest.Must(t, x.Binder.Reopen(x.Table(items)))
	x.Exec("CREATE TRIGGER later AFTER INSERT ON items BEGIN SELECT 1; END")
	sqltest.Fails(t, x.Binder.Reopen(x.Table(items)), "the source is down")
}
