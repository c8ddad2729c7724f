package backfill

import (
	"bytes"
	"slices"
	"time"

	"rowrelay/schema"
)

// This file follows the capture's transactions, for what they mean to the copies under way.

// maxRereads bounds the keys that one copy has to read again. Past it, the table is copied in one snapshot.
const maxRereads = 200_000

// Observe takes each record that the log has taken, with its number.
func (s *Scheduler) Observe(record *schema.Record, seq uint64) {
	id := record.Table.ID
	switch record.Op {
	case schema.Define:
		s.Invalidate(id)
	case schema.CopyBegin:
		s.lastRead = s.progress.start(id, 0)
		s.Invalidate(id)
		s.dropCursor(id)
		if len(record.Table.Key) > 0 && record.Edge&schema.Unsorted == 0 {
			s.cursors.begin(record.Table, seq)
		}
	case schema.Read:
		if s.lastRead == nil || s.lastRead.table != id {
			s.lastRead = s.progress.of(id)
		}
		s.lastRead.rows.Add(1)
		s.cursors.movePast(record)
	case schema.CopyEnd:
		s.dropCursor(id)
		delete(s.unchunked, id)
		s.midSnapshot = s.midSnapshot && len(s.cursors.byTable) > 0
		s.streamingSince = time.Time{}
	default:
		s.observeChange(record, seq)
	}
}

// Invalidate says that the chunks of a table which are being read can't be brought up to date from the records.
func (s *Scheduler) Invalidate(id schema.TableID) { s.windows.invalidate(id) }

// observeChange looks for rows that move into the part of a table that has been copied.
func (s *Scheduler) observeChange(r *schema.Record, seq uint64) {
	s.windows.keep(r, seq)
	if r.Op == schema.Cascade {
		s.observeCascade(r)
	}
	c := s.cursors.byTable[r.Table.ID]
	if c == nil || r.Op != schema.Update || r.Before == nil || r.After.IsWhole() {
		return
	}
	from := bytes.Clone(s.cursors.keyer.of(r.Table, r.Before))
	to := s.cursors.keyer.of(r.Table, r.After)
	_, wasLacking := c.rereads[string(from)]
	if bytes.Equal(from, to) || c.Done && !wasLacking {
		return
	}
	s.cursors.addReread(c, to, seq)
	if len(c.rereads) > maxRereads {
		s.copyInOneSnapshot(c.Table, "many of its keys changed during its copy")
	}
}

// observeCascade gives up the copies of tables whose keys a cascade may have changed.
func (s *Scheduler) observeCascade(r *schema.Record) {
	setsValues := slices.ContainsFunc(r.After.Values(nil), func(v schema.Value) bool { return v.State == schema.Present })
	if !setsValues {
		return
	}
	for id := range s.cursors.byTable {
		table := s.log.Table(id)
		if table == nil || !hasCascadingKey(table) {
			continue
		}
		if id == r.Table.ID || slices.Contains(s.Ancestors(table), r.Table.ID) {
			s.copyInOneSnapshot(id, "a cascade changed its keys during its copy")
		}
	}
}

// hasCascadingKey reports whether an update of a parent can change a column of the table's key.
func hasCascadingKey(table *schema.Table) bool {
	isInKey := func(column schema.ColumnID) bool { return slices.Contains(table.Key, table.Position(column)) }
	return slices.ContainsFunc(table.ForeignKeys, func(key schema.ForeignKey) bool {
		return key.OnUpdate != "" && slices.ContainsFunc(key.Columns, isInKey)
	})
}

func (s *Scheduler) copyInOneSnapshot(id schema.TableID, reason string) {
	s.unchunked[id] = true
	s.abandon(id, reason)
}

// abandon gives a copy up at the next commit. Its targets get a new one.
func (s *Scheduler) abandon(id schema.TableID, reason string) {
	s.dropCursor(id)
	s.abandoned[id] = reason
}

func (s *Scheduler) dropCursor(id schema.TableID) {
	if s.cursors.drop(id) {
		s.Invalidate(id)
	}
}

// Restart is a copy that was given up, and has to be asked for again.
type Restart struct {
	Table  *schema.Table
	Reason string
}

// Commit is called as the open transaction ends. It returns what has to be stored with that: keys to write or,
// with a nil value, to delete, and the copies to restart.
func (s *Scheduler) Commit() (keys map[string][]byte, restarts []Restart) {
	for id, reason := range s.abandoned {
		if table := s.log.Table(id); table != nil && !table.Dropped {
			restarts = append(restarts, Restart{Table: table, Reason: reason})
		}
	}
	clear(s.abandoned)
	for _, c := range s.cursors.takeBegun() {
		if s.canChunk(s.log.Table(c.Table)) {
			s.queue.push(c)
		} else {
			s.dropCursor(c.Table)
		}
	}
	s.windows.dropClosed()
	return s.cursors.takeUnstored(), restarts
}

// Rollback is called when the open transaction is dropped. What it did to cursors stands, which at worst reads some rows again.
func (s *Scheduler) Rollback() {
	s.windows.forgetAfter(s.log.Committed())
	s.windows.dropClosed()
}
