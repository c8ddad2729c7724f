package postgres

import (
	"testing"

	"rowrelay/schema"
)

func TestMaxTextLength(t *testing.T) {
	for _, c := range []struct {
		of   schema.Type
		want int
	}{
		{schema.Type{Kind: schema.Text, Base: "varchar", Length: 5}, 5},
		{schema.Type{Kind: schema.Text, Base: "text"}, 0},
		{schema.Type{Kind: schema.Other, Base: "macaddr"}, 17},
		{schema.Type{Kind: schema.Other, Base: "macaddr", Defined: &schema.Name{Namespace: "mine", Local: "macaddr"}}, 0},
		{schema.Type{Kind: schema.Enum}, 63},
	} {
		if got := (Codec{}).MaxTextLength(&c.of); got != c.want {
			t.Errorf("%+v: got %d, want %d", c.of, got, c.want)
		}
	}
}
