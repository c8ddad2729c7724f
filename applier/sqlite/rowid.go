package sqlite

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/internal/fault"
)

// A table may have columns with the rowid's names, but ALTER TABLE neither adds, drops nor renames one. So such a column
// has a spare name while it is altered. It gets and loses that by an edit of the schema's text, which changes no row.

var rowIDNames = []string{"rowid", "_rowid_", "oid"}

func isRowIDName(name string) bool { return slices.Contains(rowIDNames, strings.ToLower(name)) }

// spareName occurs nowhere in the schema.
func spareName() string { return "_rowrelay_" + rand.Text() }

// editSchema surrounds updates of sqlite_schema. The DDL at its end fails if the text no longer parses. It also raises
// the schema's version, so that every connection reads the text again, this one after a rollback.
func editSchema(updates ...string) []string {
	spare := spareName()
	return slices.Concat([]string{"PRAGMA writable_schema = ON"}, updates,
		[]string{"PRAGMA writable_schema = RESET", "CREATE TABLE " + spare + " (n)", "DROP TABLE " + spare})
}

// nameColumn returns the statements that give a column a name, given the one that would do so for any other name.
func nameColumn(name string, statement func(quoted string) string) []string {
	if !isRowIDName(name) {
		return []string{statement(quote(name))}
	}
	spare := spareName()
	update := fmt.Sprintf("UPDATE sqlite_schema SET sql = replace(sql, '%[1]s', '%[2]s') WHERE instr(sql, '%[1]s')", spare, name)
	return append([]string{statement(quote(spare))}, editSchema(update)...)
}

// withoutRowIDNames gives spare names, at once, to the columns that an alteration takes one of the rowid's names from.
func (c *conn) withoutRowIDNames(ctx context.Context, a *dialect.Alteration) (*dialect.Alteration, error) {
	changed := *a
	changed.Drop = slices.Clone(a.Drop)
	changed.Rename = slices.Clone(a.Rename)
	var leaving []*string
	for i := range changed.Drop {
		leaving = append(leaving, &changed.Drop[i])
	}
	for i := range changed.Rename {
		leaving = append(leaving, &changed.Rename[i].From)
	}
	for _, name := range leaving {
		if !isRowIDName(*name) {
			continue
		}
		spare := spareName()
		if err := c.respell(ctx, a.To.Name.Local, *name, spare); err != nil {
			return nil, err
		}
		*name = spare
	}
	return &changed, nil
}

// respell renames a column in its table and that table's indexes. In a view or a trigger the old name would come to mean the rowid.
func (c *conn) respell(ctx context.Context, table, column, spare string) error {
	rows, err := c.Query(ctx, "SELECT type, name, tbl_name, sql FROM sqlite_schema WHERE instr(lower(sql), lower('"+column+"'))")
	if err != nil {
		return err
	}
	var updates []string
	for _, row := range rows {
		kind, name := row[0], row[1]
		text := row[3]
		isCode := kind == "view" || kind == "trigger"
		if isCode && mentions(text, table) && mentions(text, column) {
			const format = "the target can't drop or rename the column %s of table %s, since the %s %s uses it"
			cure := "create that again once the change has passed, and run: DROP " + strings.ToUpper(kind) + " " + quote(name)
			return fault.Refused(fmt.Errorf(format, column, table, kind, name), cure)
		}
		if !isCode && traits.Types.FoldName(row[2]) == traits.Types.FoldName(table) {
			updates = append(updates, "UPDATE sqlite_schema SET sql = "+c.Literal(replaceColumn(text, column, spare))+
				" WHERE type = '"+kind+"' AND name = "+c.Literal(name))
		}
	}
	return c.execNow(ctx, editSchema(updates...))
}

// identifier turns folding off, which would take long to compile for so wide a class.
const identifier = `(?-i:"(?:[^"]|"")*"|` + "`(?:[^`]|``)*`" + `|\[[^\]]*\]|[\w$\x{80}-\x{10FFFF}]+)`

// word matches a comment, a text, a foreign key's parent with its columns, a name, or an opening bracket.
var word = regexp.MustCompile(`(?is)--[^\n]*|/\*.*?\*/|'[^']*'|\bREFERENCES\b\s*` + identifier + `\s*(?:\([^)]*\))?|` + identifier + `|\(`)

func spells(word, name string) bool {
	return slices.ContainsFunc([]string{name, quote(name), "`" + name + "`", "[" + name + "]"}, func(spelled string) bool {
		return strings.EqualFold(word, spelled)
	})
}

func mentions(sql, name string) bool {
	return slices.ContainsFunc(word.FindAllString(sql, -1), func(word string) bool { return spells(word, name) })
}

// replaceColumn takes a CREATE TABLE or a CREATE INDEX, in which no column comes before the first bracket.
func replaceColumn(create, column, spare string) string {
	inside := false
	return word.ReplaceAllStringFunc(create, func(word string) string {
		inside = inside || word == "("
		if inside && spells(word, column) {
			return quote(spare)
		}
		return word
	})
}
