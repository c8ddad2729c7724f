package mysql

import (
	"context"
	"fmt"
	"strings"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/sqltext"
)

const (
	// fillsNull is [catalog.Column]'s. For NULL such a column may get the next number, or the time.
	fillsNull = "(extra LIKE '%auto_increment%' OR data_type = 'timestamp' AND is_nullable = 'NO')"
	// columnHash is what a [catalog.ColumnSum] adds up.
	columnHash = "CRC32(CONCAT_WS(' ', HEX(column_name), HEX(column_type), HEX(collation_name), " + fillsNull + "))"
)

// GuardColumns asks once for each database, since the servers take long to plan a query of the view.
func (c *conn) GuardColumns(tables []catalog.ColumnSum) string {
	names := map[string][]string{}
	var wanted int64
	for _, table := range tables {
		names[table.Namespace] = append(names[table.Namespace], quoteString(table.Table))
		wanted += table.Sum
	}
	var hashes []string
	for namespace, locals := range names {
		// The first list spares the server the other tables, and the second tells names apart by case.
		among := " IN (" + sqltext.List(locals) + ")"
		hashes = append(hashes, "SELECT "+columnHash+" AS hash FROM information_schema.columns WHERE table_schema = "+
			quoteString(namespace)+" AND table_name"+among+" AND CAST(table_name AS BINARY)"+among)
	}
	return guardSum(hashes, wanted)
}

// guardSum returns a statement that fails unless the hashes that some queries give add up to a sum. It fails because
// a subquery has two rows. It is no DO, of whose errors MariaDB makes warnings.
func guardSum(hashes []string, wanted int64) string {
	sum := "SELECT IFNULL(SUM(hash), 0) FROM (" + strings.Join(hashes, " UNION ALL ") + ") AS hashes"
	return fmt.Sprintf("SET @unchanged = (SELECT 1 UNION ALL SELECT 2 FROM DUAL WHERE (%s) <> %d)", sum, wanted)
}

// seeLatestCatalog lets guards see what was altered since their transaction's first read. MySQL's catalog
// is in the transaction's snapshot. A server that logs statements allows no writes at this level, though.
func (c *conn) seeLatestCatalog(ctx context.Context, isMariaDB bool) error {
	if isMariaDB {
		return nil
	}
	_, err := c.session.ExecContext(ctx, "SET SESSION transaction_isolation = "+
		"IF(@@log_bin AND @@binlog_format = 'STATEMENT', @@transaction_isolation, 'READ-COMMITTED')")
	return err
}
