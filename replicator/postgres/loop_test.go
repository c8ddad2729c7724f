package postgres

import (
	"bytes"
	"testing"

	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/fake"
	"rowrelay/replicator/postgres/internal/history"
	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/replicator/postgres/internal/rows"
	"rowrelay/schema"
)

// discardLog takes records and keeps nothing.
type discardLog struct{}

func (discardLog) Append(*schema.Record) error { return nil }

// streamOne returns a function that passes one update through a capture.
func streamOne(t testing.TB) func() {
	columns := []string{"id", "a", "b", "c"}
	cat := fake.Catalog(fake.Class(1, "t", columns...))
	h := history.New(history.Saved{}, history.Config{Log: &fake.Log{}, Catalogs: &fake.Catalogs{View: &catalog.View{Catalog: cat}}})
	h.Announce(fake.Relation(1, "t", columns...))
	c := &capture{rows: rows.NewWriter(discardLog{}, h, nil), inTransaction: true}
	c.rows.Begin(&schema.Origin{})
	frame := fake.Change(pgoutput.KindUpdate, 1, schema.Value{Data: []byte("12345")}, schema.Value{State: schema.Null},
		schema.Value{Data: bytes.Repeat([]byte("x"), 84)}, schema.Value{State: schema.Absent})
	ctx := t.Context()
	var message pgoutput.Message
	return func() {
		message.Reset(frame)
		if err := c.handle(ctx, &message); err != nil {
			t.Fatal(err)
		}
	}
}

func TestStreamedRowAllocatesNothing(t *testing.T) {
	if allocations := testing.AllocsPerRun(1000, streamOne(t)); allocations > 0 {
		t.Errorf("a row takes %v allocations", allocations)
	}
}

func BenchmarkStreamedRow(b *testing.B) {
	for run := streamOne(b); b.Loop(); {
		run()
	}
}
