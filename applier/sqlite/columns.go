package sqlite

import (
	"context"
	"fmt"
	"regexp"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/schema"
)

// lenientClause is in a table whose constraints change or skip rows where they would refuse one.
var lenientClause = regexp.MustCompile(`(?i)\bON\s+CONFLICT\s+(REPLACE|IGNORE)\b`)

// addDeclared adds what only a table's own text shows. It is given the rows of name, type, hidden, pk and notnull.
func (c *conn) addDeclared(ctx context.Context, table schema.Name, columns [][]string, found *catalog.Table) error {
	name := c.Literal(table.Local)
	// A primary key has an index unless it is the rowid, which takes the next number for NULL.
	rows, err := c.Query(ctx, "SELECT sql, NOT EXISTS (SELECT 1 FROM temp.pragma_index_list("+name+") WHERE origin = 'pk') "+
		"FROM sqlite_schema WHERE type = 'table' AND name = "+name+" COLLATE NOCASE")
	if len(rows) == 0 {
		return err
	}
	create := rows[0][0]
	keyIsRowID := rows[0][1] == "1"
	found.ColumnSum = catalog.ColumnSum{Table: create}
	found.Lenient = lenientClause.MatchString(create)
	for i, row := range columns {
		found.Columns[i].FillsNull = keyIsRowID && row[3] != "0" || found.Lenient && row[4] != "0"
	}
	return nil
}

// GuardColumns knows a table by the whole of its CREATE TABLE, so it needs no sum.
func (c *conn) GuardColumns(tables []catalog.ColumnSum) string {
	texts := make([]string, len(tables))
	for i, table := range tables {
		texts[i] = c.Literal(table.Table)
	}
	count := "SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND sql IN (" + sqltext.List(texts) + ")"
	return guard(count, int64(len(texts)))
}

// guard returns a statement that fails unless a query gives a number. It fails because the least integer has no absolute value.
func guard(query string, wanted int64) string {
	return fmt.Sprintf("SELECT abs(-9223372036854775807 - ((%s) <> %d))", query, wanted)
}
