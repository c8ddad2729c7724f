package coerce

import (
	"testing"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

func TestValuesAreKeptRoundedOrRefused(t *testing.T) {
	const refused = "(refused)"
	text := &schema.Type{Kind: schema.Text}
	price := Decimal(&schema.Type{Precision: 4, Scale: 2})
	small := Integer(text, &schema.Type{Base: "tinyint"})
	for _, c := range []struct {
		convert typemap.Converter
		// want has ~ before a substitute.
		raw, want string
	}{
		{price, "1.500", "1.50"}, {price, "-1.005", "~-1.01"}, {price, "99.995", refused},
		{small, "127", "127"}, {small, "2.5", "~3"}, {small, "128", refused},
		{Digits(text), "007", "~007"},
		{Length(2, true), "é ", "~é"}, {Length(2, false), "abc", refused},
		{Date, "2024-02-29 00:00:01", "~2024-02-29"},
		{Fraction(1), "00:00:00.90", "00:00:00.9"}, {Fraction(0), "23:59:59.9+00", "~23:59:59+00"},
		{JSONKeys(text), `{"a":1,"a":2}`, `~{"a":1,"a":2}`},
	} {
		data, outcome, err := c.convert(nil, []byte(c.raw))
		got := string(data)
		if err != nil {
			got = refused
		} else if outcome&typemap.Substituted != 0 {
			got = "~" + got
		}
		if got != c.want {
			t.Errorf("%q gives %q, want %q", c.raw, got, c.want)
		}
	}
}
