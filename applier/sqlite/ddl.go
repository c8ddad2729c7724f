package sqlite

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/schema"
)

// mark follows a table's name in CREATE TABLE, whose text SQLite keeps.
const mark = " /* " + catalog.Mark + " */"

func (c *conn) Create(l *layout.Layout) []string { return []string{l.Create(l.SQL + mark)} }

// Digest spells the values out, since SQLite has no hash function.
func (c *conn) Digest(values []string) string {
	if len(values) > 1 { // by halves, since the depth of an expression is limited
		return "(" + c.Digest(values[:len(values)/2]) + " || " + c.Digest(values[len(values)/2:]) + ")"
	}
	return "quote(CAST(" + values[0] + " AS BLOB))"
}

func (c *conn) Alter(ctx context.Context, a *dialect.Alteration) (steps dialect.Steps, err error) {
	a, err = c.withoutRowIDNames(ctx, a)
	if err != nil {
		return steps, err
	}
	if a.Rekey || len(a.Retype) > 0 || len(a.Drop) > 0 && len(a.Drop) == len(a.From.Columns) {
		steps.Once, err = c.rebuild(ctx, a)
		return steps, err
	}
	for _, name := range a.Drop {
		steps.Once = append(steps.Once, "ALTER TABLE "+a.To.SQL+" DROP COLUMN "+quote(name))
	}
	steps.Once = append(steps.Once, renameColumns(a.To.SQL, a.Rename)...)
	for _, add := range a.Add {
		steps.Once = append(steps.Once, nameColumn(add.Column.Name, func(quoted string) string {
			return "ALTER TABLE " + a.To.SQL + " ADD COLUMN " + quoted + " " + add.Column.Type
		})...)
	}
	return steps, nil
}

func renameColumns(table string, renames []dialect.Renaming) (statements []string) {
	for _, rename := range dialect.RenameInTurn(renames) {
		statements = append(statements, nameColumn(rename.To, func(quoted string) string {
			return "ALTER TABLE " + table + " RENAME COLUMN " + quote(rename.From) + " TO " + quoted
		})...)
	}
	return statements
}

// execNow runs statements in the open transaction.
func (c *conn) execNow(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		if _, err := c.session.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// rebuild moves the rows to a new table, for what ALTER TABLE can't do. The user's
// columns, indexes and triggers go with them. Columns are renamed at once, in the
// open transaction, so that SQLite restates those in the new names.
func (c *conn) rebuild(ctx context.Context, a *dialect.Alteration) ([]string, error) {
	const dropped, rebuilt = "_rowrelay_dropped_", "_rowrelay_rebuilt"
	renames := slices.Clone(a.Rename)
	for i, name := range a.Drop {
		if slices.ContainsFunc(a.To.Columns, func(column layout.Column) bool { return strings.EqualFold(column.Name, name) }) {
			renames = append(renames, dialect.Renaming{From: name, To: dropped + strconv.Itoa(i)})
		}
	}
	if err := c.execNow(ctx, renameColumns(a.To.SQL, renames)); err != nil {
		return nil, err
	}
	name := c.Literal(a.To.Name.Local)
	columns, err := c.Query(ctx, "SELECT c.name, c.hidden, t.sql FROM temp.pragma_table_xinfo("+name+") c "+
		"LEFT JOIN sqlite_schema t ON c.cid = 0 AND t.type = 'table' AND t.name = "+name+" COLLATE NOCASE ORDER BY c.cid")
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 || columns[0][2] == "" { // it is gone, which the server is to say
		return []string{"ALTER TABLE " + a.To.SQL + " RENAME TO " + rebuilt}, nil
	}
	declared := declarations(columns[0][2])
	var kept, further []string
	for i, row := range columns {
		mirrored := slices.ContainsFunc(a.To.Columns, func(column layout.Column) bool { return column.Name == row[0] })
		if !mirrored && (slices.Contains(a.Drop, row[0]) || strings.HasPrefix(row[0], dropped)) {
			continue
		}
		if !mirrored {
			further = append(further, declared[i])
		}
		if generated := row[1] != "0"; !generated {
			kept = append(kept, quote(row[0]))
		}
	}
	values := kept
	if len(kept) == 0 {
		kept = []string{a.To.Columns[0].SQL}
		values = []string{"NULL"}
	}
	statements := slices.Concat([]string{
		a.To.Create(rebuilt+mark, further...),
		"INSERT INTO " + rebuilt + " (" + sqltext.List(kept) + ") SELECT " + sqltext.List(values) + " FROM " + a.To.SQL,
		"DROP TABLE " + a.To.SQL,
	}, c.Rename(dialect.Move{From: schema.Name{Local: rebuilt}, To: a.To.Name}))
	attached, err := c.Query(ctx, "SELECT sql FROM sqlite_schema WHERE type IN ('index', 'trigger') AND sql IS NOT NULL "+
		"AND tbl_name = "+name+" COLLATE NOCASE")
	for _, row := range attached {
		statements = append(statements, row[0])
	}
	return statements, err
}

// token matches a comment, a quoted text or name, or else one character.
var token = regexp.MustCompile(`(?s)--[^\n]*\n?|/\*.*?\*/|'[^']*'|"[^"]*"|` + "`[^`]*`" + `|\[[^\]]*\]|.`)

// declarations splits CREATE TABLE into its columns and constraints. No pragma gives all that a column is declared with.
func declarations(create string) (parts []string) {
	depth, start := 0, 0
	for _, at := range token.FindAllStringIndex(create, -1) {
		text := create[at[0]:at[1]]
		if depth == 1 && (text == "," || text == ")") {
			parts = append(parts, create[start:at[0]])
			start = at[1]
		}
		switch text {
		case "(":
			depth++
			if depth == 1 {
				start = at[1]
			}
		case ")":
			depth--
		}
	}
	return parts
}

// Rename leaves views with the name, as MySQL does, so that they survive a swap.
func (c *conn) Rename(moves ...dialect.Move) []string {
	statements := []string{"PRAGMA legacy_alter_table = ON"}
	for _, move := range moves {
		statements = append(statements, "ALTER TABLE "+quote(move.From.Local)+" RENAME TO "+quote(move.To.Local))
	}
	return append(statements, "PRAGMA legacy_alter_table = OFF")
}

func (c *conn) Reindex(_ context.Context, table schema.Name, drop []string, add []dialect.Index) ([]string, error) {
	return dialect.ReindexInTurn(&traits.Syntax, table, drop, add), nil
}

// BlockWriters has nothing to do, since the transaction has the only write lock.
func (c *conn) BlockWriters(string) []string { return nil }
