package dialect

import (
	"database/sql/driver"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"rowrelay/schema"
)

func TestRenameInTurnSwapsNames(t *testing.T) {
	holders := map[string]string{"a": "first", "b": "second"}
	for _, rename := range RenameInTurn([]Renaming{{"a", "b"}, {"b", "a"}}) {
		if _, taken := holders[rename.To]; taken {
			t.Fatalf("%s is renamed to %s, which is taken", rename.From, rename.To)
		}
		holders[rename.To] = holders[rename.From]
		delete(holders, rename.From)
	}
	if !maps.Equal(holders, map[string]string{"a": "second", "b": "first"}) {
		t.Errorf("got %v", holders)
	}
}

type fixedRows [][]driver.Value

func (r *fixedRows) Columns() []string { return []string{"a", "b"} }
func (r *fixedRows) Close() error      { return nil }

func (r *fixedRows) Next(cells []driver.Value) error {
	if len(*r) == 0 {
		return io.EOF
	}
	copy(cells, (*r)[0])
	*r = (*r)[1:]
	return nil
}

func TestScanSpellsTheDriversValues(t *testing.T) {
	var got []string
	rows := &fixedRows{{int64(-1), nil}, {0.5, []byte("")}, {"x", true}}
	err := scanRows(t.Context(), rows, func(values []schema.Value) error {
		got = append(got, fmt.Sprintf("%s %t", values[0].Data, values[1].State == schema.Null))
		return nil
	})
	if !slices.Equal(got, []string{"-1 true", "0.5 false"}) || err == nil || !strings.Contains(err.Error(), "bool") {
		t.Errorf("got %q, %v", got, err)
	}
}
