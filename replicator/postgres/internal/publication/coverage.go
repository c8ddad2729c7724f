package publication

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/postgres/internal/catalog"
)

// PostgreSQL refuses the application's UPDATE and DELETE on a table whose replica identity doesn't cover a
// publication's row filter, or isn't covered by its column list. It says nothing of that when either is set.

// listing is a table's entry in a publication. The table may be the one that a partition is published through.
type listing struct {
	catalog.Entry
	publication *catalog.Publication
	table       *catalog.Class
}

// listingsOf returns those that decide, in any publication, whether a table may be changed.
func listingsOf(cat *catalog.Catalog, c *catalog.Class) (listings []listing) {
	for _, name := range slices.Sorted(maps.Keys(cat.Publications)) {
		p := cat.Publications[name]
		var topmost listing
		for table := c; table != nil && (table == c || p.ViaRoot); table = table.Parent {
			if entry, listed := p.Tables[table.OID]; listed {
				topmost = listing{entry, p, table}
			}
		}
		if topmost.table != nil {
			listings = append(listings, topmost)
		}
	}
	return listings
}

func hasColumnList(cat *catalog.Catalog, c *catalog.Class) bool {
	return slices.ContainsFunc(listingsOf(cat, c), func(l listing) bool {
		return l.Columns != nil && (l.publication.Update || l.publication.Delete)
	})
}

func without(names, others []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(others, name) })
}

// uncovered says what would keep a table from being changed if a listing's publication sent its updates, and the cure.
// Both are empty if nothing would.
func uncovered(cat *catalog.Catalog, c *catalog.Class, l listing) (cause, cure string) {
	identity := c.Names(c.IdentityColumns())
	onlyInFilter := without(l.table.Names(l.Inputs), identity)
	unlisted := without(identity, l.table.Names(l.Columns))
	of := " of the publication " + l.publication.Name
	switch {
	case c.HasFullIdentity() && l.Columns != nil:
		cause = "its replica identity is FULL, which rules out the column list" + of
		if key := c.PrimaryKey(); len(key.Columns) == 0 || !key.Immediate || len(unlisted)+len(onlyInFilter) > 0 {
			return cause, "publish all its columns, or give it a key as its replica identity"
		}
		return cause, "run: ALTER TABLE ONLY " + pgdb.QuoteName(c.Name) + " REPLICA IDENTITY DEFAULT"
	case c.HasFullIdentity():
		return "", ""
	case len(onlyInFilter) > 0:
		cause = fmt.Sprintf("the row filter%s uses %s, which its replica identity lacks", of, strings.Join(onlyInFilter, ", "))
		if l.Columns != nil || hasColumnList(cat, c) {
			return cause, "change the filter, or make a unique index with those columns and the key its replica identity"
		}
		return cause, "change the filter, or run: ALTER TABLE ONLY " + pgdb.QuoteName(c.Name) + " REPLICA IDENTITY FULL"
	case l.Columns != nil && len(unlisted) > 0:
		cause = fmt.Sprintf("the column list%s lacks %s, which its replica identity has", of, strings.Join(unlisted, ", "))
		return cause, "run: " + l.extendingSQL(unlisted)
	}
	return "", ""
}

// extendingSQL returns the statements that add columns to the column list.
func (l listing) extendingSQL(columns []string) string {
	quoted := append(l.table.Names(l.Columns), columns...)
	for i, name := range quoted {
		quoted[i] = pgdb.Quote(name)
	}
	alter := "ALTER PUBLICATION " + pgdb.Quote(l.publication.Name)
	table := "TABLE ONLY " + pgdb.QuoteName(l.table.Name)
	sql := fmt.Sprintf("%s DROP %s; %[1]s ADD %[2]s (%s)", alter, table, strings.Join(quoted, ", "))
	if l.Filter != "" {
		sql += " WHERE (" + l.Filter + ")"
	}
	return sql
}

// addCoverageWarnings adds one for each publication that makes a table refuse updates or deletes.
func addCoverageWarnings(warnings map[string]string, cat *catalog.Catalog, c *catalog.Class) {
	if c.Partitioned {
		return
	}
	for _, l := range listingsOf(cat, c) {
		cause, cure := uncovered(cat, c, l)
		refused := refusedStatements(l.publication)
		if cause != "" && refused != "" {
			key := fmt.Sprintf("coverage %s %s", c.Name, l.publication.Name)
			warnings[key] = fmt.Sprintf("PostgreSQL refuses the application's %s on %s, since %s; %s", refused, c.Name, cause, cure)
		}
	}
}

func refusedStatements(p *catalog.Publication) string {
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
func unfitForUpdates(cat *catalog.Catalog, p *catalog.Publication) (names []string) {
	for _, c := range cat.Classes {
		if c.Partitioned || c.Composite || c.Unlogged || !sendsRowsOf(p, c) {
			continue
		}
		isUncovered := func(l listing) bool {
			cause, _ := uncovered(cat, c, l)
			return l.publication == p && cause != ""
		}
		lacksIdentity := !c.HasFullIdentity() && c.IdentityColumns() == nil
		if lacksIdentity || slices.ContainsFunc(listingsOf(cat, c), isUncovered) {
			names = append(names, c.Name.String())
		}
	}
	slices.Sort(names)
	return names
}

// sendsRowsOf reports whether a publication has a class, or any table that it is a partition of.
func sendsRowsOf(p *catalog.Publication, c *catalog.Class) bool {
	for ; c != nil; c = c.Parent {
		if p.Publishes(c) {
			return true
		}
	}
	return false
}
