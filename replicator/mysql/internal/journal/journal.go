// Package journal stands between a MySQL capture and its log, and keeps track of what has gone through: the state of the last commit,
// for the schema history to be restored from after a rollback, and what the open transaction has logged or left out.
package journal

import (
	"maps"
	"slices"

	"rowrelay/replicator"
	"rowrelay/schema"
)

// Journal is a [replicator.Log] for one goroutine.
type Journal struct {
	replicator.Log
	origin func() (*schema.Origin, uint64)

	// state is the capture's first, with the position and the exclusions of the last commit.
	state     replicator.State
	committed map[schema.TableID]*schema.Table
	// uncopied are the tables whose first copy this capture has yet to begin.
	uncopied map[schema.TableID]bool
	// marked are the tables that were lately marked stale, and not copied since.
	// Each mark costs the log a wait for the disk.
	marked map[schema.TableID]bool

	open uncommitted
}

// uncommitted is what has happened since the last commit.
type uncommitted struct {
	dirty, incomplete bool
	defined           []*schema.Table
	// exclusions is the record that was set, if any was.
	exclusions *[]byte
}

// New starts from a log's state. The function gives the origin and offset of the event that is being read, which the history doesn't know.
func New(log replicator.Log, state replicator.State, origin func() (*schema.Origin, uint64)) *Journal {
	j := &Journal{
		Log: log, origin: origin, state: state,
		committed: map[schema.TableID]*schema.Table{}, uncopied: map[schema.TableID]bool{}, marked: map[schema.TableID]bool{},
	}
	for _, table := range state.Tables {
		j.committed[table.ID] = table
	}
	return j
}

// Origin returns the origin of the event that is being read, and its offset.
func (j *Journal) Origin() (*schema.Origin, uint64) { return j.origin() }

// LastState returns the log's state as of the last commit.
func (j *Journal) LastState() replicator.State {
	state := j.state
	state.Tables = nil
	for _, id := range slices.Sorted(maps.Keys(j.committed)) {
		state.Tables = append(state.Tables, j.committed[id])
	}
	return state
}

// IsDirty reports whether there is anything to commit.
func (j *Journal) IsDirty() bool { return j.open.dirty }

// MarkDirty is for a change of the log that has bypassed the journal.
func (j *Journal) MarkDirty() { j.open.dirty = true }

// IsIncomplete reports whether the open transaction has a change that its records don't carry.
func (j *Journal) IsIncomplete() bool { return j.open.incomplete }

// MayHaveChangedHistory reports whether a rollback would leave the schema history ahead of the log.
func (j *Journal) MayHaveChangedHistory() bool {
	return j.open.incomplete || len(j.open.defined) > 0 || j.open.exclusions != nil
}

// Renamed returns the tables that have another name than at the last commit.
func (j *Journal) Renamed() (tables []schema.TableID) {
	for _, table := range j.open.defined {
		if old := j.committed[table.ID]; old != nil && old.Name != table.Name && !table.Dropped {
			tables = append(tables, table.ID)
		}
	}
	return tables
}

// AwaitFirstCopy notes a table whose changes may be left out until its copy begins, since that will have them.
func (j *Journal) AwaitFirstCopy(table schema.TableID) { j.uncopied[table] = true }

// AwaitsFirstCopy reports whether a table's changes may be left out.
func (j *Journal) AwaitsFirstCopy(table schema.TableID) bool { return j.uncopied[table] }

// AwaitOnly ends the wait of each table that isn't among the wanted ones, which are in order.
func (j *Journal) AwaitOnly(wanted []schema.TableID) {
	maps.DeleteFunc(j.uncopied, func(id schema.TableID, _ bool) bool {
		_, found := slices.BinarySearch(wanted, id)
		return !found
	})
}

// ForgetMarks lets the next call of Stale through for every table.
func (j *Journal) ForgetMarks() { clear(j.marked) }

// SetExclusions implements [replicator.Log].
func (j *Journal) SetExclusions(record []byte) {
	j.open.dirty = true
	j.open.exclusions = &record
	j.Log.SetExclusions(record)
}

// Define implements [replicator.Log]. It says where a definition's statement was logged.
func (j *Journal) Define(table *schema.Table) error {
	table.Logged = nil
	if table.DDL != "" {
		origin, offset := j.origin()
		table.Logged = &schema.Logged{Origin: *origin, Offset: offset}
	}
	j.open.dirty = true
	j.open.defined = append(j.open.defined, table)
	return j.Log.Define(table)
}

// Append implements [replicator.Log]. It gives a truncation its origin.
func (j *Journal) Append(record *schema.Record) error {
	j.open.dirty = true
	switch record.Op {
	case schema.CopyBegin:
		delete(j.uncopied, record.Table.ID)
		delete(j.marked, record.Table.ID)
	case schema.Truncate:
		record.Origin, record.Offset = j.origin()
	}
	return j.Log.Append(record)
}

// Stale implements [replicator.Log]. It passes over a table that is known to be wanted already.
func (j *Journal) Stale(table schema.TableID, reason string) {
	j.open.incomplete = true
	if j.marked[table] || j.uncopied[table] {
		return
	}
	j.open.dirty = true
	j.marked[table] = true
	j.Log.Stale(table, reason)
}

// Commit implements [replicator.Log].
func (j *Journal) Commit(position []byte) error {
	for _, table := range j.open.defined {
		if table.Dropped {
			delete(j.committed, table.ID)
		} else {
			j.committed[table.ID] = table
		}
	}
	if position != nil {
		j.state.Position = position
	}
	if j.open.exclusions != nil {
		j.state.Exclusions = *j.open.exclusions
	}
	j.open = uncommitted{}
	return j.Log.Commit(position)
}

// SkipCommit ends a transaction that isn't dirty.
func (j *Journal) SkipCommit() { j.open.incomplete = false }

// Rollback implements [replicator.Log].
func (j *Journal) Rollback() error {
	j.open = uncommitted{}
	clear(j.marked)
	return j.Log.Rollback()
}
