package sqltarget

import (
	"fmt"
	"slices"

	"rowrelay/schema"
)

// wantedIndexes returns the plain indexes of a layout, under names that no other table's have.
func (s *session) wantedIndexes(l *Layout) []schema.Index {
	wanted := l.plainIndexes()
	for i, index := range wanted {
		wanted[i].Name = s.indexName(l.Name.Namespace, index.Name+"_"+s.digest(fmt.Sprint(l.Source.ID, index.Columns))[:8])
	}
	return wanted
}

// plainIndexes returns those of the source's that the table can have. A primary key that isn't the key becomes one of them.
func (l *Layout) plainIndexes() (plain []schema.Index) {
	source := l.Source
	primary := schema.Index{Name: source.Name.Local + "_key", Columns: columnIDs(source, source.PrimaryKey)}
	for _, index := range append(slices.Clone(source.Indexes), primary) {
		if !l.covers(plain, index) && l.canIndex(index) && len(plain) < l.mapping.MaxIndexes() {
			plain = append(plain, index)
		}
	}
	return plain
}

// covers reports whether the key, or one of some indexes, is on the columns of an index.
func (l *Layout) covers(indexes []schema.Index, index schema.Index) bool {
	return slices.Equal(index.Columns, columnIDs(l.Source, l.Source.Key)) ||
		slices.ContainsFunc(indexes, func(other schema.Index) bool { return slices.Equal(other.Columns, index.Columns) })
}

func (l *Layout) canIndex(index schema.Index) bool {
	at := positions(l.Source, index.Columns)
	return len(at) > 0 && l.mapping.IndexParts(at) != nil
}

// reindex gives a table these indexes. It needs a layout only if some are new.
func (s *session) reindex(t *table, l *Layout, wanted []schema.Index) error {
	lacks := func(indexes []schema.Index, index schema.Index) bool {
		return !slices.ContainsFunc(indexes, func(other schema.Index) bool { return other.Name == index.Name })
	}
	var drop []string
	var add []Index
	for _, index := range t.Indexes {
		if lacks(wanted, index) {
			drop = append(drop, index.Name)
		}
	}
	for _, index := range wanted {
		if lacks(t.Indexes, index) {
			add = append(add, Index{index.Name, l.mapping.IndexParts(positions(l.Source, index.Columns))})
		}
	}
	if len(drop)+len(add) == 0 {
		return nil
	}
	if err := s.sync(); err != nil {
		return err
	}
	statements, err := s.conn.Reindex(s.ctx, t.Name, drop, add)
	if err != nil {
		return err
	}
	e := t.entry
	e.Indexes = wanted
	return s.change(e.Name, Steps{Once: statements}, e)
}

// followIndexes is a chore. The rows are right without an index, so one that the
// target refuses is only a warning.
func (s *session) followIndexes(t *table) error {
	if !t.Made || t.Dropped || t.Copy != settled || len(t.Indexes)+len(t.Definition.Indexes) == 0 && slices.Equal(t.Definition.Key, t.Definition.PrimaryKey) {
		return nil
	}
	l, err := s.ownLayout(t.Name, t.Definition)
	if err != nil {
		return err
	}
	err = s.reindex(t, l, s.wantedIndexes(l))
	if s.cause(err) != Outage {
		s.warn(t, "index", s.explainDDL(err, "index", t.Name, ToAlter).Error())
		return s.rollback()
	}
	if err != nil || !s.unsaved[t.ID] {
		return err
	}
	s.warn(t, "index", "")
	return s.commit()
}
