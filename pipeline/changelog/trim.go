package changelog

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"rowrelay/pipeline/internal/notify"
	"rowrelay/pipeline/state"
)

const (
	// trimEvery bounds both the cost of trimming and what an event target gets twice after a crash.
	trimEvery = 200 * time.Millisecond
	// idleTrimEvery is the time between two rounds while no reader moves, and retainEvery the same if changes are retained.
	idleTrimEvery = 10 * time.Second
	retainEvery   = time.Second
)

// trimmer is what decides how far the log is trimmed. It is used only within an update of the state, but for pins.
type trimmer struct {
	options Options
	// requested is the furthest trim so far. The store keeps whole entries, so it may have trimmed less.
	requested uint64
	// expired is the last record that is older than the retention, as found at expiredAt.
	expired   uint64
	expiredAt time.Time

	mu   sync.Mutex
	pins map[*Pin]bool
}

// Pin keeps the records after a position in the log, for a reader that has no record in the state.
type Pin struct {
	log   *Log
	after atomic.Uint64
}

// Pin returns one at the log's end.
func (l *Log) Pin() (*Pin, error) {
	pin := &Pin{log: l}
	// Trimming is planned within an update too, so none can pass the pin unseen.
	err := l.state.Update(func(e *state.Edit) {
		pin.after.Store(e.End())
		l.trimmer.mu.Lock()
		defer l.trimmer.mu.Unlock()
		l.trimmer.pins[pin] = true
	})
	return pin, err
}

// Position returns the last record that the pin lets go.
func (p *Pin) Position() uint64 { return p.after.Load() }

// MoveTo lets go of the records up to one.
func (p *Pin) MoveTo(seq uint64) {
	p.after.Store(seq)
	p.log.NoteProgress()
}

// Release lets go of all. It may be called again.
func (p *Pin) Release() {
	defer p.log.NoteProgress()
	t := p.log.trimmer
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.pins, p)
}

func (t *trimmer) unpinned(through uint64) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	for pin := range t.pins {
		through = min(through, pin.Position())
	}
	return through
}

// RunTrimming trims the log as its readers move on, until ctx ends.
// In each round, record stores how far the readers have come, and returns the last record that none of them needs.
func (l *Log) RunTrimming(ctx context.Context, record func(*state.Edit) uint64) {
	idle := idleTrimEvery
	if l.trimmer.options.Retain > 0 {
		idle = retainEvery
	}
	for {
		progressed := l.progress.Raised()
		if err := l.trim(record); err != nil {
			return
		}
		if err := notify.Sleep(ctx, trimEvery); err != nil {
			return
		}
		select {
		case <-progressed:
		case <-time.After(idle):
		case <-ctx.Done():
			return
		}
	}
}

func (l *Log) trim(record func(*state.Edit) uint64) error {
	prepared, err := state.PreparedLogs(l.state.Store(), l.state.Keys())
	if err != nil {
		return err
	}
	return l.state.Update(func(e *state.Edit) {
		through := l.unretained(l.trimmer.unpinned(record(e)))
		trimmed := l.state.Bounds().Trimmed
		if through > max(trimmed, l.trimmer.requested) {
			e.ChangeSource(func(source *state.Source) { source.LastTrimmedAt = l.lastTrimmedAt(source.LastTrimmedAt, through) })
			e.TrimLog(through)
			l.trimmer.requested = through
			l.NoteProgress() // the next round forgets the definitions that this one frees
		}
		e.ForgetDeadLetters()
		// The changes of a prepared transaction may name any definition.
		if len(prepared) == 0 {
			e.ForgetDefinitions(trimmed)
		}
	})
}
