package cascade

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"rowrelay/schema"
	"rowrelay/testenv/damage"
	"rowrelay/wal"
	"rowrelay/wal/pebbledb"
)

var errCrash = errors.New("the process has ended")

// rig is a log in memory, and an index on a real store.
type rig struct {
	*Index
	t            *testing.T
	store        *wal.Store
	records      []schema.Record
	tables       map[schema.TableID]*schema.Table
	gaps         []Gap
	olderMayLead bool
	// crashEvery, if set, ends the index's run after so many writes. largest is the most bytes that one had.
	crashEvery, writes, largest int
}

func newRig(t *testing.T, tables ...*schema.Table) *rig {
	store, err := wal.Open(pebbledb.Disk{FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler), Fatal: damage.Exit}, "/wal")
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	r := &rig{t: t, store: store, tables: map[schema.TableID]*schema.Table{}}
	r.open()
	for _, table := range tables {
		r.tables[table.ID] = table
		r.log(schema.Define, table, "", "")
	}
	for _, table := range tables {
		r.log(schema.CopyBegin, table, "", "")
	}
	return r
}

func (r *rig) write(write wal.Write) error {
	size := 0
	for step := range write.Steps(0) {
		must(r.t, r.store.Apply(step, nil))
		size += len(step)
	}
	r.writes, r.largest = r.writes+1, max(r.largest, size)
	if r.crashEvery > 0 && r.writes%r.crashEvery == 0 {
		return errCrash
	}
	return nil
}

func (r *rig) open() {
	report := func(gap Gap) error {
		r.gaps = append(r.gaps, gap)
		return nil
	}
	host := Host{Store: r.store, Keys: "i/", Write: r.write, Report: report, OlderMayLead: func() bool { return r.olderMayLead }}
	index, err := Open(host, r.end())
	must(r.t, err)
	r.Index, index.writeSize = index, 64<<10
	for _, record := range r.records[:index.Position()] {
		if record.Op == schema.Define {
			index.Define(record.Table)
		}
	}
}

func (r *rig) end() uint64 { return uint64(len(r.records)) }

// log takes rows as their values joined by "|", with N for NULL and ? for an absent one.
func (r *rig) log(op schema.Op, table *schema.Table, before, after string) {
	parse := func(text string) (row schema.Row) {
		for value := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == '|' }) {
			row = row.Append(schema.Value{Data: []byte(value), State: map[string]schema.State{"N": schema.Null, "?": schema.Absent}[value]})
		}
		return row
	}
	record := schema.Record{Op: op, Seq: r.end() + 1, Table: table, Before: parse(before), After: parse(after), Origin: &schema.Origin{}}
	r.records = append(r.records, record)
}

func (r *rig) endCopies() {
	for _, table := range r.tables {
		r.log(schema.CopyEnd, table, "", "")
	}
}

// cascade logs one, applies the log through any crash, and returns the expansion.
func (r *rig) cascade(table *schema.Table, before, after string) (changes []string) {
	r.log(schema.Cascade, table, before, after)
	for r.Saved() < r.end() {
		err := r.Apply(r.records[r.Position():])
		if err == nil {
			err = r.Save()
		}
		if errors.Is(err, errCrash) {
			r.open()
			continue
		}
		must(r.t, err)
	}
	definitions := func(id schema.TableID, _ uint32) (*schema.Table, error) { return r.tables[id], nil }
	must(r.t, r.Expansion(r.end(), 0, definitions, func(change schema.Record) bool {
		id, _ := change.Before.Next()
		changes = append(changes, fmt.Sprintf("%d: %d/%s %q", change.Part, change.Table.ID, id.Data, change.After))
		return true
	}))
	return changes
}

func (r *rig) expectGaps(want ...string) {
	r.t.Helper()
	var got []string
	for _, gap := range r.gaps {
		got = append(got, fmt.Sprint(gap.Tables, " since ", gap.Since))
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("got the gaps %q, want %q", got, want)
	}
}

// child has an id and a column that refers to its parent's.
func child(id, parent schema.TableID, onDelete schema.Action) *schema.Table {
	integer := schema.Type{Kind: schema.Int}
	return &schema.Table{
		ID: id, Version: 1, Key: []int{0}, Columns: []schema.Column{{ID: 1, Type: integer}, {ID: 2, Type: integer}},
		ForeignKeys: []schema.ForeignKey{
			{Columns: []schema.ColumnID{2}, Parent: parent, ParentColumns: []schema.ColumnID{1}, OnDelete: onDelete},
		},
	}
}

