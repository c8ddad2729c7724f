package sqltarget

import (
	"context"
	"fmt"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/audit"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/check"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/lineagestore"
	"rowrelay/applier/internal/sqltarget/parts"
	"rowrelay/internal/connlimit"
	"rowrelay/internal/lineage"
	"rowrelay/schema"
)

// This file has the methods of a target that apply no records. Each has a connection of its own.

// peek connects without changing anything.
func (t *target) peek(ctx context.Context) (dialect.Conn, error) {
	if peeker, is := t.dialect.(dialect.Peeker); is {
		return peeker.Peek(ctx)
	}
	return t.dialect.Open(ctx)
}

// with runs work on a connection that it opens and closes.
func (t *target) with(
	ctx context.Context, open func(context.Context) (dialect.Conn, error), config parts.Config, work func(*parts.Parts) error,
) error {
	conn, err := open(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return work(t.wire(ctx, conn, config))
}

func rehearsalOf(pipeline string) parts.Config {
	return parts.Config{Owner: applier.Owner{Pipeline: pipeline}, Rehearsal: true}
}

func (t *target) checker(ctx context.Context, conn dialect.Conn, pipeline string) *check.Checker {
	p := t.wire(ctx, conn, rehearsalOf(pipeline))
	return check.New(check.Config{
		Tx: p.Tx, Store: p.Store, Owners: p.Owners, Binder: p.Binder, Editor: p.Editor, Assigner: p.Assigner, Existing: t.options.Existing,
	})
}

func (t *target) Check(ctx context.Context, pipeline string, tables []*schema.Table) ([]string, error) {
	conn, err := t.peek(ctx)
	if err != nil {
		return nil, &applier.Unconnected{Err: err}
	}
	defer conn.Close()
	return t.checker(ctx, conn, pipeline).Tables(tables)
}

func (t *target) CheckRows(ctx context.Context, owner applier.Owner, tables []*schema.Table) (applier.RowCheck, error) {
	conn, err := t.peek(ctx)
	if err != nil {
		return nil, err
	}
	return t.checker(ctx, conn, owner.Pipeline).Rows(tables), nil
}

func (t *target) CheckTriggers(ctx context.Context, pipeline string, source applier.Source) error {
	config := rehearsalOf(pipeline)
	config.Source = source
	return t.with(ctx, t.peek, config, func(p *parts.Parts) error { return p.Triggers.CheckAll() })
}

func (t *target) Lacks(ctx context.Context, pipeline string, tables []*schema.Table) (lacking []schema.Name, err error) {
	err = t.with(ctx, t.peek, rehearsalOf(pipeline), func(p *parts.Parts) error {
		names := usualNames(p, tables)
		all, err := describeAny(p, names)
		for i, found := range all {
			if found == nil {
				lacking = append(lacking, names[i])
			}
		}
		return err
	})
	return lacking, err
}

// usualNames are those that tables get if no other is in their way. It is for parts that have no entries.
func usualNames(p *parts.Parts, tables []*schema.Table) []schema.Name {
	names := make([]schema.Name, len(tables))
	for i, table := range tables {
		names[i], _, _ = p.Store.Tables().NameFor(table) // only another table can make it fail
	}
	return names
}

func describeAny(p *parts.Parts, names []schema.Name) ([]*catalog.Table, error) {
	if len(names) == 0 {
		return nil, nil
	}
	return p.Tx.DescribeAll(names...)
}

func (t *target) Standing(ctx context.Context, owner applier.Owner) (standing applier.Standing, err error) {
	err = t.with(ctx, t.peek, parts.Config{Owner: owner}, func(p *parts.Parts) error {
		standing, err = p.Drift.Standing()
		return err
	})
	return standing, err
}

func (t *target) Audit(ctx context.Context, owner applier.Owner) (applier.Auditor, error) {
	conn, err := t.peek(ctx)
	if err != nil {
		return nil, err
	}
	p := t.wire(ctx, conn, parts.Config{Owner: owner})
	return audit.New(p.Tx.Conn, p.Store, p.Binder), nil
}

// Demand implements [applier.Limited].
func (t *target) Demand(ctx context.Context) (connlimit.Demand, error) {
	conn, err := t.peek(ctx)
	if err != nil {
		return connlimit.Demand{}, err
	}
	defer conn.Close()
	return dialect.DemandOf(ctx, conn)
}

// Locate implements [applier.Traceable], for an engine that has [dialect.Traits.Lineage].
func (t *target) Locate(ctx context.Context, owner applier.Owner, tables []*schema.Table) (found applier.Location, err error) {
	err = t.with(ctx, t.dialect.Open, parts.Config{Owner: owner}, func(p *parts.Parts) error {
		traits := p.Tx.Traits()
		rows, err := p.Tx.Query("SELECT " + traits.Lineage.ServerSQL + ", " + traits.Lineage.WhereSQL)
		if err != nil {
			return fmt.Errorf("ask the target which server it is: %w", err)
		}
		found = applier.Location{
			Server: traits.Lineage.Server(rows[0][0]), Where: rows[0][1],
			Owner: p.Store.Names().Digest(), Names: map[schema.Name]schema.Name{},
		}
		for i, name := range usualNames(p, tables) {
			found.Names[tables[i].Name] = traits.Fold(name)
		}
		found.Posted, err = lineagestore.New(p.Tx, p.Store).Read()
		return err
	})
	return found, err
}

// Foreign implements [applier.Traceable].
func (t *target) Foreign(ctx context.Context, tables []*schema.Table) (foreign []*schema.Table, err error) {
	err = t.with(ctx, t.dialect.Open, parts.Config{}, func(p *parts.Parts) error {
		all, err := describeAny(p, usualNames(p, tables))
		for i, found := range all {
			if found != nil && !found.Marked {
				foreign = append(foreign, tables[i])
			}
		}
		return err
	})
	return foreign, err
}

// Post implements [applier.Traceable].
func (t *target) Post(ctx context.Context, owner applier.Owner, feeds []lineage.Feed) error {
	return t.with(ctx, t.dialect.Open, parts.Config{Owner: owner}, func(p *parts.Parts) error {
		return lineagestore.New(p.Tx, p.Store).Post(feeds)
	})
}
