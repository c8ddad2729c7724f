package state

import (
	"slices"
	"time"

	"rowrelay/schema"
)

// TableState is how far one table has come in one target. This file has every transition:
//
//	unloaded, outdated  ──begin──▶  copying  ──end──▶  loading  ◀─confirm─▶  staged  ◀─confirm─▶  streaming
//	any but unloaded    ──outdate──▶  outdated
//	any                 ──reset──▶  unloaded
//	any                 ◀─refuse─▶  refused
//
// Capture moves a table as far as loading. Only the target's own [Report] takes it further.
type TableState string

// The states. A target is in step only while all its tables are streaming.
const (
	// TableUnloaded waits for its first copy since the target joined the log.
	TableUnloaded TableState = "unloaded"
	// TableOutdated has had a copy, and waits for another.
	TableOutdated TableState = "outdated"
	// TableCopying is being read from the source.
	TableCopying TableState = "copying"
	// TableLoading has its whole copy in the log, and not yet in the target.
	TableLoading TableState = "loading"
	// TableStaged has its whole copy in the target, but not yet where readers look.
	TableStaged TableState = "staged"
	// TableStreaming is whole, and follows the log.
	TableStreaming TableState = "streaming"
	// TableRefused holds its target. It returns to the state that it was refused in.
	TableRefused TableState = "refused"
)

// TableStates lists them all.
var TableStates = []TableState{TableUnloaded, TableOutdated, TableCopying, TableLoading, TableStaged, TableStreaming, TableRefused}

type tableKey struct {
	target string
	table  schema.TableID
}

// TargetTable is one table in one target. Its zero value is a table that the target has never been sent.
type TargetTable struct {
	Target string         `json:"target"`
	Table  schema.TableID `json:"table"`
	// Phase is any state but refused. Refusal is the target's reply while the table is refused.
	Phase   TableState `json:"stage,omitempty"`
	Refusal string     `json:"refusal,omitempty"`

	// From is the first record that the target gets. It is 0 while it gets none.
	From uint64 `json:"from,omitempty"`
	// Begin and End are the records around the latest copy. End is 0 until that is whole.
	Begin uint64 `json:"begin,omitempty"`
	End   uint64 `json:"end,omitempty"`
	// Again is how format 1 says that an outdated table goes on getting changes.
	Again bool `json:"again,omitempty"`
	// RepairFrom and RepairTo are the records of the latest repair.
	RepairFrom uint64 `json:"mends_from,omitempty"`
	RepairTo   uint64 `json:"mends_to,omitempty"`

	// Reason is why the latest copy was made, or the next one will be.
	Reason string `json:"reason,omitempty"`
	// Copies counts the whole ones. The last had so many Rows, and ended at Copied.
	Copies int       `json:"copies,omitempty"`
	Rows   int64     `json:"rows,omitempty"`
	Copied time.Time `json:"copied,omitzero"`

	// Gap says why the target has missed changes since its latest copy, and Notes how else it differs from the source.
	Gap   string `json:"gap,omitempty"`
	Notes []Note `json:"notes,omitempty"`
	// Resend and Truncations are for event targets. The latter are kept while the log has their records.
	Resend      Resend       `json:"resend,omitzero"`
	Truncations []truncation `json:"truncations,omitempty"`
}

// Report is what a target has last said that it holds.
type Report struct {
	// Delivered is the last record that it has.
	Delivered uint64
	// Staged are the tables whose copy it has yet to put where readers look.
	Staged []schema.TableID
	// Known is false until the target has spoken in this run of the pipeline.
	Known bool
	// Current says that a connection watches the target, or that it has just been asked.
	Current bool
}

// Assumed treats the report as known. Until a target has spoken, that tells whether the log has all that it needs.
func (r Report) Assumed() Report {
	r.Known = true
	return r
}

