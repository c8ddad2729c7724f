package mysql

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

func (c *conn) Create(l *layout.Layout) []string {
	var further []string
	if l.Pack() != "" {
		further = append(further, declarePack(l))
	}
	if c.types.InnoDB.AddsKeys && !l.HasPrimaryKey() {
		further = append(further, declareKey(l))
	}
	return []string{l.Create(l.SQL, further...) + " COMMENT = " + quoteString(catalog.Mark)}
}

// Alter makes one statement of it, which is atomic.
func (c *conn) Alter(ctx context.Context, a *dialect.Alteration) (dialect.Steps, error) {
	if a.Rekey || len(a.Retype)+len(a.Drop) > 0 {
		c.foreignKeys = nil // a swap may follow, which would lose one that was added since they were read
	}
	clauses, addKey, err := c.madeUpKeyClauses(ctx, a)
	if err != nil {
		return dialect.Steps{}, err
	}
	var defaults []string
	if a.Rekey && a.From.KeyHash != nil {
		clauses = append(clauses, a.From.KeyHash.Drop...)
	} else if a.Rekey && len(a.From.Source.Key) > 0 {
		clauses = append(clauses, "DROP PRIMARY KEY")
	}
	for _, name := range a.Drop {
		clauses = append(clauses, "DROP COLUMN "+mydb.Quote(name))
	}
	for position := range a.To.Columns {
		column := &a.To.Columns[position]
		at := slices.IndexFunc(a.Add, func(add dialect.Addition) bool { return add.Column == column })
		if at < 0 {
			clauses = append(clauses, changeColumn(a, position)...)
			continue
		}
		clause := "ADD COLUMN " + a.To.Declare(position)
		if value := a.Add[at].Default; value != "" {
			clause += " DEFAULT " + value
			// With no default at all, a column can't be left out of the user's inserts.
			if a.To.InKey(position) || strings.HasPrefix(value, "(") {
				defaults = append(defaults, "ALTER COLUMN "+column.SQL+" DROP DEFAULT")
			} else {
				defaults = append(defaults, "ALTER COLUMN "+column.SQL+" SET DEFAULT NULL")
			}
		}
		clauses = append(clauses, clause+orderClause(a.To, position))
	}
	repack, tidy := changePack(a)
	clauses = slices.Concat(clauses, repack, addKey)
	if a.Rekey {
		for _, clause := range a.To.KeyClauses() {
			clauses = append(clauses, "ADD "+clause)
		}
	}
	// Columns that trade names and places would leave the fingerprint as it was.
	if a.To.Own && len(a.Rename) > 0 && (a.Reorder || len(a.Add) > 0) {
		clauses = append(clauses, "COMMENT = "+quoteString(catalog.Mark+" "+rand.Text()))
	}
	return dialect.Steps{Once: alterTable(a.To.SQL, clauses), Then: append(alterTable(a.To.SQL, defaults), tidy...)}, nil
}

// changePack returns the clauses that drop or add a pack, or the statement that takes dropped columns' values out of one that stays.
func changePack(a *dialect.Alteration) (clauses, tidy []string) {
	if !a.To.Own {
		return nil, nil
	}
	from, to := a.From.Pack(), a.To.Pack()
	if from == to {
		dropsPacked := func(c layout.Column) bool { return c.Packed() && slices.Contains(a.Drop, c.Name) }
		if slices.ContainsFunc(a.From.Columns, dropsPacked) {
			tidy = []string{a.To.ClearFreeSlots()}
		}
		return nil, tidy
	}
	if from != "" {
		clauses = append(clauses, "DROP COLUMN "+from)
	}
	if to != "" {
		clauses = append(clauses, "ADD COLUMN "+declarePack(a.To))
	}
	return clauses, nil
}

func declarePack(l *layout.Layout) string { return l.Pack() + " longblob NULL" + invisible }

// changeColumn returns the clause, if any, for a column that the table has.
func changeColumn(a *dialect.Alteration, position int) []string {
	column := &a.To.Columns[position]
	old := column.SQL
	if at := slices.IndexFunc(a.Rename, func(r dialect.Renaming) bool { return r.To == column.Name }); at >= 0 {
		old = mydb.Quote(a.Rename[at].From)
	}
	retyped := slices.ContainsFunc(a.Retype, func(r dialect.Retyping) bool { return r.Column == column })
	rekeyed := a.Rekey && a.To.InKey(position) != a.From.InKey(a.From.Source.Position(a.To.Source.Columns[position].ID))
	switch {
	case a.Reorder:
		return []string{"CHANGE COLUMN " + old + " " + a.To.Declare(position) + orderClause(a.To, position)}
	case retyped || rekeyed:
		return []string{"CHANGE COLUMN " + old + " " + a.To.Declare(position)}
	case old != column.SQL:
		return []string{"RENAME COLUMN " + old + " TO " + column.SQL}
	}
	return nil
}

// orderClause keeps the source's order of columns, but not in a table of the user's.
func orderClause(l *layout.Layout, position int) string {
	switch {
	case !l.Own:
		return ""
	case position == 0:
		return " FIRST"
	}
	return " AFTER " + l.Columns[position-1].SQL
}

func alterTable(table string, clauses []string) []string {
	if len(clauses) == 0 {
		return nil
	}
	return []string{"ALTER TABLE " + table + " " + sqltext.List(clauses)}
}

func (c *conn) Rename(moves ...dialect.Move) []string {
	if len(c.foreignKeys) > 0 {
		c.foreignKeys = nil
	}
	parts := make([]string, len(moves))
	for i, move := range moves {
		parts[i] = mydb.QuoteName(move.From) + " TO " + mydb.QuoteName(move.To)
	}
	return []string{"RENAME TABLE " + sqltext.List(parts)}
}

func (c *conn) Reindex(ctx context.Context, table schema.Name, drop []string, add []dialect.Index) ([]string, error) {
	rows, err := c.Query(ctx, "SELECT index_name FROM information_schema.statistics WHERE "+isTable(table))
	exists := func(name string) bool {
		return slices.ContainsFunc(rows, func(row []string) bool { return row[0] == name })
	}
	var clauses []string
	for _, name := range drop {
		if exists(name) {
			clauses = append(clauses, "DROP INDEX "+mydb.Quote(name))
		}
	}
	for _, index := range add {
		if !exists(index.Name) {
			clauses = append(clauses, "ADD INDEX "+mydb.Quote(index.Name)+" ("+sqltext.List(index.Parts)+")")
		}
	}
	return alterTable(mydb.QuoteName(table), clauses), err
}
