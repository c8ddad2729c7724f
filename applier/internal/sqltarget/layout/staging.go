package layout

import (
	"slices"

	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// StagingForUsers lays out staging for a user's table. It has that table's types, so
// that a merge converts nothing, except in a key that they couldn't keep distinct.
func (m *Mapper) StagingForUsers(name schema.Name, definition *schema.Table, visible *Layout) (*Layout, error) {
	l, err := m.Own(name, definition)
	if err != nil {
		return nil, err
	}
	for position, column := range visible.Columns {
		l.Columns[position].FillsNull = column.FillsNull
		l.stageFor(position, column)
	}
	return l, nil
}

// StagingForOwn lays out staging for a table that rowrelay made. It has rowrelay's types,
// which a merge would round to the user's, so values are checked against those on their way in.
// Where a cast would not keep the value, it has the user's type.
func (m *Mapper) StagingForOwn(name schema.Name, definition *schema.Table, visible *Layout) (*Layout, error) {
	l, err := m.Own(name, definition)
	if err != nil {
		return nil, err
	}
	for was, column := range visible.Columns {
		position := l.Source.Position(visible.Source.Columns[was].ID)
		if position < 0 || visible.mergeRetypes(was, l) {
			continue
		}
		staged := &l.Columns[position]
		staged.FillsNull = column.FillsNull
		if !column.IsUsers() {
			continue
		}
		adopted, err := visible.types.Adopt(l.Source, position, column.Existing)
		if err != nil {
			return nil, failure.Unfit(l.Source, err)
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
func (l *Layout) mergeRetypes(was int, staging *Layout) bool {
	position := staging.Source.Position(l.Source.Columns[was].ID)
	if position < 0 {
		return false
	}
	how, _ := l.mapper.syntax.Types.Retype(l.Mapped(was), staging.Mapped(position))
	return how != typemap.Unchanged
}

// stageFor gives a column of staging what it needs for its values to reach a user's column unchanged.
// That is the user's type, except in a key that the type couldn't keep distinct, or couldn't index.
func (l *Layout) stageFor(position int, user Column) {
	own := &l.Columns[position]
	if l.InKey(position) {
		defer l.rehashKey()
		staged, keepsApart := own.StagedKey(user.Column, l.KeyIsCut())
		if keepsApart {
			own.Column = staged
			return
		}
		l.mapping.DropPrefix(slices.Index(l.Source.Key, position), own.SQL, &user.Column)
	}
	user.Name = own.Name
	if user.Existing.Charset != "" {
		// Otherwise it would have the database's, in which LOAD DATA would read the bytes as other characters.
		user.Type += " CHARACTER SET " + user.Existing.Charset + " COLLATE " + user.Existing.Collation
	}
	own.Column = user.Column
	own.Existing = user.Existing
}

// rehashKey follows a change of type in a key that is indexed by its hash.
func (l *Layout) rehashKey() {
	if l.KeyHash == nil {
		return
	}
	columns := make([]typemap.Column, len(l.Columns))
	for p := range columns {
		columns[p] = l.Columns[p].Column
	}
	l.KeyHash = l.mapping.KeyHashOf(columns, l.Source.Key)
}

// FromStaging returns a column of staging, called s, as a value for the visible table.
func (l *Layout) FromStaging(staging *Layout, position int) string {
	staged := &staging.Columns[position]
	return l.Columns[position].FromStaged(&staged.Column, "s."+staged.SQL)
}

// Requirement is what a column of the visible table asks of staged values, and the type of its staging doesn't show.
type Requirement struct {
	Type      string `json:"type,omitempty"`
	Charset   string `json:"charset,omitempty"`
	FillsNull bool   `json:"fills_null,omitempty"`
	// Translated says that the staging does have the column's type, and so serves no other.
	Translated bool `json:"translated,omitempty"`
	// Lapses says that the merge itself takes the user's type away, so that the staging has rowrelay's after all.
	Lapses bool `json:"lapses,omitempty"`
}

// Requirements has the requirement of each of a table's columns that has one.
type Requirements map[schema.ColumnID]Requirement

// RequirementAt returns the requirement of the column at a position.
func (l *Layout) RequirementAt(position int) Requirement {
	column := &l.Columns[position]
	asked := Requirement{FillsNull: column.FillsNull && !l.InKey(position)}
	if l.Own {
		asked.Type = column.Existing.Type
		asked.Charset = column.Existing.Charset
		asked.Translated = column.Translated
	}
	return asked
}

// Requirements returns what the table asks of staged values.
func (l *Layout) Requirements() Requirements {
	all := Requirements{}
	for position, column := range l.Source.Columns {
		if asked := l.RequirementAt(position); asked != (Requirement{}) {
			all[column.ID] = asked
		}
	}
	return all
}

// MarkLapsing notes which of a visible table's requirements end with the merge of its staging.
func (all Requirements) MarkLapsing(visible, staging *Layout) {
	for was, column := range visible.Source.Columns {
		asked := all[column.ID]
		if asked.Translated && visible.mergeRetypes(was, staging) {
			asked.Lapses = true
			all[column.ID] = asked
		}
	}
}
