package backfill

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
func TestUpdatedChunkIsTrueAtTheLogsEnd(t *testing.T) {
	table := &schema.Table{ID: 1, Columns: make([]schema.Column, 3), Key: []int{0}}
	text := func(n int) []byte { return fmt.Append(nil, n) }
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 1))
		rows := map[int]schema.Row{}
		w := &window{table: table}
		for key := range 4 {
			rows[key] = schema.Row{}.AppendData(text(key)).AppendData(nil).AppendData(nil)
		}
		seen := maps.Clone(rows)
		seenAfter := random.IntN(9)
		// made are the keys whose rows reach a target without the chunk: by a whole change, or by being read again.
		made := map[int]bool{}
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
			delete(rows, key)
			switch {
			case old == nil:
				change.Op = schema.Insert
				rows[other] = change.After
				made[other] = true
			case random.IntN(4) == 0:
				change = schema.Record{Op: schema.Delete, Table: table, Before: old}
			default:
				if other != key || random.IntN(2) == 0 {
					change.Before = old
				}
				rows[other] = old.Overlay(change.After)
				made[other] = made[other] || other != key || change.After.IsWhole()
			}
			w.keep(&change, uint64(seq))
			if seq == seenAfter {
				seen = maps.Clone(rows)
			}
		}
		s := &chunk{rows: slices.Collect(maps.Values(seen))}
		if _, err := w.update(s); err != nil {
			t.Fatal(err)
		}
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
