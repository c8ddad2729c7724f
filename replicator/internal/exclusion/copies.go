package exclusion

import (
	"slices"
	"strings"

	"rowrelay/schema"
)

// Succeed passes the columns' origins to a table that is known to come from a model, by steps that aren't known.
// If an excluded column is missing it may have been renamed. The new columns of its kind are then kept out, or else all new ones.
func (r Rules) Succeed(next, model *Table) {
	r.PassByName(next, model)
	for _, missing := range model.live() {
		isFound := func(c Column) bool {
			return c.Origin != nil && *c.Origin == *missing.Origin && r.Named(model, c.Name) == nil
		}
		if missing.Origin == nil || r.Named(next, missing.Name) != nil || slices.ContainsFunc(next.Columns, isFound) {
			continue
		}
		isNew := func(c Column) bool { return !c.Dropped && r.Named(model, c.Name) == nil }
		keepsKind := slices.ContainsFunc(next.Columns, func(c Column) bool { return isNew(c) && c.Kind == missing.Kind })
		for i, c := range next.Columns {
			if isNew(c) && (c.Kind == missing.Kind || !keepsKind) {
				r.Pass(missing.Origin, next, &next.Columns[i])
			}
		}
	}
}

// Serve is for the working tables of tools that rebuild a table online, such as gh-ost.
// It reports whether working is named like one of those for rebuilt, and if so passes it the origins of rebuilt.
func (r Rules) Serve(working, rebuilt *Table) bool {
	role := working.Name.RoleFor(rebuilt.Name)
	if role == schema.NoRole {
		return false
	}
	r.PassTable(working, rebuilt)
	r.PassByName(working, rebuilt)
	mirrored := slices.DeleteFunc(rebuilt.live(), func(c Column) bool { return c.Origin != nil })
	if role != schema.Journal && 2*r.shared(mirrored, working) >= len(mirrored) {
		r.Succeed(working, rebuilt)
	}
	return true
}

// shared counts the columns whose names a table has.
func (r Rules) shared(columns []Column, t *Table) (count int) {
	for _, c := range columns {
		if r.Named(t, c.Name) != nil {
			count++
		}
	}
	return count
}

// Recognize passes to a new table the origins of each other one that it may be a copy of.
// If it is named after some of those, as orders_copy is after orders, only they count.
func (r Rules) Recognize(next *Table, others []*Table) {
	namesakes := slices.DeleteFunc(slices.Clone(others), func(other *Table) bool {
		return !strings.Contains("_"+next.Name.Local+"_", "_"+other.Name.Local+"_") || r.likeAt(next, other) < 0
	})
	if next.Queried {
		r.passSelected(next, others, namesakes)
	}
	if len(namesakes) > 0 {
		others = namesakes
	}
	for _, model := range others {
		if model.Excludes() {
			r.recognize(next, model)
		}
	}
}

// passSelected is for a query, which may take a single column from any table. Those that a namesake has count as that one's.
func (r Rules) passSelected(next *Table, models, namesakes []*Table) {
	for i, c := range next.Columns {
		if c.Dropped || slices.ContainsFunc(namesakes, func(t *Table) bool { return r.Named(t, c.Name) != nil }) {
			continue
		}
		for _, model := range models {
			from := r.Named(model, c.Name)
			if from != nil && (c.Altered || mayShareKind(c, *from)) {
				r.Pass(from.Origin, next, &next.Columns[i])
			}
		}
	}
}

// mayShareKind allows for a kind that isn't known.
func mayShareKind(a, b Column) bool {
	var unknown schema.Kind
	return a.Kind == b.Kind || a.Kind == unknown || b.Kind == unknown
}

// isNamedAfter reports whether a table's name has another's in it, as keys_backup and keys2 do.
func isNamedAfter(next, model *Table) bool {
	return strings.Contains(strings.ToLower(next.Name.Local), strings.ToLower(model.Name.Local))
}

// recognize passes a model's origins to a new table, as far as their shapes suggest that it is a copy.
func (r Rules) recognize(next, model *Table) {
	columns := model.live()
	asMade := slices.DeleteFunc(next.live(), func(c Column) bool { return c.Altered })
	shared := r.shared(columns, next)
	start := r.likeAt(next, model)
	for i := 0; start >= 0 && i < len(columns); i++ {
		r.Pass(columns[i].Origin, next, &next.Columns[start+i])
	}
	isPart := r.shared(asMade, model) == len(asMade)
	// Only LIKE can have copied a steady model into a table that no query made, and LIKE leaves the columns in a row.
	isLoose := next.Queried || !model.Steady || isNamedAfter(next, model)
	// A default that is set in a query's own transaction looks as old as the table, so only a required column rules a query out.
	mayBeSelected := !slices.ContainsFunc(next.Columns, func(c Column) bool { return c.Required })
	hasSomeColumns := isPart && (isLoose || mayBeSelected)
	hasAllColumns := isLoose && shared == len(columns)
	selectsSeveral := next.Queried && shared > 1
	if start >= 0 || hasSomeColumns || hasAllColumns || selectsSeveral {
		r.PassByName(next, model)
	}
	// To lose a whole table wrongly costs more, and many tables are alike, so the shape alone is not enough.
	isRelated := next.Queried || model.Gone || isNamedAfter(next, model)
	if isRelated && start >= 0 && isPart && shared > 0 && 2*len(columns) > len(next.live()) {
		r.PassTable(next, model)
	}
}

// likeAt returns where a table has a model's columns as LIKE makes them, in a row, or -1.
func (r Rules) likeAt(next, model *Table) int {
	columns := model.live()
	isExact := model.Steady && !next.Queried
	for start := 0; start+len(columns) <= len(next.Columns); start++ {
		row := next.Columns[start : start+len(columns)]
		if r.isLike(row, columns, len(row) == len(next.Columns)) && (!isExact || slices.EqualFunc(row, columns, isDefinedAs)) {
			return start
		}
	}
	return -1
}

// isDefinedAs reports whether LIKE can have made a column from another. It keeps the type, and only a primary key adds NOT NULL.
func isDefinedAs(c, model Column) bool {
	return c.Dropped || c.Altered || mayShareKind(c, model) && (!c.Required || c.Key || !model.Nullable)
}

// isLike allows for columns that were dropped or altered since, while the others still tell.
func (r Rules) isLike(columns, model []Column, whole bool) bool {
	var same, renamed, replaced int
	for i, c := range columns {
		if c.Dropped {
			continue
		}
		switch {
		case r.same(c.Name, model[i].Name):
			same++
		case !c.Altered && !model[i].Altered:
			return false
		case c.Kind == model[i].Kind:
			renamed++
		default:
			replaced++
		}
	}
	return same+renamed > 0 && (same >= renamed+2*replaced || whole && replaced == 0)
}
