package postgres

import (
	"fmt"
	"strings"

	"rowrelay/applier/internal/sqltarget/catalog"
)

// columnSumOf is the Sum of a [catalog.ColumnSum], for all of an array of oids.
func columnSumOf(oids string) string {
	return `(SELECT coalesce(sum(hashtext(concat(attname, ' ', atttypid, ' ', atttypmod))), 0)
		FROM unnest(` + oids + `) AS typed(id) JOIN pg_catalog.pg_attribute ON attrelid = id AND attnum > 0 AND NOT attisdropped)`
}

// GuardColumns fails because a subquery has two rows.
func (c *conn) GuardColumns(tables []catalog.ColumnSum) string {
	oids := make([]string, len(tables))
	var wanted int64
	for i, table := range tables {
		oids[i] = table.Table
		wanted += table.Sum
	}
	sum := columnSumOf("'{" + strings.Join(oids, ",") + "}'::oid[]")
	return fmt.Sprintf("SELECT (SELECT 1 UNION ALL SELECT 2 WHERE %s <> %d) AS columns_are_unchanged", sum, wanted)
}
