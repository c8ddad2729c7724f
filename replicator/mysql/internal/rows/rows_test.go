package rows_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/replicator/mysql/internal/journal"
	"rowrelay/replicator/mysql/internal/rows"
	"rowrelay/schema"
)

// The table map is of d.parent (id TINYINT), whose deletions and updates cascade to d.child (parent TINYINT).
var (
	tableMap = binlog.TableMap{Number: 7, Description: []byte("\x01d\x00\x06parent\x00\x01\x01\x00\x00")}
	tinyint  = schema.Type{Kind: schema.Int, Base: "tinyint", Length: 1}
	child    = &schema.Table{ID: 2, Columns: []schema.Column{{Type: tinyint}}}
	parent   = &history.Table{
		Definition:    &schema.Table{ID: 1, Columns: []schema.Column{{Type: tinyint}}, Key: []int{0}},
		Layout:        []history.Field{{Name: "id", Type: tinyint}},
		Transactional: true,
		References: []history.Reference{
			{ParentFields: []int{0}, Child: child, ChildColumns: []int{0}, OnDelete: schema.CascadeAction, OnUpdate: schema.CascadeAction},
		},
	}
)

type fakeHistory struct{ rows.History }

func (fakeHistory) Lookup(_, _ string) *history.Table  { return parent }
func (fakeHistory) ByID(schema.TableID) *history.Table { return nil }

func (fakeHistory) SideEffects(context.Context, history.Conn, schema.Name) ([]schema.TableID, string, error) {
	return nil, "", nil
}

// fakeLog has a line for each record, with its table and the only value of each image.
type fakeLog struct {
	replicator.Log
	lines []string
}

func (l *fakeLog) Stale(id schema.TableID, _ string) {
	l.lines = append(l.lines, fmt.Sprint("stale ", id))
}

func (l *fakeLog) Append(r *schema.Record) error {
	line := fmt.Sprint(r.Table.ID, ":")
	for _, v := range slices.Concat(r.Before.Values(nil), r.After.Values(nil)) {
		line += " " + string(v.Data)
	}
	l.lines = append(l.lines, line)
	return nil
}

func TestWhatAnEventLogs(t *testing.T) {
	for name, c := range map[string]struct {
		change   binlog.Change
		images   string // each is a bitmap of nulls and a value
		given    rows.Circumstances
		uncopied schema.TableID
		want     []string
	}{
		"inserts":                           {change: binlog.Insert, images: "\x00\x05\x00\x06", want: []string{"1: 5", "1: 6"}},
		"a deletion, after its cascade":     {change: binlog.Delete, images: "\x00\x05", want: []string{"2: 5", "1: 5"}},
		"a new key, before its cascade":     {change: binlog.Update, images: "\x00\x05\x00\x06", want: []string{"1: 5 6", "2: 5 6"}},
		"an update that keeps the key":      {change: binlog.Update, images: "\x00\x05\x00\x05", want: []string{"1: 5 5"}},
		"an image that is cut short":        {change: binlog.Delete, images: "\x00", want: []string{"stale 1", "stale 2"}},
		"a parent that awaits a first copy": {change: binlog.Delete, images: "\x00\x05", uncopied: 1, want: []string{"2: 5"}},
		"the same in an XA transaction": {
			change: binlog.Delete, images: "\x00\x05", uncopied: 1, given: rows.Circumstances{Prepared: true},
			want: []string{"2: 5", "1: 5"},
		},
		"a rolled back event": {change: binlog.Insert, images: "\x00\x05", given: rows.Circumstances{RolledBack: true}},
		"an event in a gap": {
			change: binlog.Insert, images: "\x00\x05", given: rows.Circumstances{Distrust: "gap"}, want: []string{"stale 1"},
		},
	} {
		log := &fakeLog{}
		j := journal.New(log, replicator.State{}, func() (*schema.Origin, uint64) { return nil, 0 })
		j.AwaitFirstCopy(c.uncopied)
		w := rows.NewWriter(j, nil, nil)
		w.SetHistory(fakeHistory{})
		w.AddTableMap(tableMap)
		event := binlog.Rows{
			Change: c.change, Table: 7, Cascades: true, Columns: 1, Before: []byte{1}, After: []byte{1}, Images: []byte(c.images),
		}
		matters, err := w.Write(t.Context(), &event, c.given)
		if err != nil || matters != (c.want != nil) || !slices.Equal(log.lines, c.want) {
			t.Errorf("%s: logged %q (%t, %v), want %q", name, log.lines, matters, err, c.want)
		}
	}
}
