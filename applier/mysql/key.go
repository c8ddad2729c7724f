package mysql

import (
	"context"
	"slices"
	"strings"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

// Where the server wants every table to have a primary key, one without gets a made-up key: an invisible
// column that the server numbers. No statement names it, so equal rows stay as they are.

// isInvisible holds for a row of information_schema.columns that is [catalog.Column.Invisible].
// The server makes up my_row_id under sql_generate_invisible_primary_key.
const isInvisible = "(column_comment = '" + catalog.Mark + "' OR column_name = 'my_row_id' AND extra LIKE '%auto_increment%INVISIBLE%')"

// invisible ends the declaration of a column that rowrelay adds for its own use. Older servers show the column.
const invisible = " /*!80023 INVISIBLE */ /*M! INVISIBLE */ COMMENT '" + catalog.Mark + "'"

func declareKey(l *layout.Layout) string {
	return l.FreeName("rowrelay_row") + " bigint unsigned NOT NULL AUTO_INCREMENT PRIMARY KEY" + invisible
}

// primaryKey is what a table has for one.
type primaryKey struct {
	lacking bool
	// madeUp is the column, if the key is a made-up one.
	madeUp string
}

func (c *conn) primaryKey(ctx context.Context, table schema.Name) (primaryKey, error) {
	where := " WHERE " + isTable(table)
	find := "SELECT 1 FROM information_schema.statistics" + where + " AND index_name = 'PRIMARY'"
	if !c.variables.isOn("sql_require_primary_key") { // for any other rule, a unique key without NULLs will do
		find = "SELECT 1 FROM information_schema.columns" + where + " AND column_key = 'PRI'"
	}
	parts, err := c.Query(ctx, find)
	if err != nil {
		return primaryKey{}, err
	}
	columns, err := c.Query(ctx, "SELECT column_name, column_key = 'PRI' AND "+isInvisible+" FROM information_schema.columns"+where)
	key := primaryKey{lacking: len(parts) == 0 && len(columns) > 0}
	for _, column := range columns {
		if column[1] == "1" {
			key.madeUp = column[0]
		}
	}
	return key, err
}

// madeUpKeyClauses returns what goes first and last in an alteration, for a made-up key that the table loses or needs.
func (c *conn) madeUpKeyClauses(ctx context.Context, a *dialect.Alteration) (first, last []string, err error) {
	if a.To.Own && a.From.HasPrimaryKey() && a.To.HasPrimaryKey() {
		return nil, nil, nil
	}
	key, err := c.primaryKey(ctx, a.To.Name)
	if err != nil {
		return nil, nil, err
	}
	gains := a.Rekey && a.To.HasPrimaryKey()
	loses := a.Rekey && a.From.HasPrimaryKey()
	takesName := func(c layout.Column) bool { return strings.EqualFold(c.Name, key.madeUp) }
	losesName := a.To.Own && slices.ContainsFunc(a.To.Columns, takesName)
	if key.madeUp != "" && (gains || losesName) {
		first = []string{"DROP PRIMARY KEY", "DROP COLUMN " + mydb.Quote(key.madeUp)}
		loses = true
	}
	if !gains && (loses && c.types.InnoDB.AddsKeys || key.lacking && c.traits.RequiresKeys) {
		last = []string{"ADD COLUMN " + declareKey(a.To)}
	}
	return first, last, nil
}
