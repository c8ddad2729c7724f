package pipeline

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
// Capture moves a table as far as loading. Only the target's own word takes it further.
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

type replicaKey struct {
	target string
	table  schema.TableID
}

// replica is one table in one target. Its zero value is a table that the target has never been sent.
type replica struct {
	Target string         `json:"target"`
	Table  schema.TableID `json:"table"`
	// Stage is any state but refused, and Refusal is the target's reply while it is that.
	Stage   TableState `json:"stage,omitempty"`
	Refusal string     `json:"refusal,omitempty"`

	// From is the first record that the target gets. It is 0 while it gets none.
	From uint64 `json:"from,omitempty"`
	// Begin and End are the records around the latest copy. End is 0 until that is whole.
	Begin uint64 `json:"begin,omitempty"`
	End   uint64 `json:"end,omitempty"`
	// Again is how format 1 says that an outdated table goes on getting changes.
	Again bool `json:"again,omitempty"`
	// MendsFrom and MendsTo are the records of the latest repair.
	MendsFrom uint64 `json:"mends_from,omitempty"`
	MendsTo   uint64 `json:"mends_to,omitempty"`

	// Reason is why the latest copy was made, or the next one will be.
	Reason string `json:"reason,omitempty"`
	// Copies counts the whole ones. The last had so many Rows, and ended at Copied.
	Copies int       `json:"copies,omitempty"`
	Rows   int64     `json:"rows,omitempty"`
	Copied time.Time `json:"copied,omitzero"`

	// Gap says why the target has missed changes since its latest copy, and Notes what else it lacks or has otherwise.
	Gap   string `json:"gap,omitempty"`
	Notes []note `json:"notes,omitempty"`

	// Resend and Truncations are for event targets. The latter are kept while the log has their records.
	Resend      resend       `json:"resend,omitzero"`
	Truncations []truncation `json:"truncations,omitempty"`
}

// migrated names the stage of a record that was written in format 1.
func (r replica) migrated() replica {
	if r.Stage != "" {
		return r
	}
	switch {
	case r.Begin == 0:
		r.Stage = TableUnloaded
	case r.From == 0 || r.Again:
		r.Stage = TableOutdated
	case r.End == 0:
		r.Stage = TableCopying
	default:
		r.Stage = TableLoading
	}
	if r.End != 0 {
		r.Copies = 1
	}
	return r
}

func (r replica) state() TableState {
	switch {
	case r.Refusal != "":
		return TableRefused
	case r.Stage == "":
		return TableUnloaded
	case r.Stage == TableStreaming && r.Resend.Owed != 0:
		return TableOutdated
	}
	return r.Stage
}

// wanted reports whether the table waits for a copy to begin.
func (r replica) wanted() bool {
	return r.Stage == "" || r.Stage == TableUnloaded || r.Stage == TableOutdated
}

func (r replica) underWay() bool { return r.Stage == TableCopying }

// reset forgets all that the target had of the table, but for the count of its copies.
func (r *replica) reset(reason string) {
	*r = replica{Target: r.Target, Table: r.Table, Stage: TableUnloaded, Reason: reason, Copies: r.Copies, Rows: r.Rows, Copied: r.Copied}
}

// outdate asks for a new copy. The target goes on getting the table's changes until then, unless stop follows.
func (r *replica) outdate(reason string) {
	r.Reason, r.Refusal = reason, ""
	r.Resend.Owed, r.Resend.Upserts = 0, false
	if r.Begin != 0 {
		r.Stage, r.Again = TableOutdated, r.From != 0
	}
}

// stop leaves out all of an outdated table's records, even earlier ones, up to its next copy.
func (r *replica) stop() { r.From, r.Again = 0, false }

// begin takes a copy that starts at a record, if the table waits for one or had only part of one.
func (r *replica) begin(seq uint64) {
	if !r.wanted() && !r.underWay() {
		return
	}
	if r.From == 0 {
		r.From, r.Gap = seq, ""
	}
	r.Stage, r.Begin, r.End = TableCopying, seq, 0
	r.Again, r.Notes = false, nil
}

func (r *replica) end(seq uint64, rows int64, now time.Time) {
	if r.underWay() {
		r.Stage, r.End = TableLoading, seq
		r.Copies, r.Rows, r.Copied = r.Copies+1, rows, now
	}
}

// confirm takes the target's word for what it holds. One that was restored goes back to loading.
func (r *replica) confirm(word report) {
	switch {
	case r.wanted() || r.underWay():
	case word.delivered < r.End:
		r.Stage = TableLoading
	case slices.Contains(word.staged, r.Table):
		r.Stage = TableStaged
	default:
		r.Stage = TableStreaming
	}
}

// refuse notes the target's reply, or with an empty one that it has gone on.
func (r *replica) refuse(reply string) { r.Refusal = reply }

// passes reports whether the target gets a record of the table.
func (r replica) passes(record *schema.Record) bool {
	switch {
	case record.Table.Dropped:
		return true
	case r.leavesOut(record.Seq):
		return false
	case record.Op == schema.Repair:
		return record.Seq >= r.MendsFrom && record.Seq <= r.MendsTo
	case record.Op == schema.CopyBegin || record.Op == schema.Read || record.Op == schema.CopyEnd:
		// A copy that another will replace is given up, which is the way past a row of it that is refused.
		return !r.wanted() && record.Seq >= r.Begin && (r.End == 0 || record.Seq <= r.End)
	}
	return true
}

// leavesOut reports whether the table is stale at a record.
func (r replica) leavesOut(seq uint64) bool { return r.From == 0 || seq < r.From }
