package rowimage

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode/utf8"

	"rowrelay/schema"
	"rowrelay/schema/binread"
)

// document is {"a": [1, "x"]} in binary JSON.
var document = []byte{0, 1, 0, 24, 0, 11, 0, 1, 0, 2, 12, 0, 'a', 2, 0, 12, 0, 5, 1, 0, 12, 10, 0, 1, 'x'}

// description is of d.t (INT, VARCHAR(9), DECIMAL(4,2), DATETIME(3), DOUBLE, JSON), and image is a row of it.
var (
	description = []byte{1, 'd', 0, 1, 't', 0, 6, 3, 15, 246, 18, 5, 245, 7, 9, 0, 4, 2, 3, 8, 4, 0xff}
	image       = append([]byte{
		0, 0xfe, 0xff, 0xff, 0xff, 2, 'h', 'i', 0x8c, 34, 0x99, 0xb2, 0xba, 0xd0, 0, 0, 10,
		0, 0, 0, 0, 0, 0, 0xe0, 0x3f, byte(len(document)), 0, 0, 0,
	}, document...)
)

func keepAll(table *Table) *Decoder {
	types := make([]*schema.Type, len(table.Columns))
	for i := range types {
		types[i] = &[]schema.Type{{}, {Base: "binary", Length: 9}, {Base: "inet6"}, {Base: "uuid"}}[i/8%4]
	}
	return NewDecoder(table, types)
}

func sample(t testing.TB) (decode func() schema.Row) {
	table, err := ParseTable(description)
	if err != nil {
		t.Fatal(err)
	}
	decoder := keepAll(table)
	scratch := new(Scratch)
	present := []byte{0xff}
	var row schema.Row
	return func() schema.Row {
		from := binread.New(image)
		row, err = decoder.Image(row[:0], &from, present, scratch)
		if err != nil {
			t.Fatal(err)
		}
		return row
	}
}

func TestDecodingAllocatesNothing(t *testing.T) {
	decode := sample(t)
	var want schema.Row
	for _, value := range []string{"-2", "hi", "12.34", "2024-02-29 13:00:00.001", "0.5", `{"a": [1, "x"]}`} {
		want = want.AppendData([]byte(value))
	}
	if got := decode(); !bytes.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	if n := testing.AllocsPerRun(10, func() { decode() }); n > 0 {
		t.Errorf("a row takes %v allocations", n)
	}
}

func BenchmarkImage(b *testing.B) {
	decode := sample(b)
	b.SetBytes(int64(len(image)))
	for b.Loop() {
		decode()
	}
}

func FuzzImage(f *testing.F) {
	f.Add(description, image)
	f.Add([]byte{0, 0, 0, 0, 4, 140, 254, 16, 19, 6, 1, 0xf7, 1, 1, 1, 4, 0}, []byte{0, 2, 0, 'x', 1, 1, 1, 0x7f, 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, description, images []byte) {
		table, err := ParseTable(description)
		if err != nil {
			return
		}
		for i := range table.Columns {
			table.Columns[i].Holds(schema.Type{Kind: schema.Text})
		}
		decoder := keepAll(table)
		from := binread.New(images)
		present := bytes.Repeat([]byte{0xff}, len(description))
		for _, read := range []func(schema.Row, *binread.Reader, []byte, *Scratch) (schema.Row, error){decoder.Image, decoder.Patched} {
			row, err := read(nil, &from, present, new(Scratch))
			if got := len(row.Values(nil)); err == nil && got != len(table.Columns) {
				t.Fatalf("got %d values for %d columns", got, len(table.Columns))
			}
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add(document, []byte(nil))
	f.Add(document, append([]byte{replaceOp, 9}, "$.a[last]\x02\x04\x01"...))
	f.Add(document, append([]byte{insertOp, 5}, "$.\"b\"\x02\x04\x00\x02\x06$.a[0]"...))
	f.Add([]byte{jsonOpaque, 246, 4, 4, 2, 0x8c, 34}, []byte(nil))
	f.Fuzz(func(t *testing.T, document, differences []byte) {
		if text, ok := appendPatched(nil, document, differences); ok && utf8.Valid(text) && !json.Valid(text) {
			t.Fatalf("printed %s", text)
		}
	})
}

func FuzzFromQuery(f *testing.F) {
	f.Add([]byte("\x03007\x031e5\xfb"))
	table := &schema.Table{Columns: []schema.Column{{Type: schema.Type{Kind: schema.Int}}, {Type: schema.Type{Kind: schema.Float32}}, {}}}
	f.Fuzz(func(t *testing.T, packet []byte) {
		if row, err := FromQuery(nil, binread.New(packet), table); err == nil && len(row.Values(nil)) != len(table.Columns) {
			t.Fatalf("got the row %q", row)
		}
	})
}
