package postgres

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/schema"
)

func appendTuple(message []byte, values []schema.Value) []byte {
	message = binary.BigEndian.AppendUint16(message, uint16(len(values)))
	for _, v := range values {
		message = append(message, "tnu"[v.State])
		if v.State == schema.Present {
			message = append(binary.BigEndian.AppendUint32(message, uint32(len(v.Data))), v.Data...)
		}
	}
	return message
}

var sampleTuple = []schema.Value{{Data: []byte("12345")}, {State: schema.Null}, {Data: bytes.Repeat([]byte("x"), 84)}, {State: schema.Absent}}

// Whatever is accepted as an update encodes to the same bytes.
func FuzzChange(f *testing.F) {
	f.Add(appendTuple([]byte("N"), sampleTuple))
	f.Add(appendTuple(append(appendTuple([]byte("K"), sampleTuple), 'N'), sampleTuple))
	f.Add([]byte("N\x00\x04t\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, message []byte) {
		r, c := reader{rest: message}, change{}
		if r.change(schema.Update, len(sampleTuple), &c); r.err() != nil {
			return
		}
		var again []byte
		if c.oldForm != 0 {
			again = appendTuple([]byte{c.oldForm}, c.old)
		}
		if again = append(appendTuple(append(again, 'N'), c.new), r.rest...); !bytes.Equal(again, message) {
			t.Fatalf("%q became %q", message, again)
		}
	})
}

func FuzzRelation(f *testing.F) {
	f.Add([]byte("\x00\x00\x40\x00public\x00a\x00d\x00\x01\x01id\x00\x00\x00\x00\x17\xff\xff\xff\xff"))
	f.Add([]byte("\x00\x00\x40\x00\x00\x00d\xff\xff"))
	f.Fuzz(func(t *testing.T, message []byte) {
		r := reader{rest: message}
		rel := r.relation()
		size := 9 + len(rel.name.Namespace) + len(rel.name.Local)
		for _, column := range rel.columns {
			size += 10 + len(column.name)
		}
		if r.err() == nil && size+len(r.rest) != len(message) {
			t.Fatalf("%q became %+v", message, rel)
		}
	})
}

func FuzzCopyRow(f *testing.F) {
	f.Add("plain", `\N`)
	f.Add("", "\t\n\\\b\f\r\v")
	escape := strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`, "\b", `\b`, "\f", `\f`, "\v", `\v`).Replace
	f.Fuzz(func(t *testing.T, first, last string) {
		var got schema.Row
		d := copyDecoder{def: &schema.Table{Columns: make([]schema.Column, 3)}, emit: func(row schema.Row) error { got = row; return nil }}
		if _, err := d.Write([]byte(first)); err == nil && strings.Count(first, "\t") != 2 {
			t.Fatalf("%q passed as three values", first)
		}
		_, err := d.Write([]byte(escape(first) + "\t\\N\t" + escape(last) + "\n"))
		if want := schema.Row(nil).AppendData([]byte(first)).AppendNull().AppendData([]byte(last)); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

func TestOversizedRowIsRefusedByKey(t *testing.T) {
	def := &schema.Table{Name: schema.Name{Local: "files"}, Columns: []schema.Column{{Name: "id"}, {Name: "body"}}, Key: []int{0}}
	row := binary.AppendUvarint(make(schema.Row, 0, replicator.MaxRowSize+16).AppendData([]byte("7")), replicator.MaxRowSize+2)
	err := checkSize(def, row[:len(row)+replicator.MaxRowSize])
	if fault.Of(err) == nil || !strings.Contains(err.Error(), `files with id = "7"`) {
		t.Fatalf("got %v", err)
	}
}

// discardLog takes records and keeps nothing.
type discardLog struct{ replicator.Log }

func (discardLog) Append(*schema.Record) error { return nil }

// streamOne returns a function that passes one update through a capture.
func streamOne(t testing.TB) func() {
	mirrored := &table{def: &schema.Table{Columns: make([]schema.Column, 4), Key: []int{0}}}
	rel := &relation{bound: true, columns: make([]relationColumn, 4), layout: &layout{table: mirrored, def: mirrored.def, sources: []int{0, 1, 2, 3}, required: []int{0}}}
	c := &capture{log: replicator.Host{Log: discardLog{}}, origin: &schema.Origin{}, relations: map[uint32]*relation{1: rel}}
	message, ctx := appendTuple(slices.Concat([]byte("w"), make([]byte, 24), []byte("U\x00\x00\x00\x01N")), sampleTuple), t.Context()
	return func() {
		if err := c.handle(ctx, message); err != nil {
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

func BenchmarkCopiedRow(b *testing.B) {
	d := copyDecoder{def: &schema.Table{Columns: make([]schema.Column, 4)}, emit: func(schema.Row) error { return nil }}
	line := []byte("12345\t\\N\t" + strings.Repeat("x", 84) + "\t0\n")
	for b.Loop() {
		if _, err := d.Write(line); err != nil {
			b.Fatal(err)
		}
	}
}
