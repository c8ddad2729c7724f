package sqltarget

import (
	"slices"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// stagingFor lays out staging for a user's table. It has that table's types, so
// that a merge converts nothing, except in a key that they couldn't keep distinct.
func (s *session) stagingFor(user *Layout, definition *schema.Table) (*Layout, error) {
	l, err := s.ownLayout(s.spareName("staging", definition.ID), definition)
	if err != nil {
		return nil, err
	}
	for position, column := range user.Columns {
		l.Columns[position].FillsNull = column.FillsNull
		l.stageFor(position, column)
	}
	return l, s.checkStaging(l)
}

// checkStaging asks for a new copy if the user has retyped a column since the staging was made. Values are
// checked against the new type, so the server would round them unseen, on their way in or out of the old one.
func (s *session) checkStaging(l *Layout) error {
	t := s.tables[l.Source.ID]
	if t == nil || !t.Staged {
		return nil
	}
	found, err := s.describe(l.Name)
	if err != nil || found == nil {
		return err
	}
	staged := found.bind(l)
	retyped := l.where(func(p int) bool {
		user := l.Columns[p].Existing
		return user != typemap.Existing{} && staged[p] != nil && !s.traits.Types.HoldAlike(user, staged[p].Existing)
	})
	if len(retyped) > 0 {
		return changedDuringCopy(l.Columns[retyped[0]].Existing.Name, l.Source.ID)
	}
	return nil
}

func changedDuringCopy(column string, id schema.TableID) error {
	return needsCopy("the target's column "+column+" was changed during its copy", id)
}

// restoreSigns follows a merge's update of these columns. MariaDB's update from another table may store -0 as 0.
func restoreSigns(visible, staging *Layout, columns []string, sameKey string) (statements []string) {
	for p := range visible.Columns {
		column := &visible.Columns[p]
		wanted, literal := column.NegativeZero("s." + staging.Columns[p].SQL)
		at := slices.Index(columns, column.SQL)
		if wanted == "" || at < 0 {
			continue
		}
		// The others are set to themselves, so that none takes the time of this update.
		values := slices.Clone(columns)
		values[at] = literal
		has, _ := column.NegativeZero("t." + column.SQL)
		staged := "SELECT count(*) FROM " + staging.SQL + " AS s WHERE " + sameKey + " AND " + wanted
		statements = append(statements, "UPDATE "+visible.SQL+" AS t SET "+Assign(columns, values)+
			" WHERE t."+column.SQL+" = 0 AND NOT "+has+" AND ("+staged+") > 0")
	}
	return statements
}
