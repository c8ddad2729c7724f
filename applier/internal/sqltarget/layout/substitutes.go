package layout

import (
	"fmt"
	"slices"

	"rowrelay/applier"
	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// NoEqual is a strict target's refusal of a value that it would have to alter.
type NoEqual struct {
	// Cure has the ways to get the value into the target.
	Cure string
}

func (NoEqual) Error() string { return "the value has no equal in the target" }

// HasNoEqual reports whether a column would get a substitute for a value.
func (l *Layout) HasNoEqual(position int, value schema.Value) bool {
	if value.State != schema.Present {
		return false
	}
	_, outcome, err := l.Columns[position].Convert(nil, value.Data)
	return err == nil && outcome&typemap.Substituted != 0
}

// IsStrict reports whether the table refuses substitutes.
func (l *Layout) IsStrict() bool { return l.mapper.strict }

// MaySubstitute reports whether a write to the table may count substitutes.
func (l *Layout) MaySubstitute() bool {
	return !l.IsStrict() && slices.ContainsFunc(l.Columns, func(c Column) bool { return c.Substitute != "" })
}

// substitution is a column that got substitutes.
type substitution struct {
	layout   *Layout
	position int
}

// Substitute takes a value that has no equal. A strict target refuses it with [NoEqual], and any other counts the rows that get it.
func (l *Layout) Substitute(position int, raw []byte, rows int) error {
	m := l.mapper
	if m.strict {
		return NoEqual{l.cureForSubstitute(position, raw)}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.substituted[substitution{l, position}] += rows
	return nil
}

func (l *Layout) cureForSubstitute(position int, raw []byte) string {
	allow := applier.AllowSubstitutes + " (" + l.Columns[position].Substitute + ")"
	if !l.OwnTypeHolds(position, raw) { // so that no wider column would help
		return allow
	}
	own := l.Mapped(position).Type
	if own == "" {
		return "make the target's column one with no declared type, or " + allow
	}
	return CureByWidening(l.WiderFor(position, raw), own) + ", or " + allow
}

// HasSubstitutes reports whether any have been counted since the last [Mapper.TakeSubstitutes].
func (m *Mapper) HasSubstitutes() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.substituted) > 0
}

// TakeSubstitutes returns a note, without its Seq, for each column that has got substitutes. The count then starts again.
func (m *Mapper) TakeSubstitutes() (notes []applier.Note) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for at, count := range m.substituted {
		source := at.layout.Source
		text := fmt.Sprintf("table %s, column %s: values had no equal in the target: %s",
			source.Name, source.Columns[at.position].Name, at.layout.Columns[at.position].Substitute)
		notes = append(notes, applier.Note{Table: source.ID, Text: text, Count: uint64(count)})
	}
	clear(m.substituted)
	return notes
}

// OwnTypeHolds reports whether the column that rowrelay would make at a position has an equal for a value.
func (l *Layout) OwnTypeHolds(position int, raw []byte) bool { return holds(l.Mapped(position), raw) }

func holds(column *typemap.Column, raw []byte) bool {
	_, outcome, err := column.Convert(nil, raw)
	return err == nil && outcome&typemap.Substituted == 0
}

// WiderFor returns a type for the user's column that also holds a value, or "".
// If only its character set is in the way, it keeps its length.
func (l *Layout) WiderFor(position int, raw []byte) string {
	existing := l.Columns[position].Existing
	wouldHold := func(candidate typemap.Existing) bool {
		column, err := l.types.Adopt(l.Source, position, candidate)
		return err == nil && holds(&column, raw)
	}
	unicode, differs := l.types.InUnicode(existing)
	if differs && wouldHold(unicode) {
		return unicode.Type + " CHARACTER SET " + unicode.Charset + " COLLATE " + unicode.Collation
	}
	types := l.mapper.syntax.Types
	if wider := types.Wider(l.Mapped(position), existing); wider != "" {
		return wider
	}
	// Text that spells a number needs only a wider number.
	number := types.Wider(&typemap.Column{Type: "bigint"}, existing)
	if number != "" && wouldHold(typemap.Existing{Name: existing.Name, Type: number}) {
		return number
	}
	return ""
}

// CureByWidening takes a wider type for the user's column, if one is known, and the type that rowrelay would have given it.
func CureByWidening(wider, own string) string {
	if wider == "" {
		return "give the target's column a wider type, which holds its present values and those of " + own
	}
	return "give the target's column a wider type, such as " + wider
}
