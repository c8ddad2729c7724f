package staging

import (
	"fmt"
	"slices"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/sqltext"
)

// pair spells the statements between a visible table, called t, and its staging, called s.
type pair struct {
	engine          dialect.Statements
	visible, staged *layout.Layout
	// saved may be nil.
	saved *savedValues
}

// comparison has the conditions under which a row of each table has the same key, the same values,
// and the same values in the columns that no update can set.
type comparison struct{ key, row, fixed []string }

func (p pair) compare() (same comparison) {
	for position := range p.visible.Columns {
		column := &p.visible.Columns[position]
		value := p.visible.FromStaging(p.staged, position)
		if p.visible.InKey(position) {
			same.key = append(same.key, "t."+column.SQL+" = "+p.engine.KeyOperand(column, &p.staged.Columns[position], value))
		}
		if column.Computed {
			continue
		}
		equal := "(" + column.Match("t."+column.SQL, value) + ")"
		same.row = append(same.row, equal)
		if column.Fixed {
			same.fixed = append(same.fixed, equal)
		}
	}
	return same
}

// makeEqual gives a table with a key the staged rows, and no others.
func (p pair) makeEqual(how method) []string {
	same := p.compare()
	if how == byReinsert {
		stays := slices.Concat(same.key, same.row)
		return slices.Concat(p.deleteContested(), p.deleteUnless(stays), p.insertUnless(stays))
	}
	stays := slices.Concat(same.key, same.fixed)
	return slices.Concat(p.deleteContested(), p.deleteUnless(stays), p.update(stays, same.row), p.insertUnless(stays))
}

// upsert gives a table with a key the staged rows, and leaves its other rows.
func (p pair) upsert() []string {
	same := p.compare()
	return slices.Concat(p.deleteContested(), p.update(same.key, same.row), p.insertUnless(same.key))
}

// deleteUnless deletes the rows for which no staged row meets the conditions.
func (p pair) deleteUnless(conditions []string) []string {
	staged := "SELECT 1 FROM " + p.staged.SQL + " AS s WHERE " + sqltext.AllOf(conditions)
	return []string{p.engine.DeleteFrom(p.visible.SQL) + " WHERE NOT EXISTS (" + staged + ")"}
}

// deleteContested deletes the rows whose key two staged rows have, in different spellings.
// The merge then inserts both, and the table refuses that. An update would take either, unseen.
func (p pair) deleteContested() []string {
	if !slices.ContainsFunc(p.staged.Columns, func(c layout.Column) bool { return c.IsRespelled() }) {
		return nil
	}
	key := p.visible.Source.Key
	ours := sqltext.List(sqltext.Qualify("t", p.visible.Names(key)))
	theirs := sqltext.List(p.stagedValues(key))
	contested := "SELECT " + theirs + " FROM " + p.staged.SQL + " AS s GROUP BY " + theirs + " HAVING count(*) > 1"
	return []string{p.engine.DeleteFrom(p.visible.SQL) + " WHERE (" + ours + ") IN (" + contested + ")"}
}

func (p pair) stagedValues(positions []int) []string {
	values := make([]string, len(positions))
	for i, position := range positions {
		values[i] = p.visible.FromStaging(p.staged, position)
	}
	return values
}

// update changes the rows that a staged one matches, and isn't equal to.
func (p pair) update(matches, equal []string) []string {
	l := p.visible
	set := l.Where(func(position int) bool { return !l.Columns[position].Computed && !l.Columns[position].Fixed })
	if len(set) == 0 {
		return nil
	}
	columns := l.Targets(set)
	// SQLite would take the word FALSE for a column of that name.
	changed := sqltext.AllOf(matches) + " AND NOT coalesce(" + sqltext.AllOf(equal) + ", 1 = 0)"
	update := p.engine.UpdateFrom(l.Updated(), p.staged.SQL, columns, l.Values(set, p.stagedValues(set)), changed)
	return append([]string{update}, p.restoreSigns(columns, sqltext.AllOf(matches))...)
}

// restoreSigns follows an update of these columns. MariaDB's update from another table may store -0 as 0.
func (p pair) restoreSigns(columns []string, matches string) (statements []string) {
	for position := range p.visible.Columns {
		column := &p.visible.Columns[position]
		wanted, literal := column.NegativeZero("s." + p.staged.Columns[position].SQL)
		at := slices.Index(columns, column.SQL)
		if wanted == "" || at < 0 {
			continue
		}
		// The others are set to themselves, so that none takes the time of this update.
		values := slices.Clone(columns)
		values[at] = literal
		has, _ := column.NegativeZero("t." + column.SQL)
		staged := "SELECT count(*) FROM " + p.staged.SQL + " AS s WHERE " + matches + " AND " + wanted
		statements = append(statements, "UPDATE "+p.visible.SQL+" AS t SET "+sqltext.Assign(columns, values)+
			" WHERE t."+column.SQL+" = 0 AND NOT "+has+" AND ("+staged+") > 0")
	}
	return statements
}

func (p pair) insertAll() []string { return p.insertWhere(sqltext.True) }

// insertUnless inserts the staged rows for which no row of the table meets the conditions.
func (p pair) insertUnless(conditions []string) []string {
	return p.insertWhere("NOT EXISTS (SELECT 1 FROM " + p.visible.SQL + " AS t WHERE " + sqltext.AllOf(conditions) + ")")
}

// insertWhere inserts the staged rows that meet a condition. Rows that have saved
// values get them, and the others get the defaults of the user's columns.
func (p pair) insertWhere(condition string) []string {
	into := p.visible
	writable := into.Writable()
	values := p.stagedValues(writable)
	for i, position := range writable {
		values[i] = into.Columns[position].Carried(values[i])
	}
	plain := into.InsertInto(writable) + "SELECT " + sqltext.List(into.Values(writable, values))
	saved := p.saved
	if saved == nil {
		return []string{plain + " FROM " + p.staged.SQL + " AS s WHERE " + condition}
	}
	for n := range saved.columns {
		writable = append(writable, len(into.Columns)+n)
		values = append(values, "a."+savedColumn(n))
	}
	wider := into.WithColumns(saved.columns)
	withSaved := wider.InsertInto(writable) + "SELECT " + sqltext.List(wider.Values(writable, values))
	from := " FROM (SELECT s.*, " + saved.numbering(p.staged, "s") + " FROM " + p.staged.SQL + " AS s) AS s"
	paired := fmt.Sprintf("a.%[1]s = s.%[1]s AND a.%[2]s = s.%[2]s", saved.digest, saved.number)
	return []string{
		withSaved + from + " JOIN " + saved.table + " AS a ON " + paired + " WHERE " + condition,
		plain + from + " WHERE " + condition + " AND NOT EXISTS (SELECT 1 FROM " + saved.table + " AS a WHERE " + paired + ")",
	}
}
