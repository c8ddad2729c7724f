package ddl

import (
	"context"
	"fmt"
	"slices"

	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/schema"
)

const indexWarning = "index"

// FollowIndexes gives a table that rowrelay made the source's plain indexes, in a transaction of its own.
// The rows are right without an index, so one that the target refuses is only a warning.
func (ed *Editor) FollowIndexes(t *bookkeeping.Table) error {
	hasNone := len(t.Indexes)+len(t.Definition.Indexes) == 0 && slices.Equal(t.Definition.Key, t.Definition.PrimaryKey)
	if !t.Made || t.Dropped || t.Copy != bookkeeping.Complete || hasNone {
		return nil
	}
	l, err := ed.mapper.Own(t.Name, t.Definition)
	if err != nil {
		return err
	}
	err = ed.reindex(t, l, ed.wantedIndexes(l))
	if ed.tx.IsRefusal(err) {
		t.Warn(ed.feed, indexWarning, ed.tx.Explain(err, "index", t.Name, dialect.ToAlter).Error())
		return ed.store.Rollback()
	}
	if err != nil || !ed.tables.IsUnsaved(t.ID) {
		return err
	}
	t.Warn(ed.feed, indexWarning, "")
	return ed.store.Commit()
}

// wantedIndexes returns the plain indexes of a layout, under names that no other table's have.
func (ed *Editor) wantedIndexes(l *layout.Layout) []schema.Index {
	wanted := l.PlainIndexes()
	for i, index := range wanted {
		suffix := ed.names.Digest(fmt.Sprint(l.Source.ID, index.Columns))[:8]
		wanted[i].Name = ed.IndexName(l.Name.Namespace, index.Name+"_"+suffix)
	}
	return wanted
}

// IndexName returns a name for an index that no mirrored table of its namespace has.
func (ed *Editor) IndexName(namespace, wanted string) string {
	types := ed.tx.Traits().Types
	name := types.Name(wanted)
	for ed.tables.Holder(schema.Name{Namespace: namespace, Local: name}) != nil {
		name = types.DistinctName(name)
	}
	return name
}

// Unindex drops those of rowrelay's indexes that are in an alteration's way. [Editor.FollowIndexes] makes them again.
func (ed *Editor) Unindex(t *bookkeeping.Table, d *Difference) error {
	kept := slices.DeleteFunc(slices.Clone(t.Indexes), func(index schema.Index) bool {
		return slices.ContainsFunc(index.Columns, func(id schema.ColumnID) bool { return slices.Contains(d.unindex, id) })
	})
	return ed.reindex(t, nil, kept)
}

// DropIndexes drops some of rowrelay's own. [Editor.FollowIndexes] makes them again, under a name that is free then.
func (ed *Editor) DropIndexes(t *bookkeeping.Table, drops func(name string) bool) error {
	kept := slices.DeleteFunc(slices.Clone(t.Indexes), func(index schema.Index) bool { return drops(index.Name) })
	return ed.tx.Explain(ed.reindex(t, nil, kept), "drop an index of", t.Name, dialect.ToAlter)
}

// reindex gives a table these indexes. It needs a layout only if some are new.
func (ed *Editor) reindex(t *bookkeeping.Table, l *layout.Layout, wanted []schema.Index) error {
	lacks := func(indexes []schema.Index, index schema.Index) bool {
		return !slices.ContainsFunc(indexes, func(other schema.Index) bool { return other.Name == index.Name })
	}
	var drop []string
	var add []dialect.Index
	for _, index := range t.Indexes {
		if lacks(wanted, index) {
			drop = append(drop, index.Name)
		}
	}
	for _, index := range wanted {
		if lacks(t.Indexes, index) {
			add = append(add, dialect.Index{Name: index.Name, Parts: l.IndexParts(index)})
		}
	}
	if len(drop)+len(add) == 0 {
		return nil
	}
	if err := ed.tx.Sync(); err != nil {
		return err
	}
	statements, err := connection.Call(ed.tx.Conn, func(ctx context.Context, conn dialect.Conn) ([]string, error) {
		return conn.Reindex(ctx, t.Name, drop, add)
	})
	if err != nil {
		return err
	}
	e := t.Entry
	e.Indexes = wanted
	return ed.Change(e.Name, dialect.Steps{Once: statements}, e)
}
