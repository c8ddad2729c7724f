// Package logtest is a replicator.Log in memory, for testing sources. It checks
// the log's contract, and keeps the rows that a database target would hold.
//
//	log := logtest.New()
//	capture := log.Start(t, source) // runs source.Capture in the background
//	capture.Settle(t)               // waits for the source's head, and for all copies
//	log.Rows("orders")              // ["1|apple|NULL", ...]
//	capture.Stop()                  // like a kill: the next Start resumes
package logtest

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"rowrelay/replicator"
	"rowrelay/schema"
)

// Log is a replicator.Log whose commits are durable at once.
type Log struct {
	// TakesOver is that of the state. It is set while no capture runs.
	TakesOver bool

	mu       sync.Mutex
	id       string
	memo     []byte
	position []byte
	lastID   schema.TableID
	records  []schema.Record
	tables   map[schema.TableID]*replica
	held     map[string][]schema.Record
	warnings map[string]string
	lack     error
	sighting replicator.LagSample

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

func (l *Log) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

// Resume implements replicator.Log. The definitions have been through their stored form.
func (l *Log) Resume() replicator.State {
	l.mu.Lock()
	defer l.mu.Unlock()
	state := replicator.State{Log: l.id, Metadata: l.memo, Position: l.position, TakesOver: l.TakesOver, Exclusions: l.exclusions}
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

// Identify implements replicator.Log.
func (l *Log) Identify(string) error { return nil }

// Remember implements replicator.Log.
func (l *Log) Remember(memo []byte) error {
	l.locked(func() { l.memo = bytes.Clone(memo) })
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
	kept.Before, kept.After = slices.Clone(kept.Before), slices.Clone(kept.After)
	if record.Origin != nil {
		kept.Origin = new(*record.Origin)
	}
	l.pending = append(l.pending, kept)
	return nil
}

// Stale implements replicator.Log.
func (l *Log) Stale(table schema.TableID, _ string) { l.stale = append(l.stale, table) }

// Refresh implements replicator.Log.
func (l *Log) Refresh(table schema.TableID, reason string) { l.Stale(table, reason) }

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
		l.held[l.holding], l.pending = l.pending, nil
	}
	if len(l.pending) > 0 {
		l.pending = append(l.pending, schema.Record{Op: schema.Commit})
	}
	for _, record := range l.pending {
		record.Seq = uint64(len(l.records) + 1)
		l.records = append(l.records, record)
		if record.Table == nil {
			continue
		}
		l.tables[record.Table.ID] = cmp.Or(l.tables[record.Table.ID], &replica{stale: true})
		if record.Op == schema.Define || !slices.Contains(l.stale, record.Table.ID) {
			if err := l.tables[record.Table.ID].apply(&record); err != nil {
				return fmt.Errorf("logtest: %s: %w", record.Table.Name, err)
			}
		}
	}
	for _, id := range l.stale {
		l.tables[id].stale = true
	}
	return l.Rollback()
}

// Rollback implements replicator.Log.
func (l *Log) Rollback() error {
	l.pending, l.stale, l.forget, l.holding = nil, nil, nil, ""
	l.excluding = nil
	clear(l.defined)
	return nil
}

// Durable implements replicator.Log.
func (l *Log) Durable() (position []byte) {
	l.locked(func() { position = l.position })
	return position
}

// Hold implements replicator.Log.
func (l *Log) Hold(id string) error {
	if len(l.pending) > 0 {
		return fmt.Errorf("logtest: Hold(%q) in the middle of a transaction", id)
	}
	l.holding = id
	return nil
}

// Release implements replicator.Log.
func (l *Log) Release(id string) (bool, error) {
	records, known := l.held[id]
	l.pending = append(l.pending, records...)
	l.Discard(id)
	return known, nil
}

// Discard implements replicator.Log.
func (l *Log) Discard(id string) { l.forget = append(l.forget, id) }

// Wanted implements replicator.Log.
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

// Offer implements replicator.Log.
func (l *Log) Offer(replicator.Chunker) {}

// Chunked leaves every copy to the source.
func (l *Log) Chunked(schema.TableID) bool { return false }

// RunPending implements replicator.Log.
func (l *Log) RunPending() error { return nil }

// Barrier implements replicator.Log.
func (l *Log) Barrier() (barrier uint64) {
	l.locked(func() { barrier = l.barrier })
	return barrier
}

// Reached implements replicator.Log.
func (l *Log) Reached(barrier uint64) error {
	l.locked(func() { l.reached = barrier })
	return nil
}

// Warn implements replicator.Log.
func (l *Log) Warn(key, text string) {
	l.locked(func() {
		l.warnings[key] = text
		if text == "" {
			delete(l.warnings, key)
		}
	})
}

// Lacks implements replicator.Log.
func (l *Log) Lacks(refusal error) { l.locked(func() { l.lack = refusal }) }

// Estimate implements replicator.Log.
func (l *Log) Estimate(schema.TableID, int64) {}

// ReportLag implements replicator.Log.
func (l *Log) ReportLag(seen replicator.LagSample) { l.locked(func() { l.sighting = seen }) }
