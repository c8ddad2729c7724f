package sqlite

import (
	"context"
	"strconv"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/schema"
)

const (
	// triggerHash is what a [catalog.TriggerSum] adds up.
	triggerHash = "rowid * 65537 + length(sql)"
	triggersOn  = " FROM sqlite_schema WHERE type = 'trigger' AND tbl_name COLLATE NOCASE IN "
)

func (c *conn) attachedTo(ctx context.Context, table schema.Name) (catalog.Attached, error) {
	name := c.Literal(table.Local)
	attached := catalog.Attached{Sum: catalog.TriggerSum{Tables: []string{name}}}
	rows, err := c.Query(ctx, "SELECT name, "+triggerHash+triggersOn+"("+name+") ORDER BY 1")
	for _, row := range rows {
		trigger := catalog.Trigger{Trigger: schema.Trigger{Name: row[0]}, Table: table, Fires: catalog.ForOrigin}
		hash, _ := strconv.ParseInt(row[1], 10, 64) // it is made of integers
		attached.Triggers = append(attached.Triggers, trigger)
		attached.Sum.Sum += hash
	}
	return attached, err
}

func (c *conn) GuardTriggers(triggers catalog.TriggerSum) string {
	sum := "SELECT coalesce(sum(" + triggerHash + "), 0)" + triggersOn + "(" + sqltext.List(triggers.Tables) + ")"
	return guard(sum, triggers.Sum)
}

func (c *conn) SetFiring(trigger catalog.Trigger, _ catalog.Firing) string {
	return "DROP TRIGGER " + quote(trigger.Name)
}
