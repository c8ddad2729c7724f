package typemap

import (
	"slices"
	"strings"
	"testing"

	"rowrelay/schema"
)

func TestSmallPagesLimitKeysAndRows(t *testing.T) {
	table := tableOf(schema.Postgres, append([]schema.Type{pg("character varying(250)")}, slices.Repeat([]schema.Type{pg("text")}, 60)...)...)
	table.Key = []int{1}
	for pageBytes, tight := range map[int]bool{4096: true, 8192: false} {
		target := Target{Engine: MySQL, Version: 80400, InnoDB: InnoDB{PageBytes: pageBytes}}
		packed, err := target.Pack(table)
		if err != nil {
			t.Fatal(err)
		}
		m, err := target.Map(packed)
		if err != nil {
			t.Fatal(err)
		}
		if IsPacked(packed) != tight || (m.KeyHash != nil) != tight {
			t.Errorf("with pages of %d bytes, the pack is %q and the key's hash %v", pageBytes, m.Pack, m.KeyHash)
		}
		if part := m.IndexParts([]int{2})[0]; strings.HasSuffix(part, "(192)") != tight {
			t.Errorf("with pages of %d bytes, an index is on %s", pageBytes, part)
		}
	}
}
