package sqlite

import (
	"context"
	"strings"

	"rowrelay/applier/internal/sqltarget"
	"rowrelay/schema"
)

// CheckRight passes all, since whoever has opened the file may write it.
func (c *conn) CheckRight(context.Context, sqltarget.Right, schema.Name) error { return nil }

// TryCreate only compiles the statement, which finds all that running it would, and takes no write lock.
func (c *conn) TryCreate(ctx context.Context, l *sqltarget.Layout) error {
	_, err := c.Query(ctx, "EXPLAIN "+l.Create(l.SQL))
	return err
}

func (c *conn) Rules(ctx context.Context, table schema.Name) (*sqltarget.Rules, error) {
	name := c.Literal(table.Local)
	// A primary key with no index is the rowid, which fills itself.
	rows, err := c.Query(ctx, `SELECT name, "notnull", upper(coalesce(dflt_value, 'NULL')) <> 'NULL' `+
		"OR pk > 0 AND NOT EXISTS (SELECT 1 FROM temp.pragma_index_list("+name+") WHERE origin = 'pk') FROM temp.pragma_table_xinfo("+name+")")
	rules := &sqltarget.Rules{Columns: map[string]sqltarget.ColumnRule{}}
	for _, row := range rows {
		rules.Columns[row[0]] = sqltarget.ColumnRule{NotNull: row[1] == "1", Filled: row[2] == "1"}
	}
	return rules, err
}

// StandIn is a temporary table, which lies in a file of its own. That of a table which exists has the table's
// name, and so hides it from the statements that make its indexes.
func (c *conn) StandIn(
	ctx context.Context, l *sqltarget.Layout, found *sqltarget.Found, _ *sqltarget.Rules, name schema.Name,
) (*sqltarget.StandIn, error) {
	if found == nil {
		temporary := "temp." + quote(name.Local)
		return &sqltarget.StandIn{SQL: temporary, Create: []string{l.Create(temporary)}}, nil
	}
	// SQLite keeps the start of each statement in one spelling.
	rows, err := c.Query(ctx, "SELECT sql FROM main.sqlite_schema WHERE tbl_name = "+c.Literal(l.Name.Local)+" COLLATE NOCASE "+
		"AND (type = 'table' OR sql LIKE 'CREATE UNIQUE INDEX%') ORDER BY type = 'index'")
	if len(rows) == 0 {
		return nil, err
	}
	standIn := &sqltarget.StandIn{SQL: "temp." + quote(l.Name.Local), Create: []string{"CREATE TEMP" + strings.TrimPrefix(rows[0][0], "CREATE")}}
	for _, index := range rows[1:] {
		standIn.Create = append(standIn.Create, index[0])
	}
	return standIn, nil
}

// CheckSize passes all, since a value may be larger than any row of the log.
func (c *conn) CheckSize(string, int) error { return nil }
