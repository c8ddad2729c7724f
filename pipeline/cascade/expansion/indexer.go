// Package expansion gives event targets the rows that a foreign key's cascade has changed, in place of the log's one record for it.
// An [Indexer] keeps a [cascade.Index] following the log, and an [Expander] reads it for one target's feed.
package expansion

import (
	"context"
	"slices"
	"time"

	"rowrelay/pipeline/cascade"
	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
	"rowrelay/wal"
)

// saveEvery is how long the index may gather changes that no target waits for.
const saveEvery = 500 * time.Millisecond

// Indexer is safe for concurrent use.
type Indexer struct {
	state *state.State
	log   *changelog.Log
	// index is nil if no target is a consumer.
	index *cascade.Index
}

// Open loads the index if a target needs it, and otherwise deletes it. It is called before the capture starts.
// OlderMayLead reports whether a release that keeps no index may run the pipeline next.
func Open(ctx context.Context, s *state.State, log *changelog.Log, writer state.Writer, olderMayLead func() bool) (*Indexer, error) {
	x := &Indexer{state: s, log: log}
	if !s.Holds(func(v state.View) bool { return len(v.Consumers()) > 0 }) {
		removal, exists, err := x.keys().Removal(s.Store())
		if err != nil || !exists {
			return x, err
		}
		return x, writer.Write(ctx, removal)
	}
	host := cascade.Host{
		Store:        s.Store(),
		Keys:         x.keys(),
		OlderMayLead: olderMayLead,
		Write:        func(write wal.Write) error { return writer.Write(ctx, write) },
		Report: func(gap cascade.Gap) error {
			return s.Update(func(e *state.Edit) {
				for _, target := range e.Consumers() {
					e.AddCascadeGap(target, gap.Tables, gap.Since, gap.Reason)
				}
			})
		},
	}
	index, err := cascade.Open(host, s.End())
	x.index = index
	return x, err
}

func (x *Indexer) keys() cascade.Keys { return cascade.Keys(x.state.Keys().Cascades()) }

// Run applies the log to the index until ctx ends. An error ends the pipeline's run.
func (x *Indexer) Run(ctx context.Context) {
	if x.index == nil {
		return
	}
	if err := x.state.Await(ctx, state.View.HasCascades); err != nil {
		return
	}
	// From here on the log is trimmed only behind the index.
	x.index.SkipTo(x.state.Bounds().Trimmed)
	x.state.View(func(v state.View) {
		for _, table := range v.DefinitionsThrough(x.index.Position()) {
			x.index.Define(table)
		}
	})
	for ctx.Err() == nil {
		if err := x.advance(ctx); err != nil {
			x.state.Fail(err)
		}
	}
}

func (x *Indexer) isBehind() bool { return x.index.Position() < x.state.End() }

// advance waits for work, and follows the log until a target needs what the index has found, or it is time to store that anyway.
func (x *Indexer) advance(ctx context.Context) error {
	changed := x.state.Changed()
	hasWork := func() bool { return x.isBehind() || x.index.NeedsSweep(x.state.Bounds().Trimmed) }
	if err := changed.Await(ctx, hasWork); err != nil {
		return err
	}
	gathering, cancel := context.WithTimeout(ctx, saveEvery)
	defer cancel()
	isAwaited := false
	for gathering.Err() == nil && (!isAwaited || x.isBehind()) {
		if changed.Await(gathering, x.isBehind) != nil {
			break
		}
		records, err := x.log.RecordsAfter(x.index.Position())
		if err != nil {
			return err
		}
		if err := x.index.Apply(records); err != nil {
			return err
		}
		isAwaited = isAwaited || slices.ContainsFunc(records, isCascade)
	}
	if err := x.index.Sweep(x.state.Bounds().Trimmed); err != nil {
		return err
	}
	if err := x.index.Save(); err != nil {
		return err
	}
	changed.Raise()
	x.log.NoteProgress()
	return nil
}

func isCascade(r schema.Record) bool { return r.Op == schema.Cascade }

// Trimmable returns how far the log may be trimmed for the index's sake.
func (x *Indexer) Trimmable(v state.View) uint64 {
	if x.index == nil || !v.HasCascades() {
		return v.End()
	}
	return x.index.Saved()
}

// NoteUnlogged has the index learn that the log lacks changes of a table after a record.
func (x *Indexer) NoteUnlogged(e *state.Edit, table *schema.Table, after uint64) {
	if x.index != nil && len(table.ForeignKeys) > 0 {
		e.Put(x.keys().StaleMark(table.ID, after))
	}
}

// Part returns one of the changes that a Cascade record stands for, or nil if it can't be read.
func (x *Indexer) Part(seq, part uint64) (found *schema.Record) {
	if x.index == nil {
		return nil
	}
	_ = x.index.Expansion(seq, part-1, x.state.Definition, func(change schema.Record) bool {
		found = &change
		return false
	})
	return found
}
