package history

import (
	"encoding/json"
	"fmt"
	"strconv"

	"rowrelay/internal/fault"
	"rowrelay/schema"
)

const memoVersion = 1

// memo is the JSON in a definition's Memo.
type memo struct {
	Version  int      `json:"version"`
	Shape    *shape   `json:"shape"`
	Database database `json:"database"`
	// Ancestors are the unmirrored tables whose changes cascade to this one
	// without passing through a mirrored table.
	Ancestors []*shape `json:"ancestors,omitempty"`
}

func (h *History) encodeMemo(s *shape, ancestors []*shape) ([]byte, error) {
	m := memo{Version: memoVersion, Shape: h.redacted(s), Database: h.databases[h.fold(s.Name.Namespace)]}
	for _, ancestor := range ancestors {
		m.Ancestors = append(m.Ancestors, h.redacted(ancestor))
	}
	return json.Marshal(m)
}

// redacted returns the shape without any value of a column that isn't mirrored.
func (h *History) redacted(s *shape) *shape {
	r := s.clone()
	for i := range r.Columns {
		c := &r.Columns[i]
		if h.mirrors(s, c) {
			continue
		}
		c.Redacted = c.Redacted || c.Default != nil || len(c.Type.Labels) > 0
		c.Default, c.Backfill = nil, nil
		if hasLabels(c.Type.Kind) { // their number gives the size of a value
			numbers := make([]string, len(c.Type.Labels))
			for j := range numbers {
				numbers[j] = strconv.Itoa(j + 1)
			}
			c.Type = withLabels(c.Type, numbers)
		}
	}
	return r
}

func decodeMemo(table *schema.Table) (memo, error) {
	var m memo
	if err := json.Unmarshal(table.Metadata, &m); err != nil || m.Version != memoVersion || m.Shape == nil {
		return m, fault.Setup(fmt.Errorf("the log's definition of %s is in a format that this release doesn't read", table.Name),
			"run the release that wrote it, or a later one")
	}
	m.Shape.id = table.ID
	return m, nil
}
