// Package parts wires the parts of a SQL target for one connection. No part imports it.
package parts

import (
	"context"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/assign"
	"rowrelay/applier/internal/sqltarget/binding"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/ddl"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/drift"
	"rowrelay/applier/internal/sqltarget/fkaction"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/ownership"
	"rowrelay/applier/internal/sqltarget/staging"
	"rowrelay/applier/internal/sqltarget/triggers"
	"rowrelay/applier/internal/sqltarget/txn"
)

// Config is what the parts work for.
type Config struct {
	Dialect dialect.Dialect
	Options applier.DatabaseOptions
	Owner   applier.Owner
	// Feed is nil unless records are applied, and Source unless triggers are reviewed.
	Feed   applier.Feed
	Source applier.Source
	// Rehearsal says that no transaction will be committed, so that none may hold up another program's writes.
	Rehearsal bool
}

// Parts are in the order in which they are made.
type Parts struct {
	Tx        *txn.Tx
	Store     *bookkeeping.Store
	Owners    *ownership.Registry
	Triggers  *triggers.Decider
	Binder    *binding.Binder
	Drift     *drift.Detector
	Editor    *ddl.Editor
	Assigner  *assign.Assigner
	Copier    *staging.Copier
	Merger    *staging.Merger
	FKActions *fkaction.Repeater
}

// New does no I/O. The context bounds every call on the connection, which the caller closes.
func New(ctx context.Context, conn dialect.Conn, c Config) *Parts {
	traits := *conn.Traits()
	if c.Rehearsal && traits.OneWriter { // whose Begin takes the lock that all other writers wait for
		traits.Begin = traits.Snapshot
	}
	names := naming.New(c.Owner, traits.Namespace, &traits.Syntax, conn.Literal)
	mapper := layout.NewMapper(&traits.Syntax, c.Options.Strict)

	p := &Parts{}
	p.Tx = txn.New(connection.New(ctx, conn, &traits), names, c.Dialect)
	p.Store = bookkeeping.New(p.Tx, names, c.Options.Names, mapper, c.Feed)
	p.Owners = ownership.New(p.Tx, p.Store, c.Options.Existing)
	p.Triggers = triggers.New(p.Tx, p.Store.Tables(), p.Owners, c.Source)
	p.Binder = binding.New(p.Tx, p.Store, mapper, p.Triggers)
	p.Drift = drift.New(p.Tx, p.Store, p.Binder)
	p.Editor = ddl.New(p.Tx, p.Store, p.Binder, p.Drift, p.Triggers, c.Feed)
	p.Assigner = assign.New(assign.Config{
		Tx: p.Tx, Store: p.Store, Owners: p.Owners, Binder: p.Binder, Editor: p.Editor,
		Existing: c.Options.Existing, Feed: c.Feed, Source: c.Source,
	})
	copies := staging.Config{
		Tx: p.Tx, Store: p.Store, Owners: p.Owners, Triggers: p.Triggers, Binder: p.Binder,
		Drift: p.Drift, Editor: p.Editor, Assigner: p.Assigner, Feed: c.Feed,
	}
	p.Copier = staging.NewCopier(copies)
	p.Merger = staging.NewMerger(copies)
	p.FKActions = fkaction.New(p.Tx, p.Store, p.Binder, c.Feed)
	return p
}
