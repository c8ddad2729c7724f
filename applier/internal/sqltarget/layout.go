package sqltarget

import (
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// Layout is how the rows of one definition lie in one table of the target.
type Layout struct {
	Name schema.Name
	// SQL is the quoted name.
	SQL    string
	Source *schema.Table
	// Columns match those of Source, by position.
	Columns []Column
	KeyHash *typemap.KeyHash
	// Own says that rowrelay made the table, so that only its key is constrained.
	Own   bool
	RowID string
	// ActOnChildren says that tables which aren't mirrored refer to this one.
	ActOnChildren bool

	// insist follows INSERT or UPDATE, for a table that is [Found.Lenient].
	insist  string
	mapping *typemap.Table
	// types adopted the columns that have an Existing.
	types typemap.Target
	// typed is the table as values are converted for it. It is empty for a spare table.
	typed   Typed
	session *session
}

// Column is a column of a [Layout].
type Column struct {
	typemap.Column
	// SQL is the quoted name.
	SQL             string
	Computed, Fixed bool
	FillsNull       bool
	// Existing is the user's column whose type this has, if any.
	Existing typemap.Existing

	// slot is the column's place in the quoted pack, or 0.
	slot int
	pack string
}

// ownLayout is that of a table which rowrelay makes.
func (s *session) ownLayout(name schema.Name, definition *schema.Table) (*Layout, error) {
	mapping, err := s.traits.Types.Map(definition)
	if err != nil {
		return nil, unfit(definition, err)
	}
	l := &Layout{
		Name: name, SQL: s.traits.Quote(name), Source: definition, KeyHash: mapping.KeyHash,
		Own: true, mapping: mapping, session: s,
	}
	quote := s.traits.Types.Quote
	pack := quote(mapping.Pack)
	for p, column := range mapping.Columns {
		l.Columns = append(l.Columns, Column{Column: column, SQL: quote(column.Name), slot: definition.Columns[p].Slot, pack: pack})
	}
	return l, nil
}

// userLayout is that of a table which the user made. A column that the table
// lacks is laid out as rowrelay would add it.
func (s *session) userLayout(name schema.Name, definition *schema.Table, found *Found) (*Layout, error) {
	l, err := s.ownLayout(name, definition)
	if err != nil {
		return nil, err
	}
	l.Own, l.KeyHash = false, nil
	for p := range l.Columns {
		l.Columns[p].slot = 0 // only its staging has the pack
	}
	return l, l.adopt(found.bind(l))
}

// adopt gives a layout the user's types, at the positions where a column is bound.
func (l *Layout) adopt(bound []*FoundColumn) (err error) {
	l.types, err = l.session.typesOf(l.Name, bound)
	if err != nil {
		return err
	}
	for position, existing := range bound {
		if existing == nil {
			continue
		}
		column, err := l.types.Adopt(l.Source, position, existing.Existing)
		if err != nil {
			return unfit(l.Source, err)
		}
		l.Columns[position] = Column{
			Column: column, SQL: l.types.Quote(column.Name), Existing: existing.Existing,
			Computed: existing.Computed, Fixed: existing.Fixed, FillsNull: existing.FillsNull,
		}
	}
	return nil
}

// typesOf returns the target with what it has to know of the types of a user's table.
func (s *session) typesOf(name schema.Name, columns []*FoundColumn) (typemap.Target, error) {
	types := s.traits.Types
	types.Strict = s.options.Strict
	var existing []typemap.Existing
	for _, column := range columns {
		if column != nil {
			existing = append(existing, column.Existing)
		}
	}
	query := types.DetailsQuery(name, existing)
	if query == "" {
		return types, nil
	}
	if err := s.await(); err != nil {
		return types, err
	}
	defer s.calls.Add(1)
	rows, err := s.conn.Query(s.ctx, query)
	if err != nil {
		return types, fmt.Errorf("look up the types of table %s: %w", name, err)
	}
	return types.WithDetails(rows), nil
}

func (s *session) isMySQL() bool {
	return s.traits.Types.Engine == typemap.MySQL || s.traits.Types.Engine == typemap.MariaDB
}

func unfit(definition *schema.Table, err error) error {
	if fault.Of(err) != nil {
		return err
	}
	return fault.Refused(fmt.Errorf("the target can't hold table %s: %w", definition.Name, err), "exclude the table, or the column")
}

// bind finds each of a layout's columns by name: exactly, or else whatever the case.
func (f *Found) bind(l *Layout) []*FoundColumn {
	bound := make([]*FoundColumn, len(l.Columns))
	taken := make([]bool, len(f.Columns))
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for position := range l.Columns {
			for i := 0; i < len(f.Columns) && bound[position] == nil; i++ {
				if !taken[i] && same(f.Columns[i].Name, l.Columns[position].Name) {
					bound[position], taken[i] = &f.Columns[i], true
				}
			}
		}
	}
	return bound
}

