package mysql

import (
	"maps"
	"slices"

	"rowrelay/replicator"
	"rowrelay/schema"
)

// journal is the log, with a note of what has gone through it. The schema
// history writes through it too.
type journal struct {
	replicator.Host
	// origin supplies what the history can't know of its records.
	origin func() (*schema.Origin, uint64)

	// state is the capture's first, with the position and the exclusions of the last commit.
	state     replicator.State
	committed map[schema.TableID]*schema.Table
	// uncopied are the tables whose first copy this capture has yet to begin.
	// Their changes are left out, since the copy will have them.
	uncopied map[schema.TableID]bool
	// marked are the tables that were lately marked stale, and not copied since.
	// Each mark costs the log a wait for the disk.
	marked map[schema.TableID]bool

	// Since the last commit:
	dirty   bool // something was logged
	gap     bool // some change was not
	defined []*schema.Table
	// exclusions is the record that was set, if any was.
	exclusions *[]byte
}

func newJournal(log replicator.Host, state replicator.State) *journal {
	j := &journal{
		Host: log, state: state, committed: map[schema.TableID]*schema.Table{},
		uncopied: map[schema.TableID]bool{}, marked: map[schema.TableID]bool{},
	}
	for _, table := range state.Tables {
		j.committed[table.ID] = table
	}
	return j
}

// lastState returns that of the last commit.
func (j *journal) lastState() replicator.State {
	state := j.state
	state.Tables = nil
	for _, id := range slices.Sorted(maps.Keys(j.committed)) {
		state.Tables = append(state.Tables, j.committed[id])
	}
	return state
}

func (j *journal) SetExclusions(record []byte) {
	j.dirty, j.exclusions = true, &record
	j.Host.SetExclusions(record)
}

func (j *journal) Define(table *schema.Table) error {
	if table.Logged = nil; table.DDL != "" {
		origin, offset := j.origin()
		table.Logged = &schema.Logged{Origin: *origin, Offset: offset}
	}
	j.dirty, j.defined = true, append(j.defined, table)
	return j.Host.Define(table)
}

func (j *journal) Append(record *schema.Record) error {
	j.dirty = true
	switch record.Op {
	case schema.CopyBegin:
		delete(j.uncopied, record.Table.ID)
		delete(j.marked, record.Table.ID)
	case schema.Truncate:
		record.Origin, record.Offset = j.origin()
	}
	return j.Host.Append(record)
}

func (j *journal) Stale(table schema.TableID, reason string) {
	if j.gap = true; !j.marked[table] && !j.uncopied[table] {
		j.dirty, j.marked[table] = true, true
		j.Host.Stale(table, reason)
	}
}

func (j *journal) Commit(position []byte) error {
	for _, table := range j.defined {
		if j.committed[table.ID] = table; table.Dropped {
			delete(j.committed, table.ID)
		}
	}
	if position != nil {
		j.state.Position = position
	}
	if j.exclusions != nil {
		j.state.Exclusions = *j.exclusions
	}
	j.dirty, j.gap, j.defined, j.exclusions = false, false, nil, nil
	return j.Host.Commit(position)
}

func (j *journal) Rollback() error {
	j.dirty, j.gap, j.defined, j.exclusions = false, false, nil, nil
	clear(j.marked)
	return j.Host.Rollback()
}
