package history

import (
	"slices"

	"rowrelay/schema"
)

// OtherIndexes returns a definition's [schema.Table.OtherIndexes].
func (h *History) OtherIndexes(definition *schema.Table) (names []string) {
	s := h.shapes[h.key(definition.Name)]
	if s == nil {
		return nil
	}
	isLeftOut := func(p part) bool { return p.Column != 0 && definition.Position(p.Column) < 0 }
	key := s.keyIndex()
	for _, x := range s.Indexes {
		isKey := key != nil && x.Name == key.Name
		if !isKey && plainColumns(definition, x) == nil && !slices.ContainsFunc(x.Parts, isLeftOut) {
			names = append(names, x.Name)
		}
	}
	return names
}
