package pipeline

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"rowrelay/schema"
)

// A read may have seen any start of the window's changes.
func TestUpdatedSliceIsTrueAtTheLogsEnd(t *testing.T) {
	table := &schema.Table{ID: 1, Columns: make([]schema.Column, 3), Key: []int{0}}
	text := func(n int) []byte { return fmt.Append(nil, n) }
	for seed := range uint64(3000) {
		random, rows, w := rand.New(rand.NewPCG(seed, 1)), map[int]schema.Row{}, &window{table: table}
		for key := range 4 {
			rows[key] = schema.Row{}.AppendData(text(key)).AppendData(nil).AppendData(nil)
		}
		// made are the keys whose rows reach a target without the slice: by a whole change, or by being read again.
		seen, seenAfter, made := maps.Clone(rows), random.IntN(9), map[int]bool{}
		for seq := 1; seq <= 8; seq++ {
			key, other := random.IntN(6), random.IntN(6)
			if rows[other] != nil || random.IntN(2) == 0 {
				other = key
			}
			change := schema.Record{Op: schema.Update, Table: table, After: schema.Row{}.AppendData(text(other))}
			for range 2 {
				if rows[key] != nil && random.IntN(2) == 0 {
					change.After = change.After.AppendAbsent()
				} else {
					change.After = change.After.AppendData(text(seq))
				}
			}
			old := rows[key]
			switch delete(rows, key); {
			case old == nil:
				change.Op, rows[other], made[other] = schema.Insert, change.After, true
			case random.IntN(4) == 0:
				change.Op, change.Before, change.After = schema.Delete, old, nil
			default:
				if other != key || random.IntN(2) == 0 {
					change.Before = old
				}
				rows[other], made[other] = old.Overlay(change.After), made[other] || other != key || change.After.IsWhole()
			}
			if w.note(&change, uint64(seq)); seq == seenAfter {
				seen = maps.Clone(rows)
			}
		}
		s := &slice{rows: slices.Collect(maps.Values(seen))}
		_, err := w.update(s)
		must(t, err)
		for key, row := range rows {
			at := slices.IndexFunc(s.rows, func(r schema.Row) bool { return bytes.Equal(r, row) })
			if at >= 0 {
				s.rows[at] = nil
			} else if !made[key] {
				t.Fatalf("seed %d: the row %q is lost", seed, row)
			}
		}
		if slices.ContainsFunc(s.rows, func(r schema.Row) bool { return r != nil }) {
			t.Fatalf("seed %d: the source doesn't have %q", seed, s.rows)
		}
	}
}
