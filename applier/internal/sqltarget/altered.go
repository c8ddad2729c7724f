package sqltarget

import (
	"slices"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// The user may alter a column at any time, also in a table that rowrelay made. Values are converted for
// the columns as they were last described, and a guard keeps them from being committed into any others.

// alteredLayout is that of a table which rowrelay made. A column that the user has retyped counts as theirs.
func (s *session) alteredLayout(name schema.Name, definition *schema.Table, found *Found) (*Layout, error) {
	l, err := s.ownLayout(name, definition)
	if err != nil {
		return nil, err
	}
	bound := found.bind(l)
	for position, existing := range bound {
		if existing == nil {
			continue
		}
		l.Columns[position].FillsNull = existing.FillsNull
		if !l.Columns[position].IsAltered(existing.Existing) {
			bound[position] = nil
		}
	}
	return l, l.adopt(bound)
}

// checkAltered asks for a copy if the source has retyped a column that the user has retyped too, and its rows don't carry over.
func (s *session) checkAltered(t *table, d *difference) error {
	isRetyped := func(was int) bool {
		column := d.From.Source.Columns[was]
		p := d.To.Source.Position(column.ID)
		return p >= 0 && (d.To.Source.Columns[p].Type.Native != column.Type.Native || slices.Contains(d.retyped, column.ID))
	}
	retyped := d.From.where(isRetyped)
	if len(retyped) == 0 {
		return nil
	}
	visible, err := s.visibleSink(&t.entry, false)
	if err != nil {
		return err
	}
	l := visible.layout
	for _, was := range retyped {
		column, id := &l.Columns[was], l.Source.Columns[was].ID
		if column.Existing == (typemap.Existing{}) {
			continue
		}
		from, to := &d.From.Columns[was].Column, &d.To.Columns[d.To.Source.Position(id)].Column
		// The column gets rowrelay's new type, by a cast from the user's.
		isMiscast := column.Translated && slices.Contains(d.retyped, id)
		if isMiscast || !l.types.KeepsRows(from, to, column.Existing) {
			return respelled(column.Name, t.ID)
		}
	}
	return nil
}

func respelled(column string, id schema.TableID) error {
	return needsCopy("the source's new type gives the target's column "+column+" its values in another form", id)
}

func (l *Layout) hasLooseKey() bool {
	return slices.ContainsFunc(l.Source.Key, func(p int) bool { return l.Columns[p].LooseKey })
}

// ownStaging lays out staging for a table that rowrelay made. It has rowrelay's types,
// which a merge would round to the user's, so values are checked against those on their way in.
// Where a cast would not keep the value, it has the user's type.
func (s *session) ownStaging(e *entry, visible *Layout) (*Layout, error) {
	l, err := s.ownLayout(s.spareName("staging", e.ID), e.Definition)
	if err != nil {
		return nil, err
	}
	for was, column := range visible.Columns {
		position := l.Source.Position(visible.Source.Columns[was].ID)
		if position < 0 || s.mergeRetypes(visible, was, l) {
			continue
		}
		staged := &l.Columns[position]
		staged.FillsNull = column.FillsNull
		if column.Existing == (typemap.Existing{}) {
			continue
		}
		adopted, err := visible.types.Adopt(l.Source, position, column.Existing)
		if err != nil {
			return nil, unfit(l.Source, err)
		}
		if adopted.Translated {
			l.stageFor(position, Column{Column: adopted, Existing: column.Existing})
		} else {
			staged.Column = staged.CheckedBy(adopted)
		}
	}
	return l, nil
}

// mergeRetypes reports whether a merge gives a column of a table that rowrelay made the source's new type.
func (s *session) mergeRetypes(visible *Layout, was int, staging *Layout) bool {
	position := staging.Source.Position(visible.Source.Columns[was].ID)
	if position < 0 {
		return false
	}
	how, _ := s.traits.Types.Retype(&visible.mapping.Columns[was], &staging.mapping.Columns[position])
	return how != typemap.Unchanged
}

// demand is what a column asks of staged values, and the type of its staging doesn't show.
type demand struct {
	Type      string `json:"type,omitempty"`
	Charset   string `json:"charset,omitempty"`
	FillsNull bool   `json:"fills_null,omitempty"`
	// Translated says that the staging does have the column's type, and so serves no other.
	Translated bool `json:"translated,omitempty"`
	// Lapses says that the merge itself takes the user's type away, so that the staging has rowrelay's after all.
	Lapses bool `json:"lapses,omitempty"`
}

func (l *Layout) demandAt(position int) demand {
	column := &l.Columns[position]
	asked := demand{FillsNull: column.FillsNull && !l.InKey(position)}
	if l.Own {
		asked.Type, asked.Charset, asked.Translated = column.Existing.Type, column.Existing.Charset, column.Translated
	}
	return asked
}

func (l *Layout) demands() map[schema.ColumnID]demand {
	all := map[schema.ColumnID]demand{}
	for position, column := range l.Source.Columns {
		if asked := l.demandAt(position); asked != (demand{}) {
			all[column.ID] = asked
		}
	}
	return all
}

// markLapsing notes which of a table's demands end with the merge of its staging.
func (s *session) markLapsing(demands map[schema.ColumnID]demand, visible, staging *Layout) {
	for was, column := range visible.Source.Columns {
		asked := demands[column.ID]
		if asked.Translated && s.mergeRetypes(visible, was, staging) {
			asked.Lapses = true
			demands[column.ID] = asked
		}
	}
}

// checkDemands asks for a new copy if a column asks for something that the staged values weren't checked for.
func (e *entry) checkDemands(visible *Layout) error {
	for position, column := range visible.Source.Columns {
		asked, checked := visible.demandAt(position), e.Checked[column.ID]
		asked.Lapses = checked.Lapses
		isLifted := asked == demand{Lapses: checked.Lapses}
		if asked != checked && (!isLifted || checked.Translated && !checked.Lapses && visible.Name == e.Name) {
			return changedDuringCopy(visible.Columns[position].Name, e.ID)
		}
	}
	return nil
}

// typedOf returns the tables of some writes, as their values are converted for them.
func typedOf(writes []*Write) (typed []Typed) {
	seen := map[Typed]bool{{}: true}
	for _, w := range writes {
		if w.Layout != nil && !seen[w.Layout.typed] {
			seen[w.Layout.typed] = true
			typed = append(typed, w.Layout.typed)
		}
	}
	return typed
}

// guardColumns returns the write, if any, that follows those to some tables. They lock the tables
// against ALTER until the commit, so a guard that passes shows that the server has rounded nothing unseen.
func (s *session) guardColumns(typed []Typed) []*Write {
	if len(typed) == 0 || s.guards.liftedThrough > 0 && s.seq <= s.guards.liftedThrough {
		return nil
	}
	return []*Write{{SQL: s.conn.GuardColumns(typed), guards: true}}
}
