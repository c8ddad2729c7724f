package state

import (
	"cmp"
	"slices"

	"rowrelay/schema"
)

// DeadLetterKey names a dead letter: its target, and the record of its change.
type DeadLetterKey struct {
	Target    string
	Seq, Part uint64
}

// DeadLetter is a change that a target goes on without. The change itself is stored under [Keys.DeadLetterRecord].
type DeadLetter struct {
	Target string         `json:"target"`
	Seq    uint64         `json:"seq"`
	Part   uint64         `json:"part,omitempty"`
	Table  schema.TableID `json:"table"`
	// Rows identify the row before and after the change, and KeyColumns says what they were made from.
	Rows       []string `json:"rows"`
	KeyColumns string   `json:"key_columns"`
	Error      string   `json:"error"`
	// SupersededAt is the first later record that may concern the same row.
	SupersededAt uint64 `json:"superseded_at,omitempty"`
	// RetryAt is an empty transaction of the log, in whose place the target gets the change again.
	RetryAt uint64 `json:"retry_at,omitempty"`
	// Discarded ones last only until the target is past them.
	Discarded bool `json:"discarded,omitempty"`
}

// Key returns what names it.
func (d DeadLetter) Key() DeadLetterKey { return DeadLetterKey{d.Target, d.Seq, d.Part} }

// IsRetried reports whether the target gets the change again at RetryAt.
func (d DeadLetter) IsRetried() bool {
	return d.RetryAt != 0 && !d.Discarded && (d.SupersededAt == 0 || d.SupersededAt > d.RetryAt)
}

// HasDeadLetters reports whether any target has one.
func (v View) HasDeadLetters() bool { return len(v.s.deadLetters) > 0 }

// DeadLetters returns a target's, discarded ones too, oldest first.
func (v View) DeadLetters(target string) (all []DeadLetter) {
	for _, d := range v.s.deadLetters {
		if d.Target == target {
			all = append(all, d)
		}
	}
	slices.SortFunc(all, func(a, b DeadLetter) int { return cmp.Or(cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.Part, b.Part)) })
	return all
}

// PutDeadLetter stores one, in place of any with its key.
func (e *Edit) PutDeadLetter(d DeadLetter) { e.deadLetters[d.Key()] = d }

// SupersedeDeadLetter notes the record that may concern the same row, unless the dead letter is gone.
func (e *Edit) SupersedeDeadLetter(key DeadLetterKey, at uint64) {
	if d, exists := e.s.deadLetters[key]; exists {
		d.SupersededAt = at
		e.PutDeadLetter(d)
	}
}

// DiscardDeadLetter gives a change up, which the status shows until the table is next copied.
func (e *Edit) DiscardDeadLetter(d DeadLetter) {
	d.Discarded = true
	e.PutDeadLetter(d)
	e.changeTable(d.Target, d.Table, func(t *TargetTable) {
		if d.Seq >= t.Begin {
			t.Gap = "a change was skipped or discarded"
		}
	})
}

// ForgetDeadLetters removes the discarded and the retried ones that their targets have passed.
func (e *Edit) ForgetDeadLetters() {
	for key, d := range e.s.deadLetters {
		if e.Target(d.Target).Recorded <= max(d.Seq, d.RetryAt) {
			continue
		}
		switch {
		case d.Discarded || d.IsRetried():
			e.removedDeadLetters = append(e.removedDeadLetters, key)
		case d.RetryAt != 0: // it was superseded before its retry
			d.RetryAt = 0
			e.PutDeadLetter(d)
		}
	}
}
