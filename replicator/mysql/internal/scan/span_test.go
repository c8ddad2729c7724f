package scan

import (
	"testing"

	"rowrelay/replicator"
	"rowrelay/schema"
)

func keyOf(values ...string) (key schema.Row) {
	for _, value := range values {
		key = key.AppendData([]byte(value))
	}
	return key
}

func TestSpans(t *testing.T) {
	table := &schema.Table{Key: []int{1, 0}, Columns: []schema.Column{
		{Name: "code", Type: schema.Type{Kind: schema.Text, Charset: "latin1"}},
		{Name: "size", Type: schema.Type{Kind: schema.Enum, Labels: []string{"s", "m", "l"}}},
	}}
	for want, span := range map[string]replicator.Span{
		"":                                 {},
		" ORDER BY `size`, `code` LIMIT 5": {Limit: 5},
		" WHERE `size` IN (NULL, 2, 3) OR `size` = 1 AND `code` > _latin1 X'27' ORDER BY `size`, `code` LIMIT 5": {
			Limit: 5, After: keyOf("1", "'"),
		},
		" WHERE `size` = 1 AND `code` = _latin1 X'61' OR `size` = 3 AND `code` = _latin1 X''": {
			Keys: []schema.Row{keyOf("1", "a"), keyOf("3", "")},
		},
	} {
		if got := spanSQL(table, span); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestOnlyWholeAndExactKeysSort(t *testing.T) {
	columns := []schema.Column{{Type: schema.Type{Kind: schema.Text}}, {Type: schema.Type{Kind: schema.Float64}}}
	for _, c := range []struct {
		key, prefixes []int
		want          bool
	}{{[]int{0}, nil, true}, {nil, nil, false}, {[]int{0}, []int{10}, false}, {[]int{0, 1}, nil, false}} {
		if got := HasSortableKey(&schema.Table{Columns: columns, Key: c.key, KeyPrefixes: c.prefixes}); got != c.want {
			t.Errorf("the key %v with the prefixes %v sorts: %t", c.key, c.prefixes, got)
		}
	}
}
