package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rowrelay/applier/internal/sqltarget"
	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

// triggerHash is what a [sqltarget.Watch] adds up.
const triggerHash = "CRC32(CONCAT(trigger_name, IFNULL(created, '')))"

// addTriggers takes rows of [mydb.TriggerColumns] and triggerHash.
func (c *conn) addTriggers(ctx context.Context, table schema.Name, rows [][]string, found *sqltarget.Found) error {
	found.Triggers = len(rows) > 0
	// MariaDB lists the names to a user who may write the table.
	if !found.Triggers && c.traits.Types.Engine != typemap.MariaDB {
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
	attached.Watch.Tables = []string{
		"event_object_schema = " + quoteString(table.Namespace) + " AND event_object_table = " + quoteString(table.Local),
	}
	for _, row := range rows {
		trigger := sqltarget.Trigger{Trigger: mydb.NewTrigger(row[0], row[1]), Table: table, Fires: sqltarget.ForOrigin}
		hash, _ := strconv.ParseInt(row[2], 10, 64) // CRC32 gives a number
		attached.Triggers = append(attached.Triggers, trigger)
		attached.Watch.Sum += hash
	}
	return nil
}

// Guard fails because a subquery has two rows. It is no DO, of whose errors MariaDB makes warnings.
func (c *conn) Guard(watch sqltarget.Watch) string {
	// MySQL takes long to plan each query of the view. MariaDB would open every table for a condition with OR.
	conditions := watch.Tables
	if c.traits.Types.Engine != typemap.MariaDB {
		conditions = []string{strings.Join(conditions, " OR ")}
	}
	hashes := make([]string, len(conditions))
	for i, condition := range conditions {
		hashes[i] = "SELECT " + triggerHash + " AS hash FROM information_schema.triggers WHERE " + condition
	}
	sum := "SELECT IFNULL(SUM(hash), 0) FROM (" + strings.Join(hashes, " UNION ALL ") + ") AS hashes"
	return fmt.Sprintf("SET @unchanged = (SELECT 1 UNION ALL SELECT 2 FROM DUAL WHERE (%s) <> %d)", sum, watch.Sum)
}

func (c *conn) SetFiring(trigger sqltarget.Trigger, _ sqltarget.Firing) string {
	return "DROP TRIGGER " + mydb.QuoteName(schema.Name{Namespace: trigger.Table.Namespace, Local: trigger.Name})
}

func (c *conn) FindTriggers(ctx context.Context, namespace string, names []string) ([]schema.Trigger, error) {
	return mydb.FindTriggers(ctx, c.session, namespace, names)
}

func (c *conn) GrantTriggers(namespace string) string {
	return c.grantOn(namespace, "TRIGGER")
}
