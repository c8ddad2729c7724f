package pipeline

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"rowrelay/pipeline/cascade"
	"rowrelay/schema"
	"rowrelay/wal"
)

// indexEvery is how long the index may gather changes that no target waits for.
const indexEvery = 500 * time.Millisecond

func (k keys) cascades() cascade.Keys { return cascade.Keys(k.all() + "cascade/") }

// openCascades loads the index of foreign keys if a target needs it, and otherwise deletes it. It is called before the capture starts.
func (p *pipeline) openCascades() error {
	l := p.ledger
	if len(l.consumers()) == 0 {
		removal, exists, err := l.keys.cascades().Removal(l.store)
		if !exists || err != nil {
			return err
		}
		return l.term.Write(p.ctx, removal)
	}
	host := cascade.Host{
		Store: l.store, Keys: l.keys.cascades(), Shared: p.isInFirstFormat,
		Write: func(write wal.Write) error { return l.term.Write(p.ctx, write) },
		Report: func(gap cascade.Gap) error {
			return l.update(p.ctx, func(e *edit) {
				for _, target := range l.consumers() {
					e.cascadeGap(target, gap)
				}
			})
		},
	}
	index, err := cascade.Open(host, l.visibleEnd())
	p.cascades = index
	return err
}

// isInFirstFormat asks the store, since the supervisor moves a pipeline on while it runs.
func (p *pipeline) isInFirstFormat() bool {
	encoded, err := p.ledger.store.Get(specPrefix + p.config.Name)
	var stored spec
	return err != nil || json.Unmarshal(encoded, &stored) != nil || stored.Format <= firstFormat
}

// cascadeGap spares the tables that the target has got from nothing since, as it may have while the index was behind.
func (e *edit) cascadeGap(target targetRecord, gap cascade.Gap) {
	for _, id := range gap.Tables {
		table, state := e.ledger.tables[id], e.ledger.replicas[replicaKey{target.ID, id}]
		cleared := slices.ContainsFunc(state.Truncations, func(t truncation) bool { return t.Former == nil && t.Seq >= gap.Since })
		if table == nil || table.Dropped || state.From >= gap.Since || cleared {
			continue
		}
		e.gap(target, id, gap.Reason)
		// Whoever waits for the cascade waits for this copy too, however far the log has grown since.
		e.changeReplica(target.ID, id, func(r *replica) { r.Resend.Owed = min(r.Resend.Owed, gap.Since) })
	}
}

// hasCascades reports whether some definition has had a foreign key with an action. Until then the index has no work.
func (l *ledger) hasCascades() (has bool) {
	l.read(func() { has = len(l.children) > 0 })
	return has
}

// runCascades applies the log to the index, until ctx ends.
func (p *pipeline) runCascades(ctx context.Context) {
	l, index := p.ledger, p.cascades
	if index == nil || l.changed.await(ctx, l.hasCascades) != nil {
		return
	}
	// From here on the log is trimmed only behind the index.
	index.SkipTo(l.store.Bounds(l.keys.log()).Trimmed)
	l.read(func() {
		for _, d := range l.definitions {
			if d.Seq <= index.Position() {
				index.Define(d.Table)
			}
		}
	})
	for ctx.Err() == nil {
		if err := p.indexOnce(ctx); err != nil {
			p.stop(err)
		}
	}
}

// indexOnce waits for work, and follows the log until a target needs what the index has found, or it is time to store that anyway.
func (p *pipeline) indexOnce(ctx context.Context) error {
	l, index := p.ledger, p.cascades
	trimmed := func() uint64 { return l.store.Bounds(l.keys.log()).Trimmed }
	isBehind := func() bool { return index.Position() < l.visibleEnd() }
	if err := l.changed.await(ctx, func() bool { return isBehind() || index.NeedsSweep(trimmed()) }); err != nil {
		return err
	}
	gathering, cancel := context.WithTimeout(ctx, indexEvery)
	defer cancel()
	awaited := false
	for gathering.Err() == nil && (!awaited || isBehind()) && l.changed.await(gathering, isBehind) == nil {
		records, _, err := l.records(nil, l.keys.log(), index.Position())
		if err != nil {
			return err
		}
		if err := index.Apply(records); err != nil {
			return err
		}
		awaited = awaited || slices.ContainsFunc(records, isCascade)
	}
	if err := index.Sweep(trimmed()); err != nil {
		return err
	}
	if err := index.Save(); err != nil {
		return err
	}
	l.changed.raise()
	p.delivered.raise() // which lets the log be trimmed
	return nil
}

func isCascade(r schema.Record) bool { return r.Op == schema.Cascade }

// indexed returns how far the log may be trimmed for the index's sake.
func (p *pipeline) indexed() uint64 {
	if p.cascades == nil || !p.ledger.hasCascades() {
		return p.ledger.visibleEnd()
	}
	return p.cascades.Saved()
}

// doubtIndex returns the effect by which the index learns that the log lacks changes of a table from here on.
func (c *capture) doubtIndex(table *schema.Table) func(*edit) {
	after := c.appender.last()
	return func(e *edit) {
		if c.pipeline.cascades != nil && len(table.ForeignKeys) > 0 {
			key, value := c.ledger.keys.cascades().Doubt(table.ID, after)
			putBytes(&e.raw, key, value)
		}
	}
}

// last returns the number of the latest record.
func (a *appender) last() uint64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.appended
}
