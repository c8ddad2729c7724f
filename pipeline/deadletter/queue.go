// Package deadletter deals with the changes that a target refuses. It traces a refusal to its record, and skips it, or parks it
// as a dead letter, which the user later retries or discards.
//
// A dead letter is a key of the replicated state, and takes its record out of the target's feed ([Filter]). A retry adds two
// empty transactions to the log, which the target gets as the change and its commit. So it is ordered and applied once like any other.
package deadletter

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/display"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// These bound what one target's dead letters take. Past either, a refusal holds the target.
const (
	maxCount = 10_000
	maxSize  = 1 << 20
)

// Options are what a queue works with.
type Options struct {
	State  *state.State
	Log    *changelog.Log
	Logger *slog.Logger
	// ID is the target's in the state, and Name the one in commands.
	ID   string
	Name display.TargetName
	// Parks says that a refused change becomes a dead letter, rather than hold the target.
	Parks bool
	// Part returns one of the changes that a Cascade record stands for, or nil.
	Part func(seq, part uint64) *schema.Record
}

// Queue is one target's dead letters. The target must be idle during the calls that change them, and then start with a new [Filter].
type Queue struct {
	options Options
	state   *state.State
}

// New returns a target's queue.
func New(options Options) *Queue { return &Queue{options: options, state: options.State} }

// all has the discarded ones too, oldest first.
func (q *Queue) all() (letters []state.DeadLetter) {
	q.state.View(func(v state.View) { letters = v.DeadLetters(q.options.ID) })
	return letters
}

// Parked returns those that haven't been given up, oldest first.
func (q *Queue) Parked() []state.DeadLetter {
	return slices.DeleteFunc(q.all(), func(d state.DeadLetter) bool { return d.Discarded })
}

// retriedAt returns the dead letter that a record is the retry of, if any.
func (q *Queue) retriedAt(seq uint64) (state.DeadLetter, bool) {
	for _, d := range q.all() {
		if d.RetryAt != 0 && d.RetryAt == seq {
			return d, true
		}
	}
	return state.DeadLetter{}, false
}

// Selection chooses among a target's dead letters.
type Selection struct {
	// Target may be left out if the pipeline has only one.
	Target    string   `json:"target,omitempty"`
	Positions []uint64 `json:"positions,omitempty"`
	All       bool     `json:"all,omitempty"`
}

func (q *Queue) choose(selection Selection) ([]state.DeadLetter, error) {
	if selection.All == (len(selection.Positions) > 0) {
		return nil, errors.New("give either the dead letters' positions, or --all")
	}
	parked := q.Parked()
	if selection.All {
		return parked, nil
	}
	for _, position := range selection.Positions {
		if !slices.ContainsFunc(parked, func(d state.DeadLetter) bool { return d.Seq == position }) {
			name := q.options.Name
			return nil, fmt.Errorf(`%w dead letter %d of target %s; see "rowrelay dead-letters list %s"`,
				state.ErrNotFound, position, name.Target, name.Pipeline)
		}
	}
	return slices.DeleteFunc(parked, func(d state.DeadLetter) bool { return !slices.Contains(selection.Positions, d.Seq) }), nil
}

// Retry has the target get the changes again, after all that the log has by now. Its notes are for the user.
func (q *Queue) Retry(selection Selection) (notes []string, err error) {
	chosen, err := q.choose(selection)
	if err != nil {
		return nil, err
	}
	count := len(chosen)
	chosen = slices.DeleteFunc(chosen, func(d state.DeadLetter) bool { return d.SupersededAt != 0 })
	if superseded := count - len(chosen); superseded > 0 {
		name := q.options.Name
		notes = append(notes, fmt.Sprintf(`Not retried, since their rows have changed since: %d. `+
			`Discard them, and "rowrelay resync %s --target %s" makes the tables exact.`, superseded, name.Pipeline, name.Target))
	}
	chosen = slices.DeleteFunc(chosen, state.DeadLetter.IsRetried)
	if len(chosen) == 0 {
		return notes, nil
	}
	notes = append(notes, fmt.Sprintf("Being retried: %d. Any that is refused again stays a dead letter.", len(chosen)))
	// Each gets a record to stand in for, and a commit.
	first, err := q.options.Log.Appender().AppendEmpty(2 * len(chosen))
	if err != nil {
		return notes, err
	}
	return notes, q.state.Update(func(e *state.Edit) {
		for i, d := range chosen {
			d.RetryAt = first + 2*uint64(i)
			e.PutDeadLetter(d)
		}
	})
}

// Discard gives the changes up. Its notes are for the user.
func (q *Queue) Discard(selection Selection) (notes []string, err error) {
	chosen, err := q.choose(selection)
	if err != nil {
		return nil, err
	}
	notes = []string{fmt.Sprintf("Discarded: %d.", len(chosen))}
	return notes, q.state.Update(func(e *state.Edit) {
		for _, d := range chosen {
			e.DiscardDeadLetter(d)
		}
	})
}

// Skip gives up a refused change without ever parking it.
func (q *Queue) Skip(record *schema.Record) error {
	skipped := state.DeadLetter{Target: q.options.ID, Seq: record.Seq, Part: record.Part, Table: record.Table.ID}
	return q.state.Update(func(e *state.Edit) { e.DiscardDeadLetter(skipped) })
}
