package history

import (
	"context"
	"slices"

	"rowrelay/replicator/internal/exclusion"
	"rowrelay/schema"
)

// vital is [exclusion.Rules.Vital] for a shape, which may be nil.
func (h *History) vital(s *shape) (column string, isNamed bool) {
	if s == nil || h.excluded(s.Name) == nil {
		return "", false
	}
	known := h.excluded(s.Name)
	t := s.outline()
	for i, c := range t.Columns {
		t.Columns[i].Origin = h.exclusions.OriginOf(known, s.Name, c.Name)
	}
	var keyNames []string
	if x := s.keyIndex(); x != nil {
		for _, p := range x.Parts {
			if c := s.column(p.Column); c != nil {
				keyNames = append(keyNames, c.Name)
			}
		}
	}
	return h.exclusions.Vital(t, keyNames)
}

// lacks returns the excluded column for want of which a table is left out, or "".
func (h *History) lacks(s *shape) string {
	column, isNamed := h.vital(s)
	if isNamed && h.exclusions.superseded[h.key(s.Name)] != s {
		return ""
	}
	return column
}

// findSuperseded notes the shapes that would be refused, but that their tables no longer have. No setting could cure those.
func (s *step) findSuperseded(ctx context.Context) error {
	for k := range s.touched {
		then := s.shapes[k]
		_, isRefused := s.vital(then)
		if !isRefused || !s.selects(then.Name) {
			continue
		}
		catalog, err := s.Read(ctx, s.conn, []schema.Name{then.Name})
		if err != nil {
			return err
		}
		_, stillIs := s.vital(catalog.shapes[k])
		if !stillIs {
			s.exclusions.superseded[k] = then
			s.exclusions.changed = true
		}
	}
	return nil
}

// noticed returns the tables that the user is to hear of.
func (h *History) noticed() []*exclusion.Table {
	tables := slices.DeleteFunc(h.tracked(), func(t *exclusion.Table) bool { return !h.includes(t.Name) })
	for i, t := range tables {
		tables[i] = t.Clone()
		tables[i].Lacks = h.lacks(h.shapes[h.key(t.Name)])
	}
	return tables
}
