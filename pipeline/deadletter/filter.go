package deadletter

import (
	"slices"

	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// Filter is the step of a feed that takes a target's dead letters out of its records, puts in those that are retried,
// and notices the records that supersede one. It holds for one feed: parking and retrying start another.
type Filter struct {
	queue *Queue
	// isStale reports whether the feed leaves out a table's records just now.
	isStale func(schema.TableID) bool

	byKey     map[state.DeadLetterKey]*state.DeadLetter
	byRetryAt map[uint64]*state.DeadLetter
	byRow     map[schema.TableID]rowIndex
	// superseded have yet to be stored as such.
	superseded []*state.DeadLetter
}

// rowIndex has one table's dead letters, by the digests of their rows.
type rowIndex map[string][]*state.DeadLetter

// NewFilter returns nil if the target has no dead letters.
func (q *Queue) NewFilter(isStale func(schema.TableID) bool) *Filter {
	all := q.all()
	if all == nil {
		return nil
	}
	f := &Filter{
		queue:     q,
		isStale:   isStale,
		byKey:     map[state.DeadLetterKey]*state.DeadLetter{},
		byRetryAt: map[uint64]*state.DeadLetter{},
		byRow:     map[schema.TableID]rowIndex{},
	}
	for _, d := range all {
		f.byKey[d.Key()] = &d
		f.byRetryAt[d.RetryAt] = &d
		if f.byRow[d.Table] == nil {
			f.byRow[d.Table] = rowIndex{}
		}
		for _, row := range d.Rows {
			f.byRow[d.Table][row] = append(f.byRow[d.Table][row], &d)
		}
	}
	return f
}

// Apply is the filter's [transform.Stage].
func (f *Filter) Apply(records []schema.Record) ([]schema.Record, error) {
	for i := range records {
		r := &records[i]
		if r.Op != schema.Commit {
			f.notice(r)
			continue
		}
		if err := f.putInRetry(r); err != nil {
			return nil, err
		}
	}
	target := f.queue.options.ID
	return slices.DeleteFunc(records, func(r schema.Record) bool {
		return f.byKey[state.DeadLetterKey{Target: target, Seq: r.Seq, Part: r.Part}] != nil
	}), nil
}

// putInRetry replaces an empty transaction by the change that it stands for, if any.
func (f *Filter) putInRetry(commit *schema.Record) error {
	d := f.byRetryAt[commit.Seq]
	if d == nil || !d.IsRetried() || f.isStale(d.Table) {
		return nil
	}
	change, err := f.queue.record(d.Key())
	if err != nil {
		return err
	}
	change.Seq = d.RetryAt
	if change.Op == schema.Read {
		change.Op = schema.Insert // its copy is over
	}
	*commit = change
	return nil
}

func (f *Filter) notice(r *schema.Record) {
	if r.Op == schema.Cascade { // which may go on to any table
		for _, rows := range f.byRow {
			f.supersedeAll(rows, r)
		}
		return
	}
	rows := f.byRow[r.Table.ID]
	if len(rows) == 0 || r.Op == schema.CopyEnd {
		return
	}
	if r.Before == nil && r.After == nil {
		f.supersedeAll(rows, r)
		return
	}
	if len(r.Table.Key) == 0 && r.Before == nil {
		return // an equal row is no newer version of the same one
	}
	for _, row := range rowDigests(r) {
		for _, d := range rows[row] {
			f.supersede(d, r)
		}
	}
}

// supersedeAll spares the dead letters whose key a new definition leaves as it was.
func (f *Filter) supersedeAll(rows rowIndex, by *schema.Record) {
	unchangedKey := ""
	if by.Op == schema.Define && !by.Table.Dropped && len(by.Table.Key) > 0 {
		unchangedKey = keyColumnsOf(by.Table)
	}
	for _, letters := range rows {
		for _, d := range letters {
			if d.KeyColumns != unchangedKey {
				f.supersede(d, by)
			}
		}
	}
}

func (f *Filter) supersede(d *state.DeadLetter, by *schema.Record) {
	isLater := by.Seq > d.Seq || by.Seq == d.Seq && by.Part > d.Part
	if d.SupersededAt == 0 && isLater {
		d.SupersededAt = by.Seq
		f.superseded = append(f.superseded, d)
	}
}

// Save stores which dead letters have been superseded. It must return before the target gets the records that did that.
func (f *Filter) Save() error {
	if f == nil || f.superseded == nil {
		return nil
	}
	superseded := f.superseded
	f.superseded = nil
	return f.queue.state.Update(func(e *state.Edit) {
		for _, d := range superseded {
			e.SupersedeDeadLetter(d.Key(), d.SupersededAt)
		}
	})
}
