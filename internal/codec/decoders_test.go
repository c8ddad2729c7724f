package codec

import (
	"errors"
	"strings"
	"testing"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

func decoders(t testing.TB) map[string]value.Decoder {
	must := func(decoder value.Decoder, err error) value.Decoder {
		if err != nil {
			t.Fatal(err)
		}
		return decoder
	}
	my, pg := For(schema.MySQL), For(schema.Postgres)
	set := &schema.Type{Kind: schema.Set, Labels: []string{"", "a", "b"}}
	text := &schema.Type{Kind: schema.Text, Charset: "ascii"}
	return map[string]value.Decoder{
		"enum":     must(my.TextDecoder(&schema.Type{Kind: schema.Enum, Labels: []string{"a", "b"}})),
		"set":      must(my.TextDecoder(set)),
		"set key":  must(my.KeyDecoder(set)),
		"text":     must(my.TextDecoder(text)),
		"text key": must(my.KeyDecoder(text)),
		"bytea":    pg.BytesDecoder(&schema.Type{Kind: schema.Bytes}),
		"money":    must(pg.TextDecoder(&schema.Type{Kind: schema.Money})),
	}
}

var cases = []struct{ decoder, raw, want string }{
	{"enum", "0", ""}, {"enum", "2", "b"}, {"enum", "3", bad}, {"enum", "", bad},
	{"set", "0", ""}, {"set", "6", "a,b"}, {"set", "7", "~a,b"}, {"set", "8", bad}, {"set key", "7", "~a,b\uFFFF"},
	{"text", "a", "a"}, {"text", "\xE9", "~\uFFFD"}, {"text key", "\xE9", "~\uFFFFE9"},
	{"bytea", `\x00ff`, "\x00\xFF"}, {"bytea", `\x0`, bad}, {"bytea", "00", bad},
	{"money", "-$1,234,567.80", "-1234567.80"}, {"money", "$0.00", "0.00"}, {"money", "1.00", bad}, {"money", "$1.,0", bad},
}

const bad = "(malformed)"

// decode returns what a decoder appends, with ~ before a substitute.
func decode(t *testing.T, decoder value.Decoder, raw string) string {
	t.Helper()
	data := []byte(raw)
	out, exact, err := decoder.Append([]byte("kept"), data)
	if err != nil && !errors.Is(err, value.ErrMalformed) || string(data) != raw {
		t.Errorf("%q gives the error %v, and is then %q", raw, err, data)
	}
	text := strings.TrimPrefix(string(out), "kept")
	switch {
	case err != nil:
		return bad
	case !exact:
		return "~" + text
	}
	return text
}

func TestDecoders(t *testing.T) {
	decoders := decoders(t)
	for _, c := range cases {
		if got := decode(t, decoders[c.decoder], c.raw); got != c.want {
			t.Errorf("%s %q gives %q, want %q", c.decoder, c.raw, got, c.want)
		}
	}
}

func FuzzDecoders(f *testing.F) {
	for _, c := range cases {
		f.Add(c.raw)
	}
	decoders := decoders(f)
	f.Fuzz(func(t *testing.T, raw string) {
		for _, decoder := range decoders {
			decode(t, decoder, raw)
		}
	})
}
