package rowbuf_test

import (
	"encoding/binary"
	"strings"
	"testing"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/rowbuf"
	"rowrelay/schema"
)

func TestOversizedRowIsRefusedByKey(t *testing.T) {
	def := &schema.Table{Name: schema.Name{Local: "files"}, Columns: []schema.Column{{Name: "id"}, {Name: "body"}}, Key: []int{0}}
	row := binary.AppendUvarint(make(schema.Row, 0, replicator.MaxRowSize+16).AppendData([]byte("7")), replicator.MaxRowSize+2)
	err := rowbuf.CheckSize(def, row[:len(row)+replicator.MaxRowSize])
	if fault.Of(err) == nil || !strings.Contains(err.Error(), `files with id = "7"`) {
		t.Fatalf("got %v", err)
	}
}

func TestOnlyASmallBufferIsKept(t *testing.T) {
	for size, kept := range map[int]bool{4 << 10: true, 4 << 20: false} {
		if got := rowbuf.Recycle(make(schema.Row, size)); len(got) != 0 || (cap(got) == size) != kept {
			t.Errorf("a buffer of %d became one of %d", size, cap(got))
		}
	}
}
