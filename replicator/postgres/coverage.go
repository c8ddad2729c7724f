package postgres

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rowrelay/internal/pgdb"
)

// PostgreSQL refuses the application's UPDATE and DELETE on a table whose replica identity doesn't cover a
// publication's row filter, or isn't covered by its column list. It says nothing of that when either is set.

// entry is a table's listing in a publication. The table may be the one that a partition is published through.
type entry struct {
	listing
	publication *publication
	table       *class
}

// entriesOf returns the listings that decide, in any publication, whether a table may be changed.
func (cat *catalog) entriesOf(c *class) (entries []entry) {
	for _, name := range slices.Sorted(maps.Keys(cat.publications)) {
		p := cat.publications[name]
		var topmost entry
		for at := c; at != nil && (at == c || p.ViaRoot); at = at.parent {
			if listed, is := p.Tables[at.oid]; is {
				topmost = entry{listed, p, at}
			}
		}
		if topmost.table != nil {
			entries = append(entries, topmost)
		}
	}
	return entries
}

func (cat *catalog) hasColumnList(c *class) bool {
	return slices.ContainsFunc(cat.entriesOf(c), func(e entry) bool { return e.Columns != nil && (e.publication.Update || e.publication.Delete) })
}

func without(names, others []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(others, name) })
}

// uncovered says what would keep a table from being changed if an entry's publication sent its updates, and the cure. Both may be empty.
func (cat *catalog) uncovered(c *class, e entry) (cause, cure string) {
	identity := c.names(c.identityColumns())
	unidentified, unlisted := without(e.table.names(e.Inputs), identity), without(identity, e.table.names(e.Columns))
	of := " of the publication " + e.publication.Name
	switch full := c.replicaIdentity == 'f'; {
	case full && e.Columns != nil:
		cause = "its replica identity is FULL, which rules out the column list" + of
		if len(c.primaryKey().columns) == 0 || !c.primaryKey().immediate || len(unlisted)+len(unidentified) > 0 {
			return cause, "publish all its columns, or give it a key as its replica identity"
		}
		return cause, "run: ALTER TABLE ONLY " + pgdb.QuoteName(c.name) + " REPLICA IDENTITY DEFAULT"
	case full:
		return "", ""
	case len(unidentified) > 0:
		cause = fmt.Sprintf("the row filter%s uses %s, which its replica identity lacks", of, strings.Join(unidentified, ", "))
		if e.Columns != nil || cat.hasColumnList(c) {
			return cause, "change the filter, or make a unique index with those columns and the key its replica identity"
		}
		return cause, "change the filter, or run: ALTER TABLE ONLY " + pgdb.QuoteName(c.name) + " REPLICA IDENTITY FULL"
	case e.Columns != nil && len(unlisted) > 0:
		cause = fmt.Sprintf("the column list%s lacks %s, which its replica identity has", of, strings.Join(unlisted, ", "))
		return cause, "run: " + e.listingAlso(unlisted)
	}
	return "", ""
}

// listingAlso returns the statements that add columns to an entry's list.
func (e entry) listingAlso(columns []string) string {
	quoted := append(e.table.names(e.Columns), columns...)
	for i, name := range quoted {
		quoted[i] = pgdb.Quote(name)
	}
	alter, table := "ALTER PUBLICATION "+pgdb.Quote(e.publication.Name), "TABLE ONLY "+pgdb.QuoteName(e.table.name)
	sql := fmt.Sprintf("%s DROP %s; %[1]s ADD %[2]s (%s)", alter, table, strings.Join(quoted, ", "))
	if e.Filter != "" {
		sql += " WHERE (" + e.Filter + ")"
	}
	return sql
}

// warnOfCoverage adds a warning for each of a unit's tables that refuses updates or deletes because of a publication.
func (cat *catalog) warnOfCoverage(u *unit, warnings map[string]string) {
	for _, member := range u.members {
		for _, e := range cat.entriesOf(member) {
			cause, cure := cat.uncovered(member, e)
			refused := refusedStatements(e.publication)
			if cause != "" && refused != "" && !member.partitioned {
				key := fmt.Sprintf("coverage %s %s", member.name, e.publication.Name)
				warnings[key] = fmt.Sprintf("PostgreSQL refuses the application's %s on %s, since %s; %s", refused, member.name, cause, cure)
			}
		}
	}
}

func refusedStatements(p *publication) string {
	var refused []string
	if p.Update {
		refused = append(refused, "UPDATE")
	}
	if p.Delete {
		refused = append(refused, "DELETE")
	}
	return strings.Join(refused, " and ")
}

// unfitForUpdates returns the tables of a publication that would refuse updates if it sent them.
func (cat *catalog) unfitForUpdates(p *publication) (names []string) {
	for _, c := range cat.classes {
		if c.partitioned || c.composite || c.unlogged || !slices.ContainsFunc(c.ancestry(), func(at *class) bool { return p.of(at).ID != "" }) {
			continue
		}
		isUncovered := func(e entry) bool {
			cause, _ := cat.uncovered(c, e)
			return e.publication == p && cause != ""
		}
		if c.replicaIdentity != 'f' && c.identityColumns() == nil || slices.ContainsFunc(cat.entriesOf(c), isUncovered) {
			names = append(names, c.name.String())
		}
	}
	slices.Sort(names)
	return names
}

// ancestry returns the class, and then those that it is a partition of.
func (c *class) ancestry() (classes []*class) {
	for ; c != nil; c = c.parent {
		classes = append(classes, c)
	}
	return classes
}

// addingSQL puts a table into a DBA's publication. One without a replica identity gets one first, or it would refuse updates.
func (u *unit) addingSQL(publication string) string {
	var statements []string
	if !u.identifiable() {
		statements = u.fullIdentitySQL()
	}
	return strings.Join(append(statements, "ALTER PUBLICATION "+pgdb.Quote(publication)+" ADD TABLE "+pgdb.QuoteName(u.name)), "; ")
}
