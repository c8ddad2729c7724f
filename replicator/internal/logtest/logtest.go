// Package logtest is a replicator.Host in memory, for testing sources. It checks
// the log's contract, and keeps the rows that a database target would hold.
//
//	log := logtest.New()
//	capture := log.Start(t, source) // runs source.Capture in the background
//	capture.CatchUp(t)              // waits for the source's head, and for all copies
//	log.Rows("orders")              // ["1|apple|NULL", ...]
//	capture.Stop()                  // like a kill: the next Start resumes
package logtest

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"rowrelay/pipeline/backfill/timetable"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// Log plays every part of a replicator.Host. Its commits are durable at once.
type Log struct {
	// Timetable belongs to the latest capture.
	*timetable.Timetable
	// TakesOver goes into [replicator.State]. It is set while no capture runs.
	TakesOver bool

	mu        sync.Mutex
	id        string
	metadata  []byte
	position  []byte
	lastID    schema.TableID
	records   []schema.Record
	tables    map[schema.TableID]*replica
	held      map[string][]schema.Record
	warnings  map[string]string
	lack      error
	lagSample replicator.LagSample

	barrier, reached uint64
	exclusions       []byte

	// The open transaction.
	pending []schema.Record
	stale   []schema.TableID
	defined map[schema.TableID]*schema.Table
	holding string
	forget  []string
	// excluding is the record to store, if there is one.
	excluding *[]byte
}

// New returns an empty log.
func New() *Log {
	id := make([]byte, 16)
	_, _ = rand.Read(id)
	return &Log{
		id: hex.EncodeToString(id), barrier: 1,
		tables: map[schema.TableID]*replica{}, held: map[string][]schema.Record{},
		warnings: map[string]string{}, defined: map[schema.TableID]*schema.Table{},
	}
}

// Host returns the log in each of the roles that a capture needs.
func (l *Log) Host() replicator.Host {
	l.Timetable = timetable.New(l)
	return replicator.Host{Registry: l, Log: l, Prepared: l, Scheduler: l, Barriers: l, Monitor: l}
}

func (l *Log) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

// Resume implements replicator.Registry. The definitions have been through their stored form.
func (l *Log) Resume() replicator.State {
	l.mu.Lock()
	defer l.mu.Unlock()
	state := replicator.State{Log: l.id, Metadata: l.metadata, Position: l.position, TakesOver: l.TakesOver, Exclusions: l.exclusions}
	for _, id := range slices.Sorted(maps.Keys(l.tables)) {
		if table := l.tables[id].table; !table.Dropped {
			stored, _ := json.Marshal(table)
			restored := new(schema.Table)
			_ = json.Unmarshal(stored, restored)
			state.Tables = append(state.Tables, restored)
		}
	}
	return state
}

// Identify implements replicator.Registry.
func (l *Log) Identify(string) error { return nil }

// Remember implements replicator.Registry.
func (l *Log) Remember(metadata []byte) error {
	l.locked(func() { l.metadata = bytes.Clone(metadata) })
	return nil
}

// SetExclusions implements replicator.Log.
func (l *Log) SetExclusions(record []byte) { l.excluding = &record }

// NewTableID implements replicator.Log.
func (l *Log) NewTableID() schema.TableID {
	l.lastID++
	return l.lastID
}

func (l *Log) latest(id schema.TableID) *schema.Table {
	if table := l.defined[id]; table != nil {
		return table
	}
	if committed := l.tables[id]; committed != nil {
		return committed.table
	}
	return nil
}

// Define implements replicator.Log.
func (l *Log) Define(table *schema.Table) error {
	table.Version = 1
	if previous := l.latest(table.ID); previous != nil {
		table.Version = previous.Version + 1
	}
	l.defined[table.ID] = table
	l.pending = append(l.pending, schema.Record{Op: schema.Define, Table: table})
	return nil
}

// Append implements replicator.Log.
func (l *Log) Append(record *schema.Record) error {
	if latest := l.latest(record.Table.ID); latest == nil || latest.Version != record.Table.Version {
		return fmt.Errorf("logtest: a record of %s is not under its last definition", record.Table.Name)
	}
	if err := check(record); err != nil {
		return fmt.Errorf("logtest: op %d on %s: %w", record.Op, record.Table.Name, err)
	}
	kept := *record
	kept.Before = slices.Clone(kept.Before)
	kept.After = slices.Clone(kept.After)
	if record.Origin != nil {
		kept.Origin = new(*record.Origin)
	}
	l.pending = append(l.pending, kept)
	return nil
}

