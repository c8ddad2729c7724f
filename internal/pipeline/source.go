package pipeline

import (
	"context"
	"errors"

	"rowrelay/replicator"
	"rowrelay/schema"
)

// runSource captures until ctx ends, through any failure of the source.
func (p *pipeline) runSource(ctx context.Context, a *appender) {
	for {
		err := p.captureOnce(ctx, a)
		a.rollback()
		if a.flush(ctx) != nil || ctx.Err() != nil {
			return
		}
		if errors.Is(err, replicator.ErrPositionLost) && p.mayStartOver() {
			if err = p.startOver(ctx); err == nil {
				continue
			}
		}
		if !p.sourceSettled() && p.abort("source", err) {
			return
		}
		if sleep(ctx, p.source.fail(err)) != nil {
			return
		}
	}
}

func (p *pipeline) mayStartOver() bool {
	c := p.connector()
	return p.ledger.sourceState().MayStartOver || c != nil && c.CopiesWhenNeeded
}

// sourceSettled reports whether the source has reached its head, with nothing left to copy for the first time.
func (p *pipeline) sourceSettled() bool {
	return p.reached.Load() != nil && p.copiedOnce.Load()
}

func (p *pipeline) captureOnce(ctx context.Context, a *appender) error {
	source, err := openSource(p.config, p.options.Broker)
	if err != nil {
		return err
	}
	log, err := p.newCapture(ctx, a)
	if err != nil {
		return err
	}
	p.opened.Store(&source)
	p.source.forgetWarnings()
	return source.Capture(ctx, log)
}

func (p *pipeline) newCapture(ctx context.Context, a *appender) (*capture, error) {
	l := p.ledger
	err := l.update(ctx, func(e *edit) {
		for key, c := range l.copies {
			if c.underWay() {
				e.want(l.targets[key.target], key.table, "its copy was interrupted")
			}
		}
	})
	memo, memoErr := l.store.Get(l.keys.memo())
	position, positionErr := l.store.Get(l.keys.position())
	if err := errors.Join(err, memoErr, positionErr); err != nil {
		return nil, err
	}
	state := replicator.State{Log: l.keys.log(), Memo: memo, Position: position}
	if c := p.connector(); c != nil && !l.sourceState().StartedOver {
		state.Handover = &c.Handover
	}
	l.read(func() { state.Tables = l.liveTables() })
	a.durable.Store(&position)
	return &capture{
		ctx: ctx, pipeline: p, ledger: l, appender: a, state: state,
		lastID: l.sourceState().LastTableID, defined: map[schema.TableID]*schema.Table{},
	}, nil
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
