package mysql

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

// triggerHash is what a [catalog.TriggerSum] adds up.
const triggerHash = "CRC32(CONCAT(trigger_name, IFNULL(created, '')))"

// isTriggerOn is the condition that a row of information_schema.triggers is about a table.
func isTriggerOn(table schema.Name) string {
	return "event_object_schema = " + quoteString(table.Namespace) + " AND event_object_table = " + quoteString(table.Local)
}

// addTriggers takes rows of [mydb.TriggerColumns] and triggerHash.
func (c *conn) addTriggers(ctx context.Context, table schema.Name, rows [][]string, found *catalog.Table) error {
	found.Triggers = len(rows) > 0
	// MariaDB lists the names to a user who may write the table.
	if !found.Triggers && !c.types.MariaDB {
		if c.grants == nil {
			lines, err := c.Query(ctx, "SHOW GRANTS")
			if err != nil {
				return err
			}
			c.grants = slices.Concat(lines...)
		}
		found.HiddenTriggers = !mydb.SeesTriggers(c.grants, table)
	}
	if found.HiddenTriggers {
		return nil
	}
	attached := &found.Attached
	attached.Sum.Tables = []string{isTriggerOn(table)}
	for _, row := range rows {
		trigger := catalog.Trigger{Trigger: mydb.NewTrigger(row[0], row[1]), Table: table, Fires: catalog.ForOrigin}
		hash, _ := strconv.ParseInt(row[2], 10, 64) // CRC32 gives a number
		attached.Triggers = append(attached.Triggers, trigger)
		attached.Sum.Sum += hash
	}
	return nil
}

func (c *conn) GuardTriggers(triggers catalog.TriggerSum) string {
	// MySQL takes long to plan each query of the view. MariaDB would open every table for a condition with OR.
	conditions := triggers.Tables
	if !c.types.MariaDB {
		conditions = []string{strings.Join(conditions, " OR ")}
	}
	hashes := make([]string, len(conditions))
	for i, condition := range conditions {
		hashes[i] = "SELECT " + triggerHash + " AS hash FROM information_schema.triggers WHERE " + condition
	}
	return guardSum(hashes, triggers.Sum)
}

func (c *conn) SetFiring(trigger catalog.Trigger, _ catalog.Firing) string {
	return "DROP TRIGGER " + mydb.QuoteName(schema.Name{Namespace: trigger.Table.Namespace, Local: trigger.Name})
}

func (c *conn) FindTriggers(ctx context.Context, namespace string, names []string) ([]schema.Trigger, error) {
	return mydb.FindTriggers(ctx, c.session, namespace, names)
}

func (c *conn) GrantTriggers(namespace string) string {
	return c.grantOn(namespace, "TRIGGER")
}
