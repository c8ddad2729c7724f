// Package feedtest is a change log in memory, for testing targets.
//
//	log := feedtest.New()
//	log.Copy(table, feedtest.Row("1", "apple"))
//	log.Commit(schema.Record{Op: schema.Delete, Table: table, Before: feedtest.Row("1", feedtest.Absent)})
//	run := log.Start(t, target) // runs target.Apply in the background, under a new fence
//	run.CatchUp(t)              // waits until all is delivered
package feedtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"rowrelay/applier"
	"rowrelay/schema"
)

// Texts that [Row] takes for values without data.
const (
	Null   = "\x00null"
	Absent = "\x00absent"
)

// Row makes a row of values.
func Row(values ...string) (row schema.Row) {
	for _, value := range values {
		switch value {
		case Null:
			row = row.AppendNull()
		case Absent:
			row = row.AppendAbsent()
		default:
			row = row.AppendData([]byte(value))
		}
	}
	return row
}

// Log holds records for one target.
type Log struct {
	// Owner is what feeds report. Each Start raises its Fence.
	Owner applier.Owner
	// BatchSize is the most records in a batch.
	BatchSize int
	// Void is a checkpoint that is outside the log. A feed that is given it starts at the beginning.
	Void schema.Position
	// Triggers answers for the source. If it is nil, the source has none.
	Triggers func(context.Context, schema.TriggerQuery) (schema.TriggerList, error)

	mu        sync.Mutex
	changed   chan struct{}
	records   []schema.Record
	from      map[schema.TableID]uint64 // where a table that was stale resumes; 0 until its copy
	skipped   []uint64
	delivered uint64
	stalled   error
	warnings  map[string]string
	notes     map[noteKey]applier.Note
	staged    []schema.TableID
	waiting   string
	broker    brokerState
}

type noteKey struct {
	table schema.TableID
	text  string
}

// New returns an empty log of the pipeline "shop".
func New() *Log {
	id := make([]byte, 16)
	_, _ = rand.Read(id)
	return &Log{
		Owner:     applier.Owner{Log: hex.EncodeToString(id), Pipeline: "shop", Target: "copy"},
		BatchSize: 1000,
		changed:   make(chan struct{}), from: map[schema.TableID]uint64{}, warnings: map[string]string{},
		notes: map[noteKey]applier.Note{},
	}
}

// update changes the log, and wakes those who wait on it.
func (l *Log) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	close(l.changed)
	l.changed = make(chan struct{})
}

// Commit adds the records as one transaction. Those without an origin get one.
func (l *Log) Commit(records ...schema.Record) {
	origin := &schema.Origin{Time: time.UnixMicro(1_700_000_000_000_000)}
	l.update(func() {
		for _, record := range slices.Concat(records, []schema.Record{{Op: schema.Commit}}) {
			record.Seq = uint64(len(l.records) + 1)
			record.Origin = cmp.Or(record.Origin, origin)
			if record.Op == schema.CopyBegin && l.isStale(record.Table.ID) {
				l.from[record.Table.ID] = record.Seq
			}
			l.records = append(l.records, record)
		}
	})
}

// Copy adds a whole copy of a table, as one transaction.
func (l *Log) Copy(table *schema.Table, rows ...schema.Row) {
	records := []schema.Record{{Op: schema.CopyBegin, Table: table}}
	for _, row := range rows {
		records = append(records, schema.Record{Op: schema.Read, Table: table, After: row})
	}
	l.Commit(append(records, schema.Record{Op: schema.CopyEnd, Table: table})...)
}

// MarkStale leaves a table's records out of feeds, up to its next CopyBegin.
func (l *Log) MarkStale(table schema.TableID) { l.update(func() { l.from[table] = 0 }) }

// Skip leaves a record out of feeds.
func (l *Log) Skip(seq uint64) { l.update(func() { l.skipped = append(l.skipped, seq) }) }

func (l *Log) isStale(table schema.TableID) bool {
	from, marked := l.from[table]
	return marked && from == 0
}

// Stalled returns what the target last gave as its reason for getting nowhere.
func (l *Log) Stalled() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stalled
}

// Delivered returns the last record that the target has.
func (l *Log) Delivered() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.delivered
}

// Rewind makes an event target's next feed start after that record, as a crash may.
func (l *Log) Rewind(seq uint64) { l.update(func() { l.delivered = seq }) }

// Staged returns the tables that the target last named as staged.
func (l *Log) Staged() []schema.TableID {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.staged
}

// Waiting returns what the target says that it waits for.
func (l *Log) Waiting() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waiting
}

// Warnings returns the warnings in force and the notes with their counts, a line each.
func (l *Log) Warnings() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := slices.Collect(maps.Values(l.warnings))
	for _, note := range l.notes {
		lines = append(lines, fmt.Sprintf("%s (count: %d)", note.Text, note.Count))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
