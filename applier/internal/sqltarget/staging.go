package sqltarget

import (
	"slices"
	"strings"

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
		own := &l.Columns[position]
		own.FillsNull = column.FillsNull
		keepsOwnType := l.InKey(position) && (column.LooseKey || l.keyIsCut() || s.tooLongForKey(column.Type))
		switch {
		case keepsOwnType && own.DiffersInCharset(&column.Column):
			own.Column = own.CheckedBy(column.Column)
		case keepsOwnType:
			own.Convert, own.Identity, own.Substitute = column.Convert, column.Identity, column.Substitute
		default:
			column.Name = own.Name
			if column.Existing.Charset != "" {
				// Otherwise it would have the database's, in which LOAD DATA would read the bytes as other characters.
				column.Type += " CHARACTER SET " + column.Existing.Charset + " COLLATE " + column.Existing.Collation
			}
			own.Column, own.Existing = column.Column, column.Existing
		}
	}
	return l, s.checkStaging(l)
}

func (s *session) tooLongForKey(columnType string) bool {
	base, _, _ := strings.Cut(strings.ToLower(columnType), " ")
	return s.isMySQL() && (strings.HasSuffix(base, "text") || strings.HasSuffix(base, "blob"))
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
