package sqltarget

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"

	"rowrelay/schema"
)

// aside is a spare table with the values of the user's own columns, for a merge that deletes
// rows and inserts them again. A row finds its values by a digest of some of its columns, and
// by its number among those with that digest. Mirrored values never depend on a digest.
type aside struct {
	table string
	// columns are the user's. The table has them under the names of asideColumn.
	columns []FoundColumn
	// pairing are the columns of the digest, and order those that rows with one digest are numbered by.
	pairing, order []schema.ColumnID
	// digest and number name the columns that have those.
	digest, number string
}

// spareColumn returns a name that no column of the source's or the user's has, and the same one after a restart.
func spareColumn(role, seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return fmt.Sprintf("%s%s_%x", prefix, role, sum[:8])
}

func asideColumn(n int) string { return "own" + strconv.Itoa(n) }

// ownColumns returns the columns of the user's that hold values.
func (k *sink) ownColumns() (own []FoundColumn) {
	mirrored := k.found.bind(k.layout)
	for i, column := range k.found.Columns {
		if !column.Computed && !slices.Contains(mirrored, &k.found.Columns[i]) {
			own = append(own, column)
		}
	}
	return own
}

func commonColumns(a, b *schema.Table) (common []schema.ColumnID) {
	for _, column := range b.Columns {
		if a.Position(column.ID) >= 0 {
			common = append(common, column.ID)
		}
	}
	return common
}

// setAside saves the user's values in a table that has a copy in staging. It returns nil if no row would find any.
// They can't change until the next commit.
func (s *session) setAside(t *table) (*aside, error) {
	visible, err := s.visibleSink(&t.entry, false)
	if err != nil {
		return nil, err
	}
	l := visible.layout
	a := &aside{
		table: s.traits.Quote(s.spareName("aside", t.ID)), columns: visible.ownColumns(),
		digest: spareColumn("digest", s.digest()), number: spareColumn("number", s.digest()),
	}
	if len(a.columns) == 0 {
		return nil, nil
	}
	staging, err := s.stagingLayout(&t.entry, l)
	if err != nil {
		return nil, err
	}
	a.order = slices.DeleteFunc(commonColumns(l.Source, staging.Source), func(id schema.ColumnID) bool {
		return l.Columns[l.Source.Position(id)].Computed
	})
	a.pairing, err = s.choosePairing(t, l, staging, a.order)
	if err != nil || a.pairing == nil {
		return nil, err
	}
	declarations := []string{a.digest + " " + s.traits.ShortText + " NOT NULL", a.number + " bigint NOT NULL"}
	var values []string
	for n, column := range a.columns {
		declaration := asideColumn(n) + " " + column.Type
		if column.Collation != "" {
			declaration += " COLLATE " + column.Collation
		}
		declarations, values = append(declarations, declaration+" NULL"), append(values, "t."+s.traits.Types.Quote(column.Name))
	}
	create := "CREATE TABLE " + a.table + " (" + list(declarations) + ", PRIMARY KEY (" + a.digest + ", " + a.number + "))"
	if err := s.execApart(s.dropSpare("aside", t.ID), create+s.traits.TableOptions); err != nil {
		return nil, err
	}
	fill := "INSERT INTO " + a.table + " SELECT " + s.numbering(a, l, "t") + ", " + list(values) + " FROM " + l.SQL + " AS t"
	return a, s.exec(append(s.holdWriters(l), fill)...)
}

// holdWriters returns what makes others' writes to a table wait for the commit. Readers go on.
func (s *session) holdWriters(l *Layout) []string {
	switch {
	case s.traits.OneWriter:
		return nil
	case s.isMySQL():
		return []string{"SELECT count(*) FROM " + l.SQL + " USE INDEX () FOR UPDATE"}
	}
	return []string{"LOCK TABLE " + l.SQL + " IN EXCLUSIVE MODE"}
}

