package sqltarget

import (
	"slices"

	"rowrelay/schema"
)

// HasPrimaryKey reports whether rowrelay's own layout makes a primary key of the source's key.
func (l *Layout) HasPrimaryKey() bool { return l.mapping.HasPrimaryKey() }

// FreeName returns a quoted name for an invisible column, which no mirrored one has.
func (l *Layout) FreeName(name string) string {
	return l.session.traits.Types.Quote(l.mapping.FreeName(name))
}

// withoutInvisible leaves out the pack and a made-up key, which are neither mirrored nor the user's. The server fills such a key.
func (f *Found) withoutInvisible(l *Layout) *Found {
	bound, shown := f.bind(l), *f
	shown.Columns, shown.Unique = nil, slices.Clone(f.Unique)
	for i, column := range f.Columns {
		if column.Invisible && !slices.Contains(bound, &f.Columns[i]) {
			shown.Unique = slices.DeleteFunc(shown.Unique, func(key []string) bool { return slices.Equal(key, []string{column.Name}) })
		} else {
			shown.Columns = append(shown.Columns, column)
		}
	}
	return &shown
}

// addKeys gives an invisible key to each of rowrelay's tables that was made before the server began to require one.
func (s *session) addKeys() error {
	if !s.traits.RequiresKeys {
		return nil
	}
	for _, t := range s.all() {
		var err error
		if t.Made && !t.Dropped {
			err = s.addKey(t, t.Name, t.shape())
		}
		if t.Staged && err == nil {
			err = s.addKey(t, s.spareName("staging", t.ID), t.Definition)
		}
		if err != nil {
			return blame(t.ID, err)
		}
	}
	return nil
}

func (s *session) addKey(t *table, name schema.Name, definition *schema.Table) error {
	l, err := s.ownLayout(name, definition)
	if err != nil || l.HasPrimaryKey() {
		return err
	}
	if err := s.sync(); err != nil {
		return err
	}
	steps, err := s.conn.Alter(s.ctx, &Alteration{From: l, To: l})
	if err != nil || len(steps.Once) == 0 {
		return err
	}
	return s.explainDDL(s.change(name, steps, t.entry), "add an invisible primary key to", name, ToAlter)
}
