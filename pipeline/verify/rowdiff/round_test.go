package rowdiff

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"rowrelay/applier"
	"rowrelay/schema"
)

// verbatim is a target that keeps values as they are, but has 0 for NaN.
type verbatim struct{ applier.TargetTable }

func (verbatim) Expected(dst []byte, _ int, raw []byte) ([]byte, bool, error) {
	if string(raw) == "NaN" {
		return append(dst, '0'), true, nil
	}
	return append(dst, raw...), false, nil
}
func (verbatim) Stored(dst []byte, _ int, data []byte) []byte { return append(dst, data...) }
func (verbatim) Computes(int) bool                            { return false }
func (verbatim) Shared() bool                                 { return false }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func rowOf(key, value int) schema.Row {
	return schema.Row{}.AppendData(fmt.Appendf(nil, "%0100d", key)).AppendData(fmt.Append(nil, value))
}

// The source is read at one moment of the changes, the target at a later one, and the log goes on past both.
func TestOnlyPlantedFaultsAreFound(t *testing.T) {
	for seed, size := range append([]int{100_000}, make([]int, 200)...) {
		size = max(size, 10)
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		table := &schema.Table{Columns: make([]schema.Column, 2)}
		if seed%2 == 0 {
			table.Key = []int{0}
		}
		r := NewRound(table, verbatim{}, Scratch{Folder: t.TempDir()}, nil)
		r.passSize = 50 << 10
		rows := map[int]schema.Row{}
		for key := range size {
			rows[key] = rowOf(key, 0)
		}
		read := 1 + random.Uint64N(20)
		checkpoint := 20 + random.Uint64N(10)
		var source, target map[int]schema.Row
		for seq := uint64(1); seq <= 30; seq++ {
			key := 2 + random.IntN(8)
			change := schema.Record{Seq: seq, Op: schema.Update, Before: rows[key], After: rowOf(key, random.IntN(3))}
			rows[key] = change.After
			if change.Before == nil {
				change.Op = schema.Insert
			} else if random.IntN(3) == 0 {
				change.Op = schema.Delete
				change.After = nil
				delete(rows, key)
			}
			must(t, r.Change(&change))
			if seq == read {
				source = maps.Clone(rows)
			}
			if seq == checkpoint {
				target = maps.Clone(rows)
			}
		}
		target[0], target[-1] = rowOf(0, 9), rowOf(-1, 0)
		delete(target, 1)
		for _, row := range source {
			must(t, r.Source(row))
		}
		for _, row := range target {
			must(t, r.Target(row.Values(nil)))
		}
		var outcome Outcome
		must(t, r.Match(t.Context(), checkpoint, &outcome))
		want := map[Kind]int64{Changed: 1, Missing: 1, Extra: 1}
		if table.Key == nil {
			want = map[Kind]int64{Missing: 2, Extra: 2}
		}
		if !maps.Equal(outcome.Counts, want) || outcome.Undecided() > 0 || (r.source.file != nil) != (seed == 0) {
			t.Fatalf("seed %d: got %v and %d undecided, want %v", seed, outcome.Counts, outcome.Undecided(), want)
		}
		r.Close()
	}
}

func TestSubstitutesAreCountedAtTheCheckpoint(t *testing.T) {
	row := func(key, value string) schema.Row {
		return schema.Row{}.AppendData([]byte(key)).AppendData([]byte(value))
	}
	count := func(r *Round, source, target []schema.Row) int64 {
		defer r.Close()
		for _, row := range source {
			must(t, r.Source(row))
		}
		for _, row := range target {
			must(t, r.Target(row.Values(nil)))
		}
		var outcome Outcome
		must(t, r.Match(t.Context(), 4, &outcome))
		return outcome.Substitutes[1].Count
	}
	table := &schema.Table{Columns: make([]schema.Column, 2), Key: []int{0}}
	r := NewRound(table, verbatim{}, Scratch{}, nil)
	for i, change := range []schema.Record{
		{Op: schema.Update, After: row("cured", "0")},
		{Op: schema.Update, After: schema.Row{}.AppendData([]byte("unchanged")).Append(schema.Value{State: schema.Absent})},
		{Op: schema.Delete, Before: row("deleted", "NaN")},
		{Op: schema.Insert, After: row("new", "NaN")},
		{Op: schema.Insert, After: row("too late", "NaN")},
	} {
		change.Seq = uint64(i + 1)
		must(t, r.Change(&change))
	}
	source := []schema.Row{row("cured", "NaN"), row("unchanged", "NaN"), row("deleted", "NaN"), row("skipped", "NaN")}
	if got := count(r, source, []schema.Row{row("cured", "0"), row("unchanged", "0"), row("new", "0")}); got != 2 {
		t.Errorf("got %d substitutes, want 2", got)
	}

	r = NewRound(&schema.Table{Columns: table.Columns}, verbatim{}, Scratch{}, nil)
	zero := row("a", "0")
	if got := count(r, []schema.Row{row("a", "NaN"), zero, row("a", "NaN")}, []schema.Row{zero, zero, zero}); got != 2 {
		t.Errorf("got %d substitutes without a key, want 2", got)
	}
}

func TestKeysThatTheTargetMergesAreMissing(t *testing.T) {
	r := NewRound(&schema.Table{Columns: make([]schema.Column, 2), Key: []int{0}}, verbatim{}, Scratch{}, nil)
	defer r.Close()
	must(t, r.Source(rowOf(1, 0)))
	must(t, r.Source(rowOf(1, 0)))
	must(t, r.Target(rowOf(1, 0).Values(nil)))
	var outcome Outcome
	must(t, r.Match(t.Context(), 1, &outcome))
	if !maps.Equal(outcome.Counts, map[Kind]int64{Missing: 1}) {
		t.Fatal(outcome.Counts)
	}
}
