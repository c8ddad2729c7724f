package layout

import (
	"slices"
	"strings"

	"rowrelay/applier/internal/sqltarget/sqltext"
)

// Declare returns a column as CREATE TABLE lists it. Only the key is NOT NULL:
// the source has checked the rest, and NULL may have to stand in for a value.
func (l *Layout) Declare(position int) string {
	column := &l.Columns[position]
	declaration := column.SQL + " " + column.Type
	// A packed column is computed from the pack: the one invisible column that holds values for which the table is too wide.
	if column.Packed() {
		return declaration + " AS (" + column.Unpacked(column.pack, column.slot) + ") VIRTUAL"
	}
	if l.InKey(position) || column.NotNull {
		return declaration + " NOT NULL"
	}
	return declaration + l.mapper.syntax.Nullable
}

// KeyClauses returns what declares the key in CREATE TABLE, or after ADD.
func (l *Layout) KeyClauses() []string {
	switch {
	case l.KeyHash != nil:
		return l.KeyHash.Clauses
	case len(l.Source.Key) > 0:
		return []string{"PRIMARY KEY (" + sqltext.List(l.mapping.KeyParts) + ")"}
	}
	return nil
}

// Create returns CREATE TABLE for the layout under a quoted name, with any further columns.
func (l *Layout) Create(name string, further ...string) string {
	declarations := make([]string, len(l.Columns))
	for position := range l.Columns {
		declarations[position] = l.Declare(position)
	}
	parts := slices.Concat(declarations, further, l.KeyClauses())
	return "CREATE TABLE " + name + " (" + sqltext.List(parts) + ")" + l.mapper.syntax.TableOptions
}

// FreeName returns a quoted name for an invisible column, which no mirrored one has.
func (l *Layout) FreeName(name string) string {
	return l.mapper.syntax.Types.Quote(l.mapping.FreeName(name))
}

// InsertInto returns the start of an insert, up to its values.
func (l *Layout) InsertInto(positions []int) string { return l.InsertAs("", positions) }

// InsertAs is [Layout.InsertInto] with a clause after the table's name.
func (l *Layout) InsertAs(alias string, positions []int) string {
	table := strings.TrimPrefix(l.SQL, only)
	into := "INSERT " + l.onConflict + "INTO " + table + alias + " (" + sqltext.List(l.Targets(positions)) + ") "
	if slices.ContainsFunc(positions, func(p int) bool { return l.Columns[p].Fixed }) {
		into += "OVERRIDING SYSTEM VALUE "
	}
	return into
}

// Updated returns what follows the word UPDATE.
func (l *Layout) Updated() string { return l.onConflict + l.SQL }

// Assign returns the list after SET, given an operand for each position.
func (l *Layout) Assign(positions []int, operands []string) string {
	return sqltext.Assign(l.Targets(positions), l.Values(positions, operands))
}

// KeepStamps returns the assignments that keep the source's value in the stamped columns which an update doesn't set.
// A column is stamped if it has ON UPDATE CURRENT_TIMESTAMP, so that the server would set it to the present time.
func (l *Layout) KeepStamps(stamped, set []int) (assignments []string) {
	for _, p := range stamped {
		if !slices.Contains(set, p) {
			assignments = append(assignments, l.Columns[p].SQL+" = "+l.Columns[p].SQL)
		}
	}
	return assignments
}
