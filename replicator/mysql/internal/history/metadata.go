package history

import (
	"encoding/json"
	"fmt"
	"strconv"

	"rowrelay/internal/fault"
	"rowrelay/schema"
)

const metadataVersion = 1

// metadata is the JSON in a definition's Metadata.
type metadata struct {
	Version  int      `json:"version"`
	Shape    *shape   `json:"shape"`
	Database database `json:"database"`
	// Ancestors are the unmirrored tables whose changes cascade to this one
	// without passing through a mirrored table.
	Ancestors []*shape `json:"ancestors,omitempty"`
}

func (h *History) encodeMetadata(s *shape, ancestors []*shape) ([]byte, error) {
	m := metadata{Version: metadataVersion, Shape: h.redacted(s), Database: h.databases[h.fold(s.Name.Namespace)]}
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
		c.Default = nil
		c.Backfill = nil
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

func decodeMetadata(table *schema.Table) (metadata, error) {
	var m metadata
	if err := json.Unmarshal(table.Metadata, &m); err != nil || m.Version != metadataVersion || m.Shape == nil {
		return m, fault.Setup(fmt.Errorf("the log's definition of %s is in a format that this release doesn't read", table.Name),
			"run the release that wrote it, or a later one")
	}
	m.Shape.id = table.ID
	return m, nil
}
