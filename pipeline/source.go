package pipeline

import (
	"context"
	"errors"
	"slices"

	"rowrelay/replicator"
	"rowrelay/schema"
)

// runSource captures until ctx ends, through any failure of the source.
func (p *pipeline) runSource(ctx context.Context, a *appender) {
	for ctx.Err() == nil {
		resyncs := p.resyncs.Load()
		err := p.captureOnce(ctx, a)
		a.rollback()
		if a.flush(ctx) != nil || ctx.Err() != nil {
			return
		}
		if errors.Is(err, replicator.ErrPositionLost) && p.mayStartOver() {
			if p.startOver(ctx) != nil {
				return
			}
			continue
		}
		if p.noteWentBack(err) != nil {
			return
		}
		err = p.withTakeOver(err)
		if !p.sourceSettled() && p.abort("source", err) {
			return
		}
		// A resync is what a held source waits for, so it ends the pause.
		pause, end := context.WithTimeout(ctx, p.source.fail(err))
		_ = p.ledger.changed.await(pause, func() bool { return p.resyncs.Load() != resyncs })
		end()
	}
}

func (p *pipeline) mayStartOver() bool {
	return p.ledger.sourceState().MayStartOver || p.config.Source.Policy().StartsOverIfLost
}

// hasStreamed reports whether the source has got as far as to follow its log, in this run.
func (p *pipeline) hasStreamed() bool {
	return p.reached.Load() != nil || p.progress.capturedAt.Load() != 0
}

// sourceSettled reports whether the source has reached its head, with nothing left to copy for the first time.
func (p *pipeline) sourceSettled() bool {
	return p.reached.Load() != nil && p.copiedOnce.Load()
}

func (p *pipeline) captureOnce(ctx context.Context, a *appender) error {
	if err := p.ledger.sourceState().finding(); err != nil {
		return err
	}
	source, err := p.config.Source.Open()
	if err != nil {
		return err
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	log, err := p.newCapture(ctx, a)
	if err != nil {
		return err
	}
	defer func() {
		end()
		log.readers.Wait()
	}()
	p.opened.Store(&source)
	p.source.forgetWarnings()
	p.forgetSightings()
	return source.Capture(ctx, replicator.Host{Registry: log, Log: log, Prepared: log, Scheduler: log, Barriers: log, Monitor: log})
}

func (p *pipeline) newCapture(ctx context.Context, a *appender) (*capture, error) {
	l := p.ledger
	memo, memoErr := l.store.Get(l.keys.memo())
	position, positionErr := l.store.Get(l.keys.position())
	if err := errors.Join(memoErr, positionErr); err != nil {
		return nil, err
	}
	state := replicator.State{Log: l.keys.log(), Metadata: memo, Position: position, TakesOver: l.sourceState().TakesOver}
	if !l.sourceState().StartedOver {
		state.Handover = p.config.Source.Policy().Handover
	}
	l.read(func() { state.Tables = l.liveTables() })
	a.durable.Store(&position)
	c := &capture{
		ctx: ctx, pipeline: p, ledger: l, appender: a, state: state, lastID: l.sourceState().LastTableID,
		errands: make(chan *errand, 4*replicator.MaxReaders), bookmarks: map[schema.TableID]*bookmark{}, unsliced: map[schema.TableID]bool{},
		defined: map[schema.TableID]*schema.Table{}, notes: notes{}, abandoned: map[schema.TableID]string{}, moved: map[*bookmark]bool{},
		inOneSnapshot: position == nil && slices.ContainsFunc(p.deliveries, func(d *delivery) bool { return !l.target(d.id).Database }),
	}
	c.committed.Store(l.visibleEnd())
	c.lastChange = c.committed.Load()
	c.position = slices.Clone(position)
	err := c.loadBookmarks()
	c.midSnapshot = len(c.bookmarks) > 0
	return c, err
}

// startOver gives up a position that the source no longer has. Every target gets every table again.
func (p *pipeline) startOver(ctx context.Context) error {
	const reason = "the source no longer had the changes that came next"
	p.logger.Warn("starting over at the source's head, as the resync or the snapshot mode allows: " + reason)
	held, err := heldLogs(p.ledger.store, p.ledger.keys)
	if err != nil {
		return err
	}
	return p.ledger.update(ctx, func(e *edit) {
		e.source.MayStartOver, e.source.StartedOver = false, true
		e.source.WentBack, e.source.Cure = "", ""
		e.raw.Deletes, e.raw.DropLogs = append(e.raw.Deletes, p.ledger.keys.position()), held
		e.raw.Deletes = append(e.raw.Deletes, held...)
		for _, table := range p.ledger.liveTables() {
			e.missed(table.ID, reason, (*edit).want)
			for _, target := range p.ledger.targets {
				e.want(target, table.ID, reason)
			}
		}
	})
}
