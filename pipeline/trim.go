package pipeline

import (
	"context"
	"time"

	"rowrelay/wal"
)

// runTrimming records what targets have, and trims the log behind them, until ctx ends.
func (p *pipeline) runTrimming(ctx context.Context) {
	for {
		delivered := p.delivered.raised()
		if p.trim(ctx) != nil || sleep(ctx, recordEvery) != nil {
			return
		}
		aged := time.After(wholeEvery)
		if p.config.Retain > 0 {
			aged = time.After(retentionEvery)
		}
		select {
		case <-delivered:
		case <-aged:
		case <-ctx.Done():
			return
		}
	}
}

func (p *pipeline) trim(ctx context.Context) error {
	l := p.ledger
	held, err := heldLogs(l.store, l.keys)
	if err != nil {
		return err
	}
	return l.update(ctx, func(e *edit) {
		slowest := p.indexed()
		for _, d := range p.deliveries {
			if target := d.record(e); !target.Detached {
				slowest = min(slowest, target.Recorded)
			}
		}
		p.recordWhole(e)
		if reading := p.audit.reading.Load(); reading > 0 {
			slowest = min(slowest, reading-1)
		}
		trimmed := l.store.Bounds(l.keys.log()).Trimmed
		if slowest = p.trimmable(slowest); slowest > max(trimmed, p.trimmedThrough) {
			if p.config.Retain == 0 {
				e.source.ForgottenTime = untimed
			} else if last := l.lastTimeThrough(slowest); last > 0 {
				e.source.ForgottenTime = max(e.source.ForgottenTime, last)
			}
			p.trimmedThrough = slowest
			e.raw.Trims = []wal.Trim{{Log: l.keys.log(), Through: slowest}}
			p.delivered.raise() // the next round forgets the definitions that this one frees
		}
		if e.settleLetters(); len(held) == 0 {
			e.forgetDefinitions(trimmed)
		}
	})
}

// forgetDefinitions drops those that no record after trimmed can name.
func (e *edit) forgetDefinitions(trimmed uint64) {
	for v, d := range e.ledger.definitions {
		next, superseded := e.ledger.definitions[version{v.table, v.number + 1}]
		if (superseded && next.Seq <= trimmed) || (!superseded && d.Table.Dropped && d.Seq <= trimmed) {
			e.forgotten = append(e.forgotten, v)
		}
	}
}

const detachedReason = "the log was full, and went on without this target"

// detachFailing lets a full log go on without the databases that are down or
// stuck at its start. An event target can't be made whole by a copy, so the log waits for it.
func (p *pipeline) detachFailing(ctx context.Context) error {
	var detached []*delivery
	err := p.ledger.update(ctx, func(e *edit) {
		slowest := e.ledger.visibleEnd()
		for _, target := range e.ledger.targets {
			if !target.Detached {
				slowest = min(slowest, target.Recorded)
			}
		}
		for _, d := range p.deliveries {
			target := e.ledger.targets[d.id]
			holdsLog := !target.Detached && target.Recorded == slowest && slowest < e.ledger.visibleEnd()
			if holdsLog && target.Database && d.health.failing.Load() && !p.paused.Load() {
				d.health.logger.Warn("the log is full, so it goes on without this target, which will be copied again when it is back")
				target.Detached = true
				e.join(target, detachedReason)
				detached = append(detached, d)
			}
		}
	})
	for _, d := range detached {
		d.interrupt()
	}
	p.delivered.raise()
	return err
}