// migrated names the phase of a record that was written in format 1.
func (t TargetTable) migrated() TargetTable {
	if t.Phase != "" {
		return t
	}
	switch {
	case t.Begin == 0:
		t.Phase = TableUnloaded
	case t.From == 0 || t.Again:
		t.Phase = TableOutdated
	case t.End == 0:
		t.Phase = TableCopying
	default:
		t.Phase = TableLoading
	}
	if t.End != 0 {
		t.Copies = 1
	}
	return t
}

// State returns the state that users see.
func (t TargetTable) State() TableState {
	switch {
	case t.Refusal != "":
		return TableRefused
	case t.Phase == "":
		return TableUnloaded
	case t.Phase == TableStreaming && t.Resend.IsPending():
		return TableOutdated
	}
	return t.Phase
}

// IsWanted reports whether the table waits for a copy to begin.
func (t TargetTable) IsWanted() bool {
	return t.Phase == "" || t.Phase == TableUnloaded || t.Phase == TableOutdated
}

// IsCopying reports whether its copy has begun, and hasn't ended.
func (t TargetTable) IsCopying() bool { return t.Phase == TableCopying }

// IsLoaded reports whether the target has its latest copy, where readers look.
func (t TargetTable) IsLoaded() bool { return t.Phase == TableStreaming }

// reset forgets all that the target had of the table, but for the count of its copies.
func (t *TargetTable) reset(reason string) {
	*t = TargetTable{
		Target: t.Target,
		Table:  t.Table,
		Phase:  TableUnloaded,
		Reason: reason,
		Copies: t.Copies,
		Rows:   t.Rows,
		Copied: t.Copied,
	}
}

// outdate asks for a new copy. The target goes on getting the table's changes until then, unless stop follows.
func (t *TargetTable) outdate(reason string) {
	t.Reason = reason
	t.Refusal = ""
	t.Resend.PendingSince = 0
	t.Resend.Upserts = false
	if t.Begin != 0 {
		t.Phase = TableOutdated
		t.Again = t.From != 0
	}
}

// stop leaves out all of an outdated table's records, even earlier ones, up to its next copy.
func (t *TargetTable) stop() {
	t.From = 0
	t.Again = false
}

// begin takes a copy that starts at a record, if the table waits for one or had only part of one.
func (t *TargetTable) begin(seq uint64) {
	if !t.IsWanted() && !t.IsCopying() {
		return
	}
	if t.From == 0 {
		t.From = seq
		t.Gap = ""
	}
	t.Phase = TableCopying
	t.Begin = seq
	t.End = 0
	t.Again = false
	t.Notes = nil
}

func (t *TargetTable) end(seq uint64, rows int64, now time.Time) {
	if !t.IsCopying() {
		return
	}
	t.Phase = TableLoading
	t.End = seq
	t.Copies++
	t.Rows = rows
	t.Copied = now
}

// confirm applies the target's report of what it holds. A target that was restored goes back to loading.
func (t *TargetTable) confirm(report Report) {
	if t.IsWanted() || t.IsCopying() {
		return
	}
	switch {
	case report.Delivered < t.End:
		t.Phase = TableLoading
	case slices.Contains(report.Staged, t.Table):
		t.Phase = TableStaged
	default:
		t.Phase = TableStreaming
	}
}

// refuse notes the target's reply. An empty one says that the target has gone on.
func (t *TargetTable) refuse(reply string) { t.Refusal = reply }

// Gets reports whether the target gets a record of the table.
func (t TargetTable) Gets(record *schema.Record) bool {
	switch {
	case record.Table.Dropped:
		return true
	case t.LeavesOut(record.Seq):
		return false
	case record.Op == schema.Repair:
		return record.Seq >= t.RepairFrom && record.Seq <= t.RepairTo
	case record.Op == schema.CopyBegin || record.Op == schema.Read || record.Op == schema.CopyEnd:
		// A copy that another will replace is given up. That is the way past a row of it that the target refuses.
		return !t.IsWanted() && record.Seq >= t.Begin && (t.End == 0 || record.Seq <= t.End)
	}
	return true
}

// LeavesOut reports whether the table's records are left out of this target's feed, at a place in the log.
func (t TargetTable) LeavesOut(seq uint64) bool { return t.From == 0 || seq < t.From }
