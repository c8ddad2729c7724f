package sqltarget

import (
	"fmt"
	"slices"

	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// recopySpelled asks for a copy of the tables in which an earlier release gave a user's column the text of values that
// now arrive in the column's own form. Changes would miss such rows, or leave the two forms side by side.
func (s *session) recopySpelled() error {
	earlier := slices.DeleteFunc(s.all(), func(t *table) bool { return t.ByValue || t.Dropped || s.feed.Stale(t.ID) })
	if len(earlier) == 0 {
		return nil
	}
	names := make([]schema.Name, len(earlier))
	for i, t := range earlier {
		names[i] = t.Name
	}
	found, err := s.describeAll(names...)
	if err != nil {
		return err
	}
	var spelled []schema.TableID
	for i, t := range earlier {
		if found[i] == nil {
			continue // which is cause for a copy by itself
		}
		isSpelled, err := s.isSpelled(t, found[i])
		if err != nil {
			return blame(t.ID, err)
		}
		if isSpelled {
			spelled = append(spelled, t.ID)
			continue
		}
		e := t.entry
		e.ByValue = true
		s.keep(e)
	}
	if spelled != nil {
		return needsCopy("an earlier release wrote a column's values as their text", spelled...)
	}
	return nil
}

// isSpelled refuses a table whose copy could not tell which rows are which, if the user has something there to lose.
func (s *session) isSpelled(t *table, found *Found) (bool, error) {
	k, err := s.sinkAsFound(&t.entry, found, false)
	if err != nil {
		return false, err
	}
	l := k.layout
	spelled := l.where(func(p int) bool {
		column := &l.Columns[p]
		return column.Existing != typemap.Existing{} && !column.Computed && l.types.WasSpelled(&l.mapping.Columns[p], column.Existing)
	})
	identifying := slices.DeleteFunc(slices.Clone(spelled), func(p int) bool { return len(l.Source.Key) > 0 && !l.InKey(p) })
	if len(identifying) > 0 && (k.extra || t.Shared) {
		cause := fmt.Errorf("an earlier release wrote %s of table %s as text, and values now arrive in the column's own form",
			list(l.Names(identifying)), t.Definition.Name)
		return false, fault.Refused(cause, "convert those values in the target, so that a copy knows their rows, and resync the table")
	}
	return len(spelled) > 0, nil
}