// Names returns the quoted names of the columns at these positions.
func (l *Layout) Names(positions []int) []string {
	names := make([]string, len(positions))
	for i, position := range positions {
		names[i] = l.Columns[position].SQL
	}
	return names
}

// where returns the positions that pass a test.
func (l *Layout) where(test func(position int) bool) (positions []int) {
	for position := range l.Columns {
		if test(position) {
			positions = append(positions, position)
		}
	}
	return positions
}

// writable returns the positions of the columns that an insert gives values for.
func (l *Layout) writable() []int {
	return l.where(func(p int) bool { return !l.Columns[p].Computed })
}

// InKey reports whether a position is part of the key.
func (l *Layout) InKey(position int) bool { return slices.Contains(l.Source.Key, position) }

// Declare returns a column as CREATE TABLE lists it. Only the key is NOT NULL:
// the source has checked the rest, and NULL may have to stand in for a value.
func (l *Layout) Declare(position int) string {
	declaration := l.Columns[position].SQL + " " + l.Columns[position].Type
	if column := &l.Columns[position]; column.Packed() {
		return declaration + " AS (" + column.Unpacked(column.pack, column.slot) + ") VIRTUAL"
	}
	if l.InKey(position) || l.session.traits.Types.IsDocumentID(l.Source, position) {
		return declaration + " NOT NULL"
	}
	if l.session.isMySQL() { // where a TIMESTAMP may be NOT NULL by default
		return declaration + " NULL"
	}
	return declaration
}

// KeyClauses returns what declares the key in CREATE TABLE, or after ADD.
func (l *Layout) KeyClauses() []string {
	switch {
	case l.KeyHash != nil:
		return l.KeyHash.Clauses
	case len(l.Source.Key) > 0:
		return []string{"PRIMARY KEY (" + list(l.mapping.KeyParts) + ")"}
	}
	return nil
}

// keyIsCut reports whether rowrelay's own layout indexes only a hash or a prefix of the key.
func (l *Layout) keyIsCut() bool { return !slices.Equal(l.mapping.KeyParts, l.Names(l.Source.Key)) }

// Create returns CREATE TABLE for the layout under a quoted name, with any further columns.
func (l *Layout) Create(name string, further ...string) string {
	declarations := make([]string, len(l.Columns))
	for position := range l.Columns {
		declarations[position] = l.Declare(position)
	}
	if l.Pack() != "" {
		declarations = append(declarations, l.DeclarePack())
	}
	return "CREATE TABLE " + name + " (" + list(slices.Concat(declarations, further, l.KeyClauses())) + ")" + l.session.traits.TableOptions
}

// convert appends the target's form of a value. One that is stored, rather than
// only looked for, is subject to the rule on substitutes.
func (l *Layout) convert(dst []byte, position int, raw []byte, stored bool) ([]byte, typemap.Outcome, error) {
	column := &l.Columns[position]
	dst, outcome, err := column.Convert(dst, raw)
	if err == nil && stored && outcome&typemap.Substituted != 0 {
		err = l.substitute(position, raw, 1)
	}
	if err != nil {
		return dst, outcome, l.valueError(position, err)
	}
	return dst, outcome, nil
}

func (l *Layout) valueError(position int, err error) error {
	return ValueError{fmt.Errorf("column %s: %w", l.Source.Columns[position].Name, err)}
}

// literal returns a value as SQL. The rule on substitutes is left to the caller.
func (l *Layout) literal(position int, value schema.Value) (string, error) {
	if value.State != schema.Present {
		return "NULL", nil
	}
	data, outcome, err := l.convert(nil, position, value.Data, false)
	if err != nil {
		return "", refuse(l.Source.Name.String(), err)
	}
	return string(l.Columns[position].AppendLiteral(nil, data, outcome)), nil
}

func list(parts []string) string { return strings.Join(parts, ", ") }

func allOf(conditions []string) string {
	if len(conditions) == 0 {
		return "1 = 1"
	}
	// SQLite limits the depth of an expression, to which each AND in a row adds.
	const longestRun = 100
	if half := len(conditions) / 2; len(conditions) > longestRun {
		return "(" + allOf(conditions[:half]) + ") AND (" + allOf(conditions[half:]) + ")"
	}
	return strings.Join(conditions, " AND ")
}
