package fkaction_test

import (
	"errors"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/applier/internal/sqltarget/txn"
	"rowrelay/schema"
)

// withTeams has members whose team is changed by a cascade, and desks that refer to them.
func withTeams(t *testing.T) (x *sqltest.Target, members, desks *schema.Table) {
	members = sqltest.MySQLTable(1, "members", "id int key", "team int", "name text")
	desks = sqltest.MySQLTable(2, "desks", "id int key", "member int")
	desks.ForeignKeys = []schema.ForeignKey{{
		Columns: []schema.ColumnID{desks.Columns[1].ID}, Parent: members.ID, ParentColumns: []schema.ColumnID{members.Columns[0].ID},
		OnDelete: schema.SetNullAction,
	}}
	x = sqltest.Open(t, applier.DatabaseOptions{})
	x.Copy(members, "1|7|ann", "2|8|bob")
	x.Copy(desks, "10|1", "20|2")
	x.FKActions.Start()
	return x, members, desks
}

func cascade(x *sqltest.Target, table *schema.Table, before, after string) error {
	return x.FKActions.Apply(x.Table(table), x.Next(sqltest.Record(schema.Cascade, table, before, after)))
}

func TestActionIsPassedOnToChildren(t *testing.T) {
	x, members, _ := withTeams(t)
	sqltest.Must(t, cascade(x, members, "?|7|?", ""))
	sqltest.Must(t, cascade(x, members, "?|8|?", "?|9|?"))
	x.Commit()
	x.Has("SELECT id, team FROM members", "2|9")
	x.Has("SELECT * FROM desks", "10|NULL", "20|2")
}

func TestTextThatTheTargetComparesOtherwiseAsksForACopy(t *testing.T) {
	x, members, desks := withTeams(t)
	sqltest.NeedsCopy(t, cascade(x, members, "?|?|Ann", ""), "exactly", desks.ID, members.ID)
}

func TestStaleTableIsLeftOut(t *testing.T) {
	x, members, desks := withTeams(t)
	x.Feed.LeftOut = []schema.TableID{members.ID}
	sqltest.NeedsCopy(t, x.FKActions.Skip(members.ID), "isn't up to date", desks.ID)

	x.Feed.LeftOut = []schema.TableID{desks.ID}
	if err := x.FKActions.Skip(desks.ID); !errors.Is(err, txn.ErrReplay) {
		t.Errorf("a table that has just gone stale gives %v", err)
	}
	x.FKActions.Start()
	sqltest.Must(t, x.FKActions.Skip(desks.ID))
}
