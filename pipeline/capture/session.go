package capture

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"rowrelay/pipeline/backfill"
	"rowrelay/pipeline/state"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// Session is one call of a source's Capture. Its exported methods are for a comparison, which reads the source beside the stream.
type Session struct {
	ctx         context.Context
	host        replicator.Host
	transaction *transaction
	scheduler   *backfill.Scheduler
	chunker     replicator.Chunker
}

func (c *Capture) newSession(ctx context.Context, source replicator.Source) (*Session, error) {
	resume, err := c.resumeState()
	if err != nil {
		return nil, err
	}
	h := &host{ctx: ctx, capture: c, source: source, resume: resume}
	t := newTransaction(ctx, c.options, source, resume.Position, &c.copies, h.noteChanges)
	needsEveryChange := c.state.Holds(func(v state.View) bool {
		return slices.ContainsFunc(slices.Collect(v.Targets()), func(t state.Target) bool { return !t.Can.SkipsToCopy })
	})
	scheduler, err := backfill.Load(ctx, backfill.Options{
		State:         c.state,
		Log:           t,
		Delivered:     c.options.Delivered,
		Await:         c.log.Await,
		Progress:      &c.copies,
		Warn:          c.health.Warn,
		InOneSnapshot: resume.Position == nil && needsEveryChange,
	})
	if err != nil {
		return nil, err
	}
	t.scheduler = scheduler
	h.Scheduler = scheduler
	h.session = &Session{
		ctx:         ctx,
		host:        replicator.Host{Registry: h, Log: t, Prepared: t, Scheduler: h, Barriers: h, Monitor: h},
		transaction: t,
		scheduler:   scheduler,
	}
	return h.session, nil
}

func (c *Capture) resumeState() (replicator.State, error) {
	store := c.state.Store()
	keys := c.state.Keys()
	metadata, metadataErr := store.Get(keys.SourceMetadata())
	exclusions, exclusionErr := store.Get(keys.Exclusions())
	position, positionErr := c.log.Appender().LoadPosition()
	if err := errors.Join(metadataErr, exclusionErr, positionErr); err != nil {
		return replicator.State{}, err
	}
	source := c.state.Source()
	resume := replicator.State{
		Log:       keys.Log(),
		Metadata:  metadata,
		Position:  position,
		TakesOver: source.TakesOver,
		Tables:    c.state.LiveTables(),
		Accepted:  c.options.Accepted,
	}
	if len(exclusions) > 0 {
		resume.Exclusions = exclusions
	}
	if !source.StartedOver {
		resume.Handover = c.options.Handover()
	}
	return resume, nil
}

// Scheduler runs tasks between the source's transactions.
func (s *Session) Scheduler() *backfill.Scheduler { return s.scheduler }

// OpenReader connects to the source, for as long as the session lasts.
func (s *Session) OpenReader() (replicator.Reader, error) { return s.chunker.Open(s.ctx) }

// Columns is [replicator.Chunker.Columns].
func (s *Session) Columns(ctx context.Context, table *schema.Table) ([]string, error) {
	return s.chunker.Columns(ctx, table)
}

// Sorts is [replicator.Chunker.Sorts]. Only a task may call it.
func (s *Session) Sorts(table *schema.Table) bool { return s.chunker.Sorts(table) }

// Table returns a table's latest definition, or nil. Only a task may call it.
func (s *Session) Table(id schema.TableID) *schema.Table { return s.transaction.Table(id) }

// Flush waits until all that the source has committed to the log is visible.
func (s *Session) Flush() error { return s.transaction.appender.Flush(s.ctx) }

// LogRepairs commits records of which only the rows are set, for one target, and returns the last one's number.
// The target must have all earlier repairs of the table. Only a task may call it.
func (s *Session) LogRepairs(target string, id schema.TableID, repairs []schema.Record, at replicator.Place) (uint64, error) {
	t := s.transaction
	origin := &schema.Origin{Time: time.Now().UTC(), File: at.File}
	var first, last uint64
	for _, repair := range repairs {
		repair.Op = schema.Repair
		repair.Table = t.Table(id)
		repair.Origin = origin
		repair.Offset = at.LSN + at.Offset
		seq, err := t.appender.Append(s.ctx, &repair)
		if err != nil {
			return 0, err
		}
		first = cmp.Or(first, seq)
		last = seq
	}
	t.onCommit(func(e *state.Edit) { e.SetRepair(target, id, first, last) })
	return last, t.Commit(nil)
}
