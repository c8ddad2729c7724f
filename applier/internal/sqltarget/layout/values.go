package layout

import (
	"bytes"
	"errors"
	"fmt"

	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// ValueError is a value that rowrelay can tell the target won't take.
type ValueError struct{ error }

// RefuseValue returns a [ValueError].
func RefuseValue(err error) error { return ValueError{err} }

// IsValueError reports whether an error has a [ValueError] in its chain.
func IsValueError(err error) bool {
	_, is := errors.AsType[ValueError](err)
	return is
}

// ErrFilledNull is refused whether or not the target is strict, as NULL is in any other column that can't have it.
var ErrFilledNull = errors.New("the value is NULL, which the target's column can't be, and which the server would replace")

// RefuseAt returns the [ValueError] of the column at a position.
func (l *Layout) RefuseAt(position int, err error) error {
	return ValueError{fmt.Errorf("column %s: %w", l.Source.Columns[position].Name, err)}
}

// RefuseRows returns the fault of rows that the target won't take. The subject is their table, and may name a row.
func RefuseRows(subject string, err error) error {
	return fault.Refused(fmt.Errorf("the target refuses table %s: %s", subject, failure.OneLine(err)), CureFor(err))
}

// CureFor returns what to do about a refusal of rows.
func CureFor(err error) string {
	const atSource = "change the row at the source and resync the table"
	unfitting, _ := errors.AsType[ValueError](err)
	if errors.Is(unfitting.error, ErrFilledNull) {
		return "make the target's column a plain one that allows NULL, or " + atSource
	}
	refused, is := errors.AsType[NoEqual](unfitting.error)
	if !is {
		return "change the target so that it takes the row, or " + atSource
	}
	return refused.Cure + ", or " + atSource
}

// Convert appends the target's form of a value. One that is stored, rather than
// only looked for, is subject to [Layout.Substitute].
func (l *Layout) Convert(dst []byte, position int, raw []byte, stored bool) ([]byte, typemap.Outcome, error) {
	dst, outcome, err := l.Columns[position].Convert(dst, raw)
	if err == nil && stored && outcome&typemap.Substituted != 0 {
		err = l.Substitute(position, raw, 1)
	}
	if err != nil {
		return dst, outcome, l.RefuseAt(position, err)
	}
	return dst, outcome, nil
}

// Literal returns a value as SQL, or a [ValueError]. It leaves [Layout.Substitute] to the caller.
func (l *Layout) Literal(position int, value schema.Value) (string, error) {
	if value.State != schema.Present {
		return "NULL", nil
	}
	data, outcome, err := l.Convert(nil, position, value.Data, false)
	if err != nil {
		return "", err
	}
	return string(l.Columns[position].AppendLiteral(nil, data, outcome)), nil
}

// FillsIn reports whether a value is a NULL that the server would replace.
func (l *Layout) FillsIn(position int, value schema.Value) bool {
	return value.State != schema.Present && l.Columns[position].FillsNull
}

// Differ reports whether two of the source's values are unequal.
func Differ(a, b schema.Value) bool { return a.State != b.State || !bytes.Equal(a.Data, b.Data) }