// choosePairing returns the first set of columns by which some old row finds a new one.
func (s *session) choosePairing(t *table, visible, staging *Layout, common []schema.ColumnID) ([]schema.ColumnID, error) {
	key, pairings := columnIDs(staging.Source, staging.Source.Key), t.Pairings
	switch {
	case pairings != nil:
	case len(key) > 0:
		pairings = [][]schema.ColumnID{key}
	default:
		pairings = [][]schema.ColumnID{common}
	}
	for n, ids := range pairings {
		if len(ids) == 0 || positions(visible.Source, ids) == nil || positions(staging.Source, ids) == nil {
			continue
		}
		staged := "SELECT " + s.digestOf(staging, "s", ids) + " FROM " + staging.SQL + " AS s"
		pairs, err := s.hasRows(visible.SQL+" AS t", s.digestOf(visible, "t", ids)+" IN ("+staged+")")
		if err != nil {
			return nil, err
		}
		if !pairs {
			continue
		}
		if n >= keyPairings && len(pairings[0]) > 0 {
			s.note(t, "its rows have other keys now, so the values in your own columns went to rows that are otherwise equal; check them")
		}
		return ids, nil
	}
	hasRows, err := s.hasRows(visible.SQL, allOf(nil))
	if hasRows && t.Pairings != nil {
		s.note(t, "no row is the same after its definition changed, so your own columns have their defaults; fill them again")
	}
	return nil, err
}

func (s *session) digestOf(l *Layout, alias string, ids []schema.ColumnID) string {
	values := l.Names(positions(l.Source, ids))
	for i := range values {
		values[i] = alias + "." + values[i]
	}
	return s.conn.Digest(values)
}

// numbering returns the digest and the number of a row, for a select list. Rows that differ
// get the same numbers in each statement.
func (s *session) numbering(a *aside, l *Layout, alias string) string {
	digest := s.digestOf(l, alias, a.pairing)
	order := s.digestOf(l, alias, commonColumns(l.Source, l.Source))
	if len(a.order) > 0 {
		order = s.digestOf(l, alias, a.order) + ", " + order
	}
	return digest + " AS " + a.digest + ", row_number() OVER (PARTITION BY " + digest + " ORDER BY " + order + ") AS " + a.number
}

// inserts copies those rows of staging, called s, that meet a condition. Rows that
// have values aside get them, and the others get the defaults of the user's columns.
func (s *session) inserts(into, staging *Layout, a *aside, condition string) []string {
	writable := into.writable()
	values := staging.Names(writable)
	for i := range values {
		values[i] = into.Columns[writable[i]].Carried(into.fromStaging(staging, writable[i]))
	}
	plain := into.insertInto(writable) + "SELECT " + list(into.Values(writable, values)) + " FROM "
	if a == nil {
		return []string{plain + staging.SQL + " AS s WHERE " + condition}
	}
	wider := &Layout{SQL: into.SQL, insist: into.insist, Columns: slices.Clone(into.Columns)}
	for n, column := range a.columns {
		writable, values = append(writable, len(wider.Columns)), append(values, "a."+asideColumn(n))
		wider.Columns = append(wider.Columns, Column{SQL: s.traits.Types.Quote(column.Name), Fixed: column.Fixed})
	}
	numbered := "(SELECT s.*, " + s.numbering(a, staging, "s") + " FROM " + staging.SQL + " AS s) AS s"
	paired := fmt.Sprintf("a.%[1]s = s.%[1]s AND a.%[2]s = s.%[2]s", a.digest, a.number)
	joined := numbered + " JOIN " + a.table + " AS a ON " + paired
	return []string{
		wider.insertInto(writable) + "SELECT " + list(wider.Values(writable, values)) + " FROM " + joined + " WHERE " + condition,
		plain + numbered + " WHERE " + condition + " AND NOT EXISTS (SELECT 1 FROM " + a.table + " AS a WHERE " + paired + ")",
	}
}
