package state

import (
	"slices"
	"time"

	"rowrelay/schema"
)

// After a table was sent again, the next resend waits pauseFactor times as long as that took, within these bounds.
const (
	pauseFactor = 9
	minPause    = 3 * time.Second
	maxPause    = 15 * time.Minute
)

// Resend is how a table is sent to an event target again after a gap. A new copy drops what the target has yet
// to get of the last one, so it waits until that is delivered: otherwise frequent gaps would let no copy arrive.
type Resend struct {
	// PendingSince is where the log ended at the first gap that no copy has been asked for yet, or 0.
	PendingSince uint64 `json:"owed,omitempty"`
	// Upserts says that the consumer has the right rows with wrong values, so that the next copy needs no truncation.
	Upserts bool `json:"upserts,omitempty"`
	// Emptied is the record at which another table's truncation has cleared this one's rows, or 0.
	Emptied uint64 `json:"emptied,omitempty"`
	// Asked is when the copy that is on its way was asked for.
	Asked time.Time `json:"asked,omitzero"`
	// NotBefore is the earliest time for the next one.
	NotBefore time.Time `json:"rests,omitzero"`
}

// IsPending reports whether there is a gap that a copy has yet to be asked for.
func (r Resend) IsPending() bool { return r.PendingSince != 0 }

// IsPendingAt reports whether the events up to a record have such a gap.
func (r Resend) IsPendingAt(seq uint64) bool { return r.IsPending() && r.PendingSince <= seq }

// HasPendingResend reports whether some table waits to be sent again.
func (v View) HasPendingResend() bool { return v.s.hasPendingResend }

// AddGap notes that an event target's events leave out changes of a table. Unless the target only reports gaps, it gets the table again.
func (e *Edit) AddGap(target Target, table schema.TableID, reason string) {
	e.changeTable(target.ID, table, func(t *TargetTable) {
		if t.From == 0 {
			return
		}
		t.Gap = reason
		t.Resend.Upserts = false
		if target.OnGap == ResendGaps {
			t.queueResend(e.End(), reason)
		}
	})
}

// AddCascadeGap is AddGap for the tables that a cascade at a record may have reached unseen.
// It spares those that the target has been sent from nothing since then.
func (e *Edit) AddCascadeGap(target Target, tables []schema.TableID, since uint64, reason string) {
	for _, id := range tables {
		t := e.TargetTable(target.ID, id)
		cleared := slices.ContainsFunc(t.Truncations, func(c truncation) bool { return c.Former == nil && c.Seq >= since })
		if !e.IsLive(id) || t.From >= since || cleared {
			continue
		}
		e.AddGap(target, id, reason)
		// Whoever waits for the cascade waits for this copy too, however far the log has grown since.
		e.changeTable(target.ID, id, func(t *TargetTable) { t.Resend.PendingSince = min(t.Resend.PendingSince, since) })
	}
}

// resendValues is for a table whose rows have changed with no event, and kept their keys.
func (e *Edit) resendValues(target Target, table *schema.Table, reason string) {
	if target.OnGap != ResendGaps {
		return
	}
	e.changeTable(target.ID, table.ID, func(t *TargetTable) {
		if t.From == 0 || t.IsWanted() || t.Resend.IsPending() {
			return
		}
		t.Resend.Upserts = len(table.Key) > 0
		t.queueResend(e.End(), reason)
	})
}

// StartDueResends asks for the pending copies whose pause is over. Somebody who waits for the log up to a record cuts the pause short.
func (e *Edit) StartDueResends(awaited uint64) {
	for key, t := range e.s.targetTables {
		if t.Resend.IsPending() {
			e.changeTable(key.target, key.table, func(t *TargetTable) { t.resendIfDue(awaited) })
		}
	}
}

// setGapPolicy records a target's setting. The gaps that it has only reported so far are resent once it asks for that.
func (e *Edit) setGapPolicy(id string, policy GapPolicy) {
	var before GapPolicy
	e.ChangeTarget(id, func(target *Target) {
		before = target.OnGap
		target.OnGap = policy
	})
	if before == policy {
		return
	}
	for key := range e.s.targetTables {
		if key.target != id {
			continue
		}
		e.changeTable(id, key.table, func(t *TargetTable) {
			t.Resend.PendingSince = 0
			if before == ReportGaps && t.Gap != "" {
				t.queueResend(e.End(), t.Gap)
			}
			// Format 1 has no policy, and no record of the cascades that it left out.
			table := e.Table(key.table)
			if before == "" && t.From != 0 && t.Gap == "" && table != nil && len(table.ForeignKeys) > 0 {
				t.Gap = "an earlier release sent none for the rows that a foreign key may have changed"
			}
		})
	}
}

// queueResend notes that a table needs a copy from later than a record, and asks for it if that is due.
func (t *TargetTable) queueResend(seq uint64, reason string) {
	if t.IsWanted() {
		return
	}
	if !t.Resend.IsPending() {
		t.Resend.PendingSince = max(seq, 1)
		t.Reason = reason
	}
	t.resendIfDue(0)
}

func (t *TargetTable) resendIfDue(awaited uint64) {
	now := time.Now().UTC()
	isPausing := now.Before(t.Resend.NotBefore) && !t.Resend.IsPendingAt(awaited)
	if !t.Resend.IsPending() || !t.IsLoaded() || isPausing {
		return
	}
	upserts := t.Resend.Upserts
	t.outdate(t.Reason)
	t.Resend = Resend{Upserts: upserts, Emptied: t.Resend.Emptied, Asked: now}
}

// pauseAfterResend starts the pause after a copy that a gap has caused, once the target has that copy.
func (t *TargetTable) pauseAfterResend() {
	if !t.IsLoaded() || t.Resend.Asked.IsZero() {
		return
	}
	pause := min(max(pauseFactor*time.Since(t.Resend.Asked), minPause), maxPause)
	t.Resend.Asked = time.Time{}
	t.Resend.NotBefore = time.Now().UTC().Add(pause)
}
