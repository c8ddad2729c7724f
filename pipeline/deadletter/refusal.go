package deadletter

import (
	"errors"
	"fmt"

	"rowrelay/applier"
	"rowrelay/internal/fault"
	"rowrelay/pipeline/display"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// Refusal is a target's error, traced to its table and, if it is about one change, to that record.
type Refusal struct {
	// Reply is the target's own error.
	Reply error
	Table *schema.Table
	// Record is nil if the table is refused as a whole.
	Record *schema.Record

	name  display.TargetName
	parks bool
}

func (r *Refusal) Unwrap() error { return r.Reply }

// Error adds the pipeline's ways out to the target's own.
func (r *Refusal) Error() string {
	text := r.Reply.Error()
	table := r.Table.Name
	found := fault.Of(r.Reply)
	switch {
	case found != nil && found.InSetup:
		text += fmt.Sprintf("; or exclude table %s", table)
	case r.Record == nil || r.Record.Op == schema.Read:
		text += fmt.Sprintf("; or exclude table %s, or if a row is the cause, cure it at the source and run %s",
			table, r.name.ResyncCommand(table))
	}
	if r.Record == nil {
		return text
	}
	if r.parks {
		text += fmt.Sprintf("; it isn't parked, since a target keeps at most %d dead letters, of %d bytes each", maxCount, maxSize)
	}
	return fmt.Sprintf("%s; or to go on without this change to %s %s, run: rowrelay skip %s --target %s",
		text, table, display.Key(r.Record), r.name.Pipeline, r.name.Target)
}

// RefusalIn returns the one in an error's chain, or nil.
func RefusalIn(err error) *Refusal {
	refusal, _ := errors.AsType[*Refusal](err)
	return refusal
}

// Trace returns a [*Refusal] for a target's error that is one, and any other as it is.
func (q *Queue) Trace(err error) error {
	change, isOfChange := errors.AsType[*applier.Refusal](err)
	if RefusalIn(err) != nil || fault.Of(err) == nil && !isOfChange {
		return err
	}
	refusal := &Refusal{Reply: err, name: q.options.Name, parks: q.options.Parks}
	if isOfChange {
		// A change whose transaction has no commit yet is traced at a later try.
		refusal.Record = q.recordAt(change.Seq, change.Part)
	}
	whole, isOfTable := errors.AsType[*applier.TableError](err)
	switch {
	case refusal.Record != nil:
		refusal.Table = refusal.Record.Table
	case isOfTable && !errors.Is(err, applier.ErrLeftBehind):
		refusal.Table = q.state.Table(whole.Table)
	}
	if refusal.Table == nil {
		return err
	}
	return refusal
}

// recordAt returns the committed change that the target got under a number, or nil.
func (q *Queue) recordAt(seq, part uint64) *schema.Record {
	if part > 0 {
		return q.options.Part(seq, part)
	}
	if original, isRetry := q.retriedAt(seq); isRetry {
		record, err := q.record(original.Key())
		if err != nil {
			return nil
		}
		record.Seq = seq
		return &record
	}
	if seq == 0 || seq > q.state.End() {
		return nil
	}
	records, err := q.options.Log.RecordsAfter(seq - 1)
	if err != nil || records[0].Table == nil {
		return nil
	}
	record := &records[0]
	q.state.TargetTable(q.options.ID, record.Table.ID).AsDelivered(record)
	if record.Origin == nil {
		return nil
	}
	return record
}

// CanBypass reports whether the target is to go on past a refusal without anybody's help.
func (q *Queue) CanBypass(r *Refusal) bool { return q.isObsolete(r) || q.canPark(r) }

// isObsolete reports whether what was refused is of a table that has been dropped or excluded since, and has yet to be
// left out. An event target must miss no change even then, but can do without the table's copy.
func (q *Queue) isObsolete(r *Refusal) bool {
	return q.state.Holds(func(v state.View) bool {
		if latest := v.Table(r.Table.ID); latest == nil || !latest.Dropped {
			return false
		}
		table := v.TargetTable(q.options.ID, r.Table.ID)
		if v.Target(q.options.ID).Can.SkipsToCopy {
			return table.From != 0
		}
		return r.Record != nil && r.Record.Op == schema.Read && !table.IsWanted()
	})
}

func (q *Queue) canPark(r *Refusal) bool {
	if r.Record == nil {
		return false
	}
	if _, isRetry := q.retriedAt(r.Record.Seq); isRetry {
		return true
	}
	fits := len(q.all()) < maxCount && len(r.Record.Before)+len(r.Record.After) <= maxSize
	return q.options.Parks && fits
}

// Bypass lets the target go on past a refusal for which CanBypass holds.
func (q *Queue) Bypass(r *Refusal) error {
	reply := r.Reply.Error()
	if q.isObsolete(r) {
		q.options.Logger.Warn(fmt.Sprintf("going on without %s, which the target refuses, and which is no longer mirrored", r.Table.Name))
		return q.state.Update(func(e *state.Edit) { e.CopyAgain(q.options.ID, r.Table.ID, reply) })
	}
	q.options.Logger.Warn("parked as a dead letter: " + reply)
	return q.state.Update(func(e *state.Edit) {
		original, isRetry := q.retriedAt(r.Record.Seq)
		if !isRetry {
			q.park(e, r.Record, reply)
			return
		}
		original.RetryAt = 0
		original.Error = reply
		e.PutDeadLetter(original)
	})
}