// Stale implements replicator.Log.
func (l *Log) Stale(table schema.TableID, _ string) { l.stale = append(l.stale, table) }

// MarkIncomplete implements replicator.Log.
func (l *Log) MarkIncomplete(table schema.TableID, reason string) { l.Stale(table, reason) }

// Commit implements replicator.Log.
func (l *Log) Commit(position []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if position != nil {
		l.position = bytes.Clone(position)
	}
	if l.excluding != nil {
		l.exclusions = *l.excluding
	}
	for _, id := range l.forget {
		delete(l.held, id)
	}
	if l.holding != "" {
		l.held[l.holding] = l.pending
		l.pending = nil
	}
	if len(l.pending) > 0 {
		l.pending = append(l.pending, schema.Record{Op: schema.Commit})
	}
	for _, record := range l.pending {
		record.Seq = uint64(len(l.records) + 1)
		l.records = append(l.records, record)
		if err := l.apply(&record); err != nil {
			return fmt.Errorf("logtest: %s: %w", record.Table.Name, err)
		}
	}
	for _, id := range l.stale {
		l.tables[id].stale = true
	}
	return l.Rollback()
}

// apply gives a committed record to its table, which takes only definitions in a transaction that has made it stale.
func (l *Log) apply(record *schema.Record) error {
	if record.Table == nil {
		return nil
	}
	id := record.Table.ID
	if l.tables[id] == nil {
		l.tables[id] = &replica{stale: true}
	}
	if record.Op != schema.Define && slices.Contains(l.stale, id) {
		return nil
	}
	return l.tables[id].apply(record)
}

// Rollback implements replicator.Log.
func (l *Log) Rollback() error {
	l.pending = nil
	l.stale = nil
	l.forget = nil
	l.holding = ""
	l.excluding = nil
	clear(l.defined)
	return nil
}

// Durable implements replicator.Log.
func (l *Log) Durable() (position []byte) {
	l.locked(func() { position = l.position })
	return position
}

// Hold implements replicator.Prepared.
func (l *Log) Hold(id string) error {
	if len(l.pending) > 0 {
		return fmt.Errorf("logtest: Hold(%q) in the middle of a transaction", id)
	}
	l.holding = id
	return nil
}

// Release implements replicator.Prepared.
func (l *Log) Release(id string) (bool, error) {
	records, known := l.held[id]
	l.pending = append(l.pending, records...)
	l.Discard(id)
	return known, nil
}

// Discard implements replicator.Prepared.
func (l *Log) Discard(id string) { l.forget = append(l.forget, id) }

// Wanted implements replicator.Scheduler.
func (l *Log) Wanted() (wanted []schema.TableID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, r := range l.tables {
		if r.stale && !r.table.Dropped {
			wanted = append(wanted, id)
		}
	}
	slices.Sort(wanted)
	return wanted
}

// Offer implements replicator.Scheduler.
func (l *Log) Offer(replicator.Chunker) {}

// Chunked leaves every copy to the source.
func (l *Log) Chunked(schema.TableID) bool { return false }

// RunPending implements replicator.Scheduler.
func (l *Log) RunPending() error { return nil }

// Barrier implements replicator.Barriers.
func (l *Log) Barrier() (barrier uint64) {
	l.locked(func() { barrier = l.barrier })
	return barrier
}

// Reached implements replicator.Barriers.
func (l *Log) Reached(barrier uint64) error {
	l.EndPause()
	l.locked(func() { l.reached = barrier })
	return nil
}

// Warn implements replicator.Monitor.
func (l *Log) Warn(key, text string) {
	l.locked(func() {
		l.warnings[key] = text
		if text == "" {
			delete(l.warnings, key)
		}
	})
}

// Lacks implements replicator.Monitor.
func (l *Log) Lacks(err error) { l.locked(func() { l.lack = err }) }

// Estimate implements replicator.Monitor.
func (l *Log) Estimate(schema.TableID, int64) {}

// ReportLag implements replicator.Monitor.
func (l *Log) ReportLag(sample replicator.LagSample) { l.locked(func() { l.lagSample = sample }) }
