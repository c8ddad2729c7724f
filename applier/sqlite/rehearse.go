package sqlite

import (
	"context"
	"strings"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/schema"
)

// CheckRight passes all, since whoever has opened the file may write it.
func (c *conn) CheckRight(context.Context, dialect.Right, schema.Name) error { return nil }

// TryCreate only compiles the statement, which finds all that running it would, and takes no write lock.
func (c *conn) TryCreate(ctx context.Context, l *layout.Layout) error {
	_, err := c.Query(ctx, "EXPLAIN "+l.Create(l.SQL))
	return err
}

func (c *conn) Rules(ctx context.Context, table schema.Name) (*catalog.Rules, error) {
	name := c.Literal(table.Local)
	// A primary key with no index is the rowid, which fills itself.
	rows, err := c.Query(ctx, `SELECT name, "notnull", upper(coalesce(dflt_value, 'NULL')) <> 'NULL' `+
		"OR pk > 0 AND NOT EXISTS (SELECT 1 FROM temp.pragma_index_list("+name+") WHERE origin = 'pk') "+
		"FROM temp.pragma_table_xinfo("+name+")")
	rules := &catalog.Rules{Columns: map[string]catalog.ColumnRule{}}
	for _, row := range rows {
		rules.Columns[row[0]] = catalog.ColumnRule{NotNull: row[1] == "1", Filled: row[2] == "1"}
	}
	return rules, err
}

// StandIn is a temporary table, which lies in a file of its own. That of a table which exists has the table's
// name, and so hides it from the statements that make its indexes.
func (c *conn) StandIn(ctx context.Context, original dialect.Original, name schema.Name) (*dialect.StandIn, error) {
	l := original.Layout
	if original.Found == nil {
		temporary := "temp." + quote(name.Local)
		return &dialect.StandIn{SQL: temporary, Create: []string{l.Create(temporary)}}, nil
	}
	// SQLite keeps the start of each statement in one spelling.
	rows, err := c.Query(ctx, "SELECT sql FROM main.sqlite_schema WHERE tbl_name = "+c.Literal(l.Name.Local)+" COLLATE NOCASE "+
		"AND (type = 'table' OR sql LIKE 'CREATE UNIQUE INDEX%') ORDER BY type = 'index'")
	if len(rows) == 0 {
		return nil, err
	}
	standIn := &dialect.StandIn{
		SQL: "temp." + quote(l.Name.Local), OriginalSQL: "main." + l.SQL,
		Create: []string{"CREATE TEMP" + strings.TrimPrefix(rows[0][0], "CREATE")},
	}
	for _, index := range rows[1:] {
		standIn.Create = append(standIn.Create, index[0])
	}
	return standIn, nil
}

// RefusedColumn finds none, since a value that is refused is so by a constraint on the row.
func (c *conn) RefusedColumn(*layout.Layout, string) (position int, known bool) { return -1, true }
