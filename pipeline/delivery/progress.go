package delivery

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"rowrelay/applier"
	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/health"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// answerLasts is how long an answer counts for a database that no connection watches, as during a pause.
const answerLasts = 5 * time.Second

// waitingKey is the key of the warning about what a connection waits for.
const waitingKey = "waiting"

// progress is what a target has said that it holds. It is ahead of the target's record in the state.
type progress struct {
	log    *changelog.Log
	health *health.Health

	delivered atomic.Uint64
	// within is as in [state.Target].
	within atomic.Pointer[schema.Position]
	// offered is the last record that the target can have had from this log. A checkpoint past it is
	// from a future that a restored data folder has lost. Only feeds use it, one after another.
	offered uint64

	mu     sync.Mutex
	staged []schema.TableID
	// watched says that a connection knows what the target holds, and would notice if that changed.
	watched bool
	// answered is when that connection ended, or when the target was last asked.
	answered time.Time
}

func newProgress(record state.Target, logEnd uint64, log *changelog.Log, health *health.Health) *progress {
	p := &progress{log: log, health: health, offered: logEnd}
	p.delivered.Store(record.Recorded)
	p.within.Store(&record.Within)
	return p
}

func (p *progress) report() state.Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	return state.Report{
		Delivered: p.delivered.Load(),
		Staged:    p.staged,
		Known:     p.watched || !p.answered.IsZero(),
		Current:   p.watched || time.Since(p.answered) < answerLasts,
	}
}

func (p *progress) setStaged(tables []schema.TableID) {
	defer p.log.NoteProgress()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.staged = slices.Clone(tables)
}

func (p *progress) watch() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watched = true
}

func (p *progress) disconnect() {
	p.health.Warn(waitingKey, "")
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watched {
		p.watched = false
		p.answered = time.Now()
	}
}

func (p *progress) noteAnswer() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answered = time.Now()
}

// forget marks the report as unknown, and reports whether a connection was watching.
func (p *progress) forget() (wasWatched bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wasWatched = p.watched
	p.watched = false
	p.answered = time.Time{}
	return wasWatched
}

// clearError is for a target that has got further. An error about a copy that still lies in staging stays.
func (p *progress) clearError() {
	if !p.health.IsFailing() {
		return
	}
	refused, is := errors.AsType[*applier.TableError](p.health.Err())
	if is && slices.Contains(p.report().Staged, refused.Table) {
		return
	}
	p.health.Recover()
	p.log.NoteProgress()
}

// Record puts what the target has said into the state, and returns its record.
func (d *Delivery) Record(e *state.Edit) state.Target {
	if target := e.Target(d.id); target.Detached {
		return target
	}
	report := d.Report()
	var refusal *state.Refusal
	if refused := d.Refusal(); refused != nil {
		refusal = &state.Refusal{Table: refused.Table.ID, Reply: refused.Reply.Error()}
	}
	allStreaming := e.RecordTables(d.id, report, refusal, report.Current && !d.health.IsFailing())
	return e.ChangeTarget(d.id, func(target *state.Target) {
		if report.Delivered != target.Recorded && e.HasDeadLetters() {
			d.log.NoteProgress() // the next round forgets those that it has passed
		}
		target.Recorded = report.Delivered
		target.Within = *d.progress.within.Load()
		if allStreaming && d.options.Source.HasReachedHead() {
			target.TakesOver = false
		}
	})
}
