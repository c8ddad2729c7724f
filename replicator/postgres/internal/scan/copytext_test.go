package scan

import (
	"bytes"
	"strings"
	"testing"

	"rowrelay/schema"
)

func FuzzCopyRow(f *testing.F) {
	f.Add("plain", `\N`)
	f.Add("", "\t\n\\\b\f\r\v")
	escape := strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`, "\b", `\b`, "\f", `\f`, "\v", `\v`).Replace
	f.Fuzz(func(t *testing.T, first, last string) {
		var got schema.Row
		keep := func(row schema.Row) error {
			got = row
			return nil
		}
		d := copyDecoder{def: &schema.Table{Columns: make([]schema.Column, 3)}, emit: keep}
		if _, err := d.Write([]byte(first)); err == nil && strings.Count(first, "\t") != 2 {
			t.Fatalf("%q passed as three values", first)
		}
		_, err := d.Write([]byte(escape(first) + "\t\\N\t" + escape(last) + "\n"))
		if want := schema.Row(nil).AppendData([]byte(first)).AppendNull().AppendData([]byte(last)); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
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
