package sqltarget

import (
	"errors"
	"fmt"

	"rowrelay/applier"
	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// noEqual is a strict target's refusal of a value that it would have to alter.
type noEqual struct {
	// cure has the ways to get the value into the target.
	cure string
}

func (noEqual) Error() string { return "the value has no equal in the target" }

// errFilledNull is refused whether or not the target is strict, as NULL is in any other column that can't have it.
var errFilledNull = errors.New("the value is NULL, which the target's column can't be, and which the server would replace")

// cureFor returns what to do about a refusal of rows.
func cureFor(err error) string {
	const atSource = "change the row at the source and resync the table"
	unfitting, _ := errors.AsType[ValueError](err)
	if errors.Is(unfitting.error, errFilledNull) {
		return "make the target's column a plain one that allows NULL, or " + atSource
	}
	refused, is := errors.AsType[noEqual](unfitting.error)
	if !is {
		return "change the target so that it takes the row, or " + atSource
	}
	return refused.cure + ", or " + atSource
}

// substitute applies the rule to a value that has no equal: a strict target refuses it, and any other counts the rows that get it.
func (l *Layout) substitute(position int, raw []byte, rows int) error {
	s := l.session
	if !s.options.Strict {
		s.counting.Lock()
		defer s.counting.Unlock()
		s.substituted[substitution{l, position}] += rows
		return nil
	}
	cure := applier.AllowSubstitutes + " (" + l.Columns[position].Substitute + ")"
	// A wider column helps only if the one that rowrelay would have made holds the value.
	own := &l.mapping.Columns[position]
	switch {
	case !holds(own, raw):
	case own.Type == "":
		cure = "make the target's column one with no declared type, or " + cure
	default:
		cure = widen(l.widerFor(position, raw), own.Type) + ", or " + cure
	}
	return noEqual{cure}
}

// widerFor returns a type for the user's column that also holds a value, or "".
// If only its character set is in the way, it keeps its length.
func (l *Layout) widerFor(position int, raw []byte) string {
	existing := l.Columns[position].Existing
	wouldHold := func(candidate typemap.Existing) bool {
		column, err := l.types.Adopt(l.Source, position, candidate)
		return err == nil && holds(&column, raw)
	}
	unicode, differs := existing.InUnicode()
	if differs && wouldHold(unicode) {
		return unicode.Type + " CHARACTER SET " + unicode.Charset + " COLLATE " + unicode.Collation
	}
	types := l.session.traits.Types
	if wider := types.Wider(&l.mapping.Columns[position], existing); wider != "" {
		return wider
	}
	// Text that spells a number needs only a wider number.
	number := types.Wider(&typemap.Column{Type: "bigint"}, existing)
	if number != "" && wouldHold(typemap.Existing{Name: existing.Name, Type: number}) {
		return number
	}
	return ""
}

func holds(column *typemap.Column, raw []byte) bool {
	_, outcome, err := column.Convert(nil, raw)
	return err == nil && outcome&typemap.Substituted == 0
}

func widen(wider, own string) string {
	if wider == "" {
		return "give the target's column a wider type, which holds its present values and those of " + own
	}
	return "give the target's column a wider type, such as " + wider
}

// hasNoEqual reports whether a column would get a substitute for a value.
func (l *Layout) hasNoEqual(position int, value schema.Value) bool {
	if value.State != schema.Present {
		return false
	}
	_, outcome, err := l.Columns[position].Convert(nil, value.Data)
	return err == nil && outcome&typemap.Substituted != 0
}

// fillsIn reports whether a value is a NULL that the server would replace.
func (l *Layout) fillsIn(position int, value schema.Value) bool {
	return value.State != schema.Present && l.Columns[position].FillsNull
}

// countRows leaves no write in flight, so that substitutes may be counted next.
func (s *session) countRows(l *Layout, condition string) (int, error) {
	rows, err := s.query("SELECT count(*) FROM " + l.SQL + " WHERE " + condition)
	if err != nil {
		return 0, err
	}
	return int(number(rows[0][0])), nil
}

// checkBackfill applies the rule to a new column's value in the old rows, if that has no equal. It reports whether to write it.
func (s *session) checkBackfill(l *Layout, position int, backfill schema.Value) (write bool, err error) {
	filled := l.fillsIn(position, backfill)
	if !filled && !l.hasNoEqual(position, backfill) {
		return true, nil
	}
	t := s.tables[l.Source.ID]
	if t != nil && t.Copy == ended && t.Name == l.Name {
		return false, nil // the merge brings each row's own value
	}
	rows, err := s.countRows(l, allOf(nil))
	switch {
	case err != nil || rows == 0:
		return false, err
	case s.options.Strict || filled:
		// A copy names the rows that still have the value, and offers the ways past each.
		reason := fmt.Sprintf("the default of its new column %s has no equal in the target", l.Source.Columns[position].Name)
		return false, needsCopy(reason, l.Source.ID)
	}
	return true, l.substitute(position, backfill.Data, rows)
}

// checkCascade applies the rule to the values that a cascade sets, if it changes any row.
func (s *session) checkCascade(a action, l *Layout) error {
	for position := range l.Columns {
		value, isSet := a.set[position]
		filled := l.fillsIn(position, value)
		if !isSet || !filled && !l.hasNoEqual(position, value) {
			continue
		}
		rows, err := s.countRows(l, a.condition)
		if err != nil || rows == 0 {
			return err
		}
		if filled {
			return s.failRecord(l, l.valueError(position, errFilledNull))
		}
		if err := l.substitute(position, value.Data, rows); err != nil {
			return s.failRecord(l, l.valueError(position, err))
		}
	}
	return nil
}

// failRecord returns the error that a write of the current record would.
func (s *session) failRecord(l *Layout, err error) error {
	w := &Write{Layout: l, from: span{s.seq - 1, s.seq}, change: s.search.current}
	return w.Fail(0, 0, err)
}
