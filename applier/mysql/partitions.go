package mysql

import (
	"context"
	"slices"
	"strings"

	"rowrelay/schema"
)

// partitionCondition returns the condition under which a table has a partition for a row. It is empty if every row has one.
func (c *conn) partitionCondition(ctx context.Context, table schema.Name) (string, error) {
	rows, err := c.Query(ctx, "SELECT partition_method, partition_expression, partition_description FROM information_schema.partitions "+
		"WHERE "+isTable(table)+" AND partition_description IS NOT NULL ORDER BY partition_ordinal_position")
	if len(rows) == 0 {
		return "", err
	}
	last := rows[len(rows)-1]
	method := last[0]
	key := "(" + last[1] + ")"
	// NULL is below any bound, and a comparison that gives NULL refuses no row.
	if strings.HasPrefix(method, "RANGE") {
		if strings.Contains(last[2], "MAXVALUE") {
			return "", nil
		}
		return key + " < (" + last[2] + ")", nil
	}
	var lists []string
	for _, row := range rows {
		lists = append(lists, row[2])
	}
	if !strings.HasPrefix(method, "LIST") || slices.Contains(lists, "DEFAULT") {
		return "", nil
	}
	values := strings.Join(lists, ",")
	listed := "(" + key + " IN (" + values + ")) IS TRUE"
	if strings.Contains(values, "NULL") { // which IN finds equal to nothing
		listed += " OR CONCAT" + key + " IS NULL"
	}
	return listed, nil
}
