package staging

import (
	"slices"
	"strconv"

	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/ddl"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/schema"
)

// savedValues is a spare table with the values of the user's own columns, for a merge that deletes
// rows and inserts them again. A row finds its values by a digest of some of its columns, and
// by its number among those with that digest. Mirrored values never depend on a digest.
type savedValues struct {
	engine dialect.Statements
	table  string
	// columns are the user's. The table has them under the names of savedColumn.
	columns []catalog.Column
	// pairing are the columns of the digest, and order those that rows with one digest are numbered by.
	pairing, order []schema.ColumnID
	// digest and number name the columns that have those.
	digest, number string
}

func savedColumn(n int) string { return "own" + strconv.Itoa(n) }

func commonColumns(a, b *schema.Table) (common []schema.ColumnID) {
	for _, column := range b.Columns {
		if a.Position(column.ID) >= 0 {
			common = append(common, column.ID)
		}
	}
	return common
}

func digestOf(engine dialect.Statements, l *layout.Layout, alias string, ids []schema.ColumnID) string {
	return engine.Digest(sqltext.Qualify(alias, l.Names(layout.Positions(l.Source, ids))))
}

// numbering returns the digest and the number of a row, for a select list. Rows that differ
// get the same numbers in each statement.
func (s *savedValues) numbering(l *layout.Layout, alias string) string {
	digest := digestOf(s.engine, l, alias, s.pairing)
	order := digestOf(s.engine, l, alias, commonColumns(l.Source, l.Source))
	if len(s.order) > 0 {
		order = digestOf(s.engine, l, alias, s.order) + ", " + order
	}
	return digest + " AS " + s.digest + ", row_number() OVER (PARTITION BY " + digest + " ORDER BY " + order + ") AS " + s.number
}

func (s *savedValues) createSQL(traits *dialect.Traits) string {
	declarations := []string{s.digest + " " + traits.ShortText + " NOT NULL", s.number + " bigint NOT NULL"}
	for n, column := range s.columns {
		declaration := savedColumn(n) + " " + column.Type
		if column.Collation != "" {
			declaration += " COLLATE " + column.Collation
		}
		declarations = append(declarations, declaration+" NULL")
	}
	declarations = append(declarations, "PRIMARY KEY ("+s.digest+", "+s.number+")")
	return "CREATE TABLE " + s.table + " (" + sqltext.List(declarations) + ")" + traits.TableOptions
}

// saveOwnValues saves the user's values in a table that has a copy in staging. It returns nil if no row would find any.
// They can't change until the next commit.
func (m *Merger) saveOwnValues(t *bookkeeping.Table) (*savedValues, error) {
	visible, err := m.binder.Visible(&t.Entry)
	if err != nil {
		return nil, err
	}
	l := visible.Layout
	traits := m.tx.Traits()
	s := &savedValues{
		engine: m.tx.Engine(), table: traits.Quote(m.names.Spare(naming.Saved, t.ID)), columns: l.ExtraColumns(visible.Found),
		digest: layout.SpareColumn("digest", m.names.Digest()), number: layout.SpareColumn("number", m.names.Digest()),
	}
	if len(s.columns) == 0 {
		return nil, nil
	}
	staged, err := m.binder.Staging(&t.Entry, l)
	if err != nil {
		return nil, err
	}
	isComputed := func(id schema.ColumnID) bool { return l.Columns[l.Source.Position(id)].Computed }
	s.order = slices.DeleteFunc(commonColumns(l.Source, staged.Source), isComputed)
	s.pairing, err = m.choosePairing(t, l, staged, s.order)
	if err != nil || s.pairing == nil {
		return nil, err
	}
	if err := m.store.ExecRepeatable(m.names.DropSpare(naming.Saved, t.ID), s.createSQL(traits)); err != nil {
		return nil, err
	}
	values := []string{s.numbering(l, "t")}
	for _, column := range s.columns {
		values = append(values, "t."+traits.Types.Quote(column.Name))
	}
	fill := "INSERT INTO " + s.table + " SELECT " + sqltext.List(values) + " FROM " + l.SQL + " AS t"
	return s, m.tx.Exec(append(s.engine.BlockWriters(l.SQL), fill)...)
}

// keyPairings is how many of a table's pairings are keys: the old one, and the new one.
const keyPairings = 2

// pairingsFor returns the sets of columns that may tell which new row an old one has become,
// the surest first. It returns nil if the key still does.
func pairingsFor(d *ddl.Difference) [][]schema.ColumnID {
	old, definition := d.From.Source, d.To.Source
	if len(old.Key) > 0 && !d.TouchesKey() {
		return nil
	}
	common := commonColumns(old, definition)
	unconverted := slices.DeleteFunc(slices.Clone(common), d.Converts)
	return [][]schema.ColumnID{layout.KeyIDs(old), layout.KeyIDs(definition), unconverted, common}
}

// choosePairing returns the first set of columns by which some old row finds a new one.
func (m *Merger) choosePairing(t *bookkeeping.Table, visible, staged *layout.Layout, common []schema.ColumnID) ([]schema.ColumnID, error) {
	pairings := t.Pairings
	if pairings == nil && len(staged.Source.Key) > 0 {
		pairings = [][]schema.ColumnID{layout.KeyIDs(staged.Source)}
	} else if pairings == nil {
		pairings = [][]schema.ColumnID{common}
	}
	engine := m.tx.Engine()
	for n, ids := range pairings {
		if len(ids) == 0 || layout.Positions(visible.Source, ids) == nil || layout.Positions(staged.Source, ids) == nil {
			continue
		}
		digests := "SELECT " + digestOf(engine, staged, "s", ids) + " FROM " + staged.SQL + " AS s"
		pairs, err := m.tx.HasRows(visible.SQL+" AS t", digestOf(engine, visible, "t", ids)+" IN ("+digests+")")
		if err != nil {
			return nil, err
		}
		if !pairs {
			continue
		}
		if n >= keyPairings && len(pairings[0]) > 0 {
			m.store.Note(t,
				"its rows have other keys now, so the values in your own columns went to rows that are otherwise equal; check them")
		}
		return ids, nil
	}
	hasRows, err := m.tx.HasRows(visible.SQL, sqltext.True)
	if hasRows && t.Pairings != nil {
		m.store.Note(t, "no row is the same after its definition changed, so your own columns have their defaults; fill them again")
	}
	return nil, err
}