func TestALargeCascadeIsTheSameThroughCrashesAndTakesSmallWrites(t *testing.T) {
	const rows = 3000
	run := func(crashEvery int) []string {
		middle, last := child(1, 0, schema.CascadeAction), child(2, 1, schema.SetNullAction)
		r := newRig(t, middle, last)
		for i := range rows {
			r.log(schema.Read, middle, "", fmt.Sprint(i, "|", i%2))
			r.log(schema.Read, last, "", fmt.Sprint(i, "|", i/3))
		}
		r.endCopies()
		r.crashEvery = crashEvery
		changes := r.cascade(middle, "?|1", "")
		if r.writes < 4 || r.largest > 2*r.writeSize {
			t.Errorf("it took %d writes of up to %d bytes", r.writes, r.largest)
		}
		r.expectGaps()

		r.crashEvery = 0
		must(t, r.Sweep(r.end()))
		must(t, r.Save())
		if left, _ := r.store.List(r.host.Keys.expansions()); len(left) > 0 {
			t.Errorf("%d parts are left after the sweep", len(left))
		}
		return changes
	}
	whole := run(0)
	if len(whole) != rows || !strings.HasPrefix(whole[rows-1], strconv.Itoa(rows)+": 1/") {
		t.Fatalf("got %d changes, which end with %q", len(whole), whole[len(whole)-1:])
	}
	if !slices.Equal(run(1), whole) {
		t.Error("crashes change the expansion")
	}
}

func TestACopyUnderWayAnswersOnlyForItsOwnRows(t *testing.T) {
	middle, last := child(1, 0, schema.CascadeAction), child(2, 1, schema.CascadeAction)
	r := newRig(t, middle, last)
	r.log(schema.CopyEnd, last, "", "")
	r.log(schema.Read, middle, "", "7|1")
	if got := r.cascade(middle, "?|1", ""); !slices.Equal(got, []string{`1: 1/7 ""`}) {
		t.Errorf("got %q", got)
	}
	r.expectGaps("[1] since 3", "[2] since 7")
}

func TestAStaleMarkCountsFromItsRecordOn(t *testing.T) {
	table := child(1, 0, schema.CascadeAction)
	r := newRig(t, table)
	r.log(schema.Read, table, "", "7|1")
	r.endCopies()
	key, value := r.host.Keys.StaleMark(table.ID, r.end()+1)
	must(t, r.write(wal.Write{Puts: map[string][]byte{key: value}}))
	r.log(schema.Cascade, table, "?|2", "")
	if got := r.cascade(table, "?|1", ""); got != nil {
		t.Errorf("got %q from rows that are stale", got)
	}
	r.expectGaps("[1] since 6")
}

func TestAnIndexThatAnOlderReleaseMayHavePassedStartsAnew(t *testing.T) {
	table := child(1, 0, schema.CascadeAction)
	r := newRig(t)
	r.olderMayLead = true
	r.state.OlderMayLead = true
	r.tables[table.ID] = table
	r.log(schema.Define, table, "", "")
	r.log(schema.CopyBegin, table, "", "")
	r.endCopies()
	r.cascade(table, "?|1", "")
	r.expectGaps()
	r.open()
	if r.Covers(r.end()) {
		t.Error("it claims the earlier cascade")
	}
	r.cascade(table, "?|1", "")
	r.expectGaps("[1] since 5")
}

func TestASetNullThatMayMeetAnotherActionIsAGap(t *testing.T) {
	table := child(1, 0, schema.SetNullAction)
	table.ForeignKeys = append(table.ForeignKeys, schema.ForeignKey{Columns: []schema.ColumnID{1, 2}, OnDelete: schema.CascadeAction})
	r := newRig(t, table)
	r.log(schema.Read, table, "", "7|1")
	r.endCopies()
	r.cascade(table, "?|2", "?|N")
	r.expectGaps()
	if got := r.cascade(table, "?|1", "?|N"); got != nil {
		t.Errorf("got %q", got)
	}
	r.expectGaps("[1] since 6")
}
