// Package sqltarget is what the SQL targets share: the checkpoint and its fence,
// folding, schema changes and copies. A dialect adds connections, bulk writes and
// the syntax of DDL. docs/targets.md states the behaviour and the stored format.
//
// Three invariants hold at every commit:
//
//   - The checkpoint moves with the rows, by compare-and-set under the fence.
//   - A table that isn't being copied holds whole source transactions only.
//   - A table's entry describes it, or else a stored intent tells how to find out.
package sqltarget

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"rowrelay/applier"
	"rowrelay/internal/fault"
)

type target struct {
	dialect Dialect
	options applier.DatabaseOptions
}

// New returns the target that a dialect reaches.
func New(dialect Dialect, options applier.DatabaseOptions) (applier.Database, error) {
	switch options.Existing {
	case "", applier.Replace, applier.Keep:
		return &target{dialect: dialect, options: options}, nil
	}
	return nil, fault.Setup(fmt.Errorf("existing is %q", options.Existing), "set it to replace or keep")
}

func (t *target) Inspect(ctx context.Context) (string, error) { return t.dialect.Inspect(ctx) }

func (t *target) Apply(ctx context.Context, feed applier.Feed) error {
	return t.withSession(ctx, feed.Owner(), feed, (*session).run)
}

func (t *target) Release(ctx context.Context, owner applier.Owner) error {
	return t.withSession(ctx, owner, nil, (*session).release)
}

func (t *target) withSession(outer context.Context, owner applier.Owner, feed applier.Feed, use func(*session) error) error {
	conn, err := t.dialect.Open(outer)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancelCause(outer)
	s := newSession(ctx, t, conn, owner)
	s.feed = feed
	var watcher sync.WaitGroup
	watcher.Go(func() { s.watch(cancel) })
	err = s.explain(use(s))
	cancel(nil)
	_ = s.await() // a write still in flight ends with the context
	s.loaders.close()
	watcher.Wait()
	if cause := context.Cause(ctx); err != nil && (outer.Err() != nil || errors.Is(cause, errSilent)) {
		return cause
	}
	return err
}
