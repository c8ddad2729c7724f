// Package sqltarget is what the SQL targets share. An engine implements package dialect, and [New] makes a target of that.
// docs/targets.md states the behaviour and the stored format.
//
// Three invariants hold at every commit:
//
//   - The checkpoint moves with the rows, by compare-and-set under the fence.
//   - A table that isn't being copied holds whole source transactions only.
//   - A table's entry describes it, or else a stored intent tells how to find out.
//
// This package has only the loop that takes records from the feed. Package parts wires the rest, each of which imports only those below:
//
//	check, audit        what a check and a comparison read; they change nothing
//	staging, fkaction   copies and their merges; a foreign key's action that the source didn't log
//	assign              which table of the target holds a source's table, under which name
//	ddl                 columns, indexes and types, each change as one step
//	drift               tables that have lost what they were given
//	binding             an entry joined with the catalog: how its rows may be written
//	triggers            which triggers the source has too
//	ownership           other owners' claims on a table; lineagestore has the owner's lineage
//	bookkeeping         the entries, which are committed with the rows and the checkpoint
//	txn                 the open transaction, with its guard, search and loaders
//	connection          one call at a time, and the watcher of one that gets no answer
//	checkpoint, naming  the position and the fence; the names of rowrelay's own tables and locks
//	dialect             the contract of an engine
//	rowbatch            row changes folded into writes
//	layout, catalog     a table's columns and types; a table as the target describes it
//	sqltext, failure    pieces of SQL; the errors that ask for a copy or refuse a table
package sqltarget

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/parts"
	"rowrelay/internal/fault"
)

type target struct {
	dialect dialect.Dialect
	options applier.DatabaseOptions
}

// New returns the target that a dialect reaches.
func New(engine dialect.Dialect, options applier.DatabaseOptions) (applier.Database, error) {
	switch options.Existing {
	case "", applier.Replace, applier.Keep:
		return &target{dialect: engine, options: options}, nil
	}
	return nil, fault.Setup(fmt.Errorf("existing is %q", options.Existing), "set it to replace or keep")
}

func (t *target) Inspect(ctx context.Context) (string, error) { return t.dialect.Inspect(ctx) }

func (t *target) Apply(ctx context.Context, feed applier.Feed) error {
	source := feed.Source()
	defer source.Close()
	config := parts.Config{Owner: feed.Owner(), Feed: feed, Source: source}
	return t.write(ctx, config, feed.Waiting, func(p *parts.Parts) error { return (&session{Parts: p, feed: feed}).run() })
}

func (t *target) Release(ctx context.Context, owner applier.Owner) error {
	return t.write(ctx, parts.Config{Owner: owner}, func(string) {}, func(p *parts.Parts) error { return p.Owners.Release() })
}

// write runs work on a new connection, with a watcher that shows what it waits for.
func (t *target) write(outer context.Context, config parts.Config, waiting func(string), work func(*parts.Parts) error) error {
	conn, err := t.dialect.Open(outer)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancelCause(outer)
	p := t.wire(ctx, conn, config)
	var watcher sync.WaitGroup
	watcher.Go(func() { cancel(p.Tx.Watch(p.Tx.Loaders(), waiting)) })
	err = explain(p, work(p))
	cancel(nil)
	_ = p.Tx.Await() // a write that is still under way ends with the context
	p.Tx.Loaders().Close()
	watcher.Wait()
	if cause := context.Cause(ctx); err != nil && (outer.Err() != nil || errors.Is(cause, connection.ErrSilent)) {
		return cause
	}
	return err
}

func (t *target) wire(ctx context.Context, conn dialect.Conn, config parts.Config) *parts.Parts {
	config.Dialect = t.dialect
	config.Options = t.options
	return parts.New(ctx, conn, config)
}
