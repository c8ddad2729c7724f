package sqltarget

import (
	"slices"

	"rowrelay/applier/internal/typemap"
)

// stageFor gives a column of staging what it needs for its values to reach a user's column unchanged.
// That is the user's type, except in a key that the type couldn't keep distinct, or couldn't index.
func (l *Layout) stageFor(position int, user Column) {
	own := &l.Columns[position]
	if l.InKey(position) {
		defer l.rehashKey()
		staged, keepsApart := own.StagedKey(user.Column, l.keyIsCut())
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
	own.Column, own.Existing = user.Column, user.Existing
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

// fromStaging returns a column of staging, called s, as a value for the visible table.
func (l *Layout) fromStaging(staging *Layout, position int) string {
	staged := &staging.Columns[position]
	return l.Columns[position].FromStaged(&staged.Column, "s."+staged.SQL)
}

// deleteContested returns what deletes the rows whose key two staged rows have, in different spellings.
// The merge then inserts both, and the table refuses that. An update would take either, unseen.
func (s *session) deleteContested(visible, staging *Layout) []string {
	if len(staging.where(func(p int) bool { return staging.Columns[p].IsRespelled() })) == 0 {
		return nil
	}
	var ours, theirs []string
	for _, p := range visible.Source.Key {
		ours, theirs = append(ours, "t."+visible.Columns[p].SQL), append(theirs, visible.fromStaging(staging, p))
	}
	contested := "SELECT " + list(theirs) + " FROM " + staging.SQL + " AS s GROUP BY " + list(theirs) + " HAVING count(*) > 1"
	return []string{s.deleteAs(visible.SQL) + " WHERE (" + list(ours) + ") IN (" + contested + ")"}
}
