package sqltarget

import (
	"fmt"
	"strings"

	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// refuseMismatched refuses a table in which some column takes no value of a definition's, before a copy writes to it.
// The stream is refused only at such a value, since the next record may give the source's column a type that fits.
func (s *session) refuseMismatched(l *Layout, definition *schema.Table) error {
	mismatched := l.where(func(p int) bool {
		column, source := &l.Columns[p], l.Source.Columns[p]
		now := definition.Position(source.ID)
		isWritten := !column.Computed && !source.Withheld
		return column.Mismatch != nil && isWritten && now >= 0 && definition.Columns[now].Type.Native == source.Type.Native
	})
	if len(mismatched) == 0 {
		return nil
	}
	hasRows, err := s.hasRows(l.SQL, allOf(nil))
	if err != nil {
		return s.explainDDL(err, "read", l.Name, ToWrite)
	}
	var causes, retyped, clauses []string
	for _, p := range mismatched {
		column := &l.Columns[p]
		columnType, more := l.types.Replacement(&l.mapping.Columns[p], column.Existing, hasRows)
		causes, clauses = append(causes, column.Mismatch.Error()), append(clauses, more...)
		retyped = append(retyped, column.Name+" as "+columnType)
	}
	cause := fmt.Errorf("the target can't hold table %s: %s", definition.Name, strings.Join(causes, "; "))
	if len(clauses) == 0 {
		return fault.Refused(cause, "make the table anew with "+list(retyped))
	}
	return fault.Refused(cause, "run: ALTER TABLE "+s.traits.Quote(l.Name)+" "+list(clauses))
}
