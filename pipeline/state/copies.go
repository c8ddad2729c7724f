package state

import (
	"time"

	"rowrelay/schema"
)

// This file has the edits that ask for copies, and that follow them through the log into the targets.

// CopyAgain asks for a new copy of a table for one target. One that skips to copies gets nothing of the table until then.
// Any other goes on getting its changes, of which it must miss none.
func (e *Edit) CopyAgain(target string, table schema.TableID, reason string) {
	e.changeTable(target, table, func(t *TargetTable) {
		t.outdate(reason)
		if e.Target(target).Can.SkipsToCopy {
			t.stop()
		}
	})
}

// MarkStale notes that the log lacks changes of a table, without which its later ones don't apply.
func (e *Edit) MarkStale(table schema.TableID, reason string) {
	for target := range e.Targets() {
		if target.Can.SkipsToCopy {
			e.CopyAgain(target.ID, table, reason)
		} else {
			e.AddGap(target, table, reason)
		}
	}
}

// MarkIncomplete is MarkStale for a table whose later changes still apply.
// A database that has the table goes on getting them until the new copy begins.
func (e *Edit) MarkIncomplete(table schema.TableID, reason string) {
	for target := range e.Targets() {
		if !target.Can.SkipsToCopy {
			e.AddGap(target, table, reason)
			continue
		}
		e.changeTable(target.ID, table, func(t *TargetTable) {
			t.outdate(reason)
			if t.End == 0 || t.End > target.Recorded {
				t.stop()
			}
		})
	}
}

// RestartCopy gives up a table's copy, and asks for a new one for the targets that were getting it.
func (e *Edit) RestartCopy(table schema.TableID, reason string) {
	for target := range e.Targets() {
		if e.TargetTable(target.ID, table).IsCopying() {
			e.CopyAgain(target.ID, table, reason)
		}
	}
}

// RestartInterruptedCopies asks again for the unfinished copies, but for those that can go on.
// Resumable has the record at which each of those began.
func (e *Edit) RestartInterruptedCopies(resumable map[schema.TableID]uint64) {
	for key, t := range e.s.targetTables {
		if t.IsCopying() && resumable[key.table] != t.Begin {
			e.CopyAgain(key.target, key.table, "its copy was interrupted")
		}
	}
}

// BeginCopy gives the copy that begins at a point to the targets that want it. The log has no change of any table after lastChange.
func (e *Edit) BeginCopy(table *schema.Table, at Point, lastChange uint64) {
	for target := range e.Targets() {
		if !target.Detached {
			e.changeTable(target.ID, table.ID, func(t *TargetTable) { t.begin(at.Seq) })
		}
	}
	e.clearBeforeCopy(table, at, lastChange)
}

// EndCopy notes the record at which a copy of so many rows ends.
func (e *Edit) EndCopy(table schema.TableID, seq uint64, rows int64) {
	now := time.Now().UTC().Truncate(time.Second)
	for target := range e.Targets() {
		e.changeTable(target.ID, table, func(t *TargetTable) { t.end(seq, rows, now) })
	}
}

// SetRepair gives the repairs between two records to one target, which must have any earlier ones.
func (e *Edit) SetRepair(target string, table schema.TableID, from, to uint64) {
	e.changeTable(target, table, func(t *TargetTable) {
		t.RepairFrom = from
		t.RepairTo = to
	})
}

// Refusal is a target's reply about the table that holds it.
type Refusal struct {
	Table schema.TableID
	Reply string
}

// RecordTables stores what a target's report says of its tables, and reports whether all are streaming.
// An earlier refusal stands until there is another, or until the target is known to work.
func (e *Edit) RecordTables(target string, report Report, refusal *Refusal, works bool) (allStreaming bool) {
	allStreaming = report.Known
	for table := range e.Tables() {
		before := e.TargetTable(target, table.ID)
		after := e.ReportedTable(target, table.ID, report)
		switch {
		case refusal != nil && refusal.Table == table.ID:
			after.refuse(refusal.Reply)
		case refusal != nil || works:
			after.refuse("")
		}
		if after.Phase != before.Phase || after.Refusal != before.Refusal {
			after.pauseAfterResend()
			e.changeTable(target, table.ID, func(t *TargetTable) { *t = after })
		}
		if !table.Dropped && after.State() != TableStreaming {
			allStreaming = false
		}
	}
	return allStreaming
}
