package pipeline

import (
	"context"
	"fmt"
	"time"

	"rowrelay/config"
	"rowrelay/schema"
)

const (
	// After a table was sent again it rests for restFactor times as long as that took, within these bounds.
	restFactor          = 9
	leastRest, mostRest = 3 * time.Second, 15 * time.Minute
	// resendCheck is how often the tables that are owed are looked at, while there are any.
	resendCheck = 100 * time.Millisecond
)

// resend is how a table is sent to an event target again after a gap. A new copy drops what the target has yet
// to get of the last one, so it waits until that is delivered: otherwise frequent gaps would let no copy arrive.
type resend struct {
	// Owed is where the log ended at the first gap that no copy has been asked for yet, or 0.
	Owed uint64 `json:"owed,omitempty"`
	// Upserts says that the consumer has the right rows with wrong values, so that the next copy needs no truncation.
	Upserts bool `json:"upserts,omitempty"`
	// Emptied is the record at which another table's truncation has cleared this one's rows, or 0.
	Emptied uint64 `json:"emptied,omitempty"`
	// Asked is when the copy that is on its way was asked for. No other is, before Rests.
	Asked time.Time `json:"asked,omitzero"`
	Rests time.Time `json:"rests,omitzero"`
}

// gap notes that an event target's events leave out changes of a table. Unless the target only reports gaps, it gets the table again.
func (e *edit) gap(target targetRecord, table schema.TableID, reason string) {
	e.changeReplica(target.ID, table, func(r *replica) {
		if r.From == 0 {
			return
		}
		r.Gap, r.Resend.Upserts = reason, false
		if target.OnGap == config.Resend {
			r.owe(e.ledger.visibleEnd(), reason)
		}
	})
}

// revalue is for a table whose rows have changed with no event, and kept their keys.
func (e *edit) revalue(target targetRecord, table *schema.Table, reason string) {
	if target.OnGap != config.Resend {
		return
	}
	e.changeReplica(target.ID, table.ID, func(r *replica) {
		if r.From == 0 || r.wanted() || r.Resend.Owed != 0 {
			return
		}
		r.Resend.Upserts = len(table.Key) > 0
		r.owe(e.ledger.visibleEnd(), reason)
	})
}

// owe notes that a table needs a copy from later than a record, and asks for it if that is due.
func (r *replica) owe(seq uint64, reason string) {
	if r.wanted() {
		return
	}
	if r.Resend.Owed == 0 {
		r.Resend.Owed, r.Reason = max(seq, 1), reason
	}
	r.askIfDue(0)
}

// owes reports whether the events up to a record have a gap that a copy has yet to be asked for.
func (r replica) owes(seq uint64) bool { return r.Resend.Owed != 0 && r.Resend.Owed <= seq }

// askIfDue asks for the copy that is owed. Somebody who waits for the log up to a record cuts the rest short.
func (r *replica) askIfDue(awaited uint64) {
	now := time.Now().UTC()
	if r.Resend.Owed == 0 || r.Stage != TableStreaming || now.Before(r.Resend.Rests) && !r.owes(awaited) {
		return
	}
	upserts := r.Resend.Upserts
	r.outdate(r.Reason)
	r.Resend = resend{Upserts: upserts, Emptied: r.Resend.Emptied, Asked: now}
}

// rest starts the pause after a copy that a gap has caused, once the target has it.
func (r *replica) rest() {
	if r.Stage != TableStreaming || r.Resend.Asked.IsZero() {
		return
	}
	pause := min(max(restFactor*time.Since(r.Resend.Asked), leastRest), mostRest)
	r.Resend.Asked, r.Resend.Rests = time.Time{}, time.Now().UTC().Add(pause)
}

// runResending asks for the copies that are owed as they fall due, until ctx ends.
func (p *pipeline) runResending(ctx context.Context) {
	l := p.ledger
	for l.changed.await(ctx, l.isOwing) == nil && sleep(ctx, resendCheck) == nil {
		var awaited uint64
		if reached := p.reached.Load(); reached != nil {
			awaited = reached.seq
		}
		err := l.update(ctx, func(e *edit) {
			for key, r := range l.replicas {
				if r.Resend.Owed != 0 {
					e.changeReplica(key.target, key.table, func(r *replica) { r.askIfDue(awaited) })
				}
			}
		})
		if err != nil {
			return
		}
	}
}

func (l *ledger) isOwing() (owing bool) {
	l.read(func() { owing = l.owing })
	return owing
}

// setOnGap records a target's setting. The gaps that it has reported so far are made up for once it asks for that.
func (e *edit) setOnGap(id string, onGap config.OnGap) {
	var before config.OnGap
	e.changeTarget(id, func(target *targetRecord) { before, target.OnGap = target.OnGap, onGap })
	for key := range e.ledger.replicas {
		if key.target != id || before == onGap {
			continue
		}
		e.changeReplica(id, key.table, func(r *replica) {
			r.Resend.Owed = 0
			if before == config.Report && r.Gap != "" {
				r.owe(e.ledger.visibleEnd(), r.Gap)
			}
			// Format 1 has no OnGap, and no record of the cascades that it left out.
			table := e.ledger.tables[key.table]
			if before == "" && r.From != 0 && r.Gap == "" && table != nil && len(table.ForeignKeys) > 0 {
				r.Gap = "an earlier release sent none for the rows that a foreign key may have changed"
			}
		})
	}
}

// gapWarning says what becomes of the gap in a table's events.
func (d *delivery) gapWarning(table *schema.Table, r replica) string {
	text := fmt.Sprintf("the events of %s have a gap: %s", table.Name, r.Gap)
	if r.Resend.Owed != 0 || r.wanted() {
		return text + "; the table will be sent again"
	}
	return fmt.Sprintf("%s; %s sends the table again", text, d.resyncCommand(table))
}
