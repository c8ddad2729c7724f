package feedtest

import (
	"context"
	"slices"
	"sync/atomic"

	"rowrelay/applier"
	"rowrelay/schema"
)

// feed is the [applier.Feed] of one run.
type feed struct {
	log   *Log
	owner applier.Owner
	after uint64
	// isDatabase says that the target keeps its own checkpoint.
	isDatabase bool
	// started is set by a database's first Delivered, which follows the work that it found left over.
	started atomic.Bool
}

func (f *feed) Owner() applier.Owner { return f.owner }

func (f *feed) Start(checkpoint *schema.Position) error {
	f.log.update(func() {
		switch {
		case !f.isDatabase:
			f.after = f.log.delivered
		case checkpoint != nil && *checkpoint != f.log.Void:
			f.after = checkpoint.Seq
		default:
			f.after = 0
		}
		f.log.delivered = f.after
	})
	return nil
}

func (f *feed) Next(ctx context.Context) (applier.Batch, error) {
	for {
		records, changed := f.take()
		if len(records) > 0 {
			return applier.Batch{Records: records}, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return applier.Batch{}, ctx.Err()
		}
	}
}

// take returns up to a batch of records, cut at their last Commit if they have one.
func (f *feed) take() (records []schema.Record, changed <-chan struct{}) {
	f.log.mu.Lock()
	defer f.log.mu.Unlock()
	whole := 0
	for _, record := range f.log.records[f.after:] {
		if len(records) == f.log.BatchSize {
			break
		}
		if slices.Contains(f.log.skipped, record.Seq) {
			continue
		}
		if table := record.Table; table != nil && !table.Dropped && (f.log.isStale(table.ID) || record.Seq < f.log.from[table.ID]) {
			continue
		}
		records = append(records, record)
		if record.Op == schema.Commit {
			whole = len(records)
		}
	}
	if whole > 0 {
		records = records[:whole]
	}
	if len(records) > 0 {
		f.after = records[len(records)-1].Seq
	}
	return records, f.log.changed
}

func (f *feed) Ready() bool {
	f.log.mu.Lock()
	defer f.log.mu.Unlock()
	return f.after < uint64(len(f.log.records))
}

func (f *feed) Delivered(position schema.Position) {
	f.log.update(func() {
		f.log.delivered = position.Seq
		f.log.stalled = nil
		f.started.Store(true)
	})
}

func (f *feed) LeavesOut(table schema.TableID) bool {
	f.log.mu.Lock()
	defer f.log.mu.Unlock()
	return f.log.isStale(table) || f.after < f.log.from[table]
}

func (f *feed) Warn(key, text string) {
	f.log.update(func() {
		f.log.warnings[key] = text
		if text == "" {
			delete(f.log.warnings, key)
		}
	})
}

func (f *feed) Staged(tables []schema.TableID) {
	f.log.update(func() { f.log.staged = slices.Clone(tables) })
}

func (f *feed) Note(note applier.Note) error {
	f.log.update(func() {
		key := noteKey{note.Table, note.Text}
		earlier := f.log.notes[key]
		if note.Seq > earlier.Seq {
			note.Count = earlier.Count + note.CountAfter(earlier.Seq)
			f.log.notes[key] = note
		}
	})
	return nil
}

func (f *feed) Waiting(text string) { f.log.update(func() { f.log.waiting = text }) }

func (f *feed) Stalled(err error) { f.log.update(func() { f.log.stalled = err }) }

func (f *feed) Capturing() bool { return true }
