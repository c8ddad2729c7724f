package publication

import (
	"fmt"
	"strings"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/postgres/internal/advice"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/schema"
)

func accessKey(table schema.Name) string  { return "access " + table.String() }
func leftOutKey(table schema.Name) string { return "left out " + table.String() }

// warn shows what the catalog keeps from being mirrored exactly, and takes back what is cured.
func (m *Manager) warn(cat *catalog.Catalog) {
	warnings := map[string]string{}
	var names []schema.Name
	for _, c := range cat.Unlogged {
		names = append(names, c.Name)
	}
	for _, t := range cat.Tables {
		for _, member := range t.Members {
			names = append(names, member.Name)
			if member.BypassesWAL() && t.IsPublished() {
				warnings["unlogged "+member.Name.String()] = partitionWarning(t, member)
			}
			addCoverageWarnings(warnings, cat, member)
		}
		if text := m.publishingWarning(cat, t); text != "" {
			warnings["publication "+t.Name.String()] = text
		}
		if cause, cure := t.Unreadable(cat.Role); cause != "" && t.IsPublished() {
			warnings[accessKey(t.Name)] = cause + ", so it can't be copied; run: " + cure
		}
	}
	left := m.leftOut(cat)
	for _, table := range left {
		warnings[leftOutKey(table.name)] = table.cause() + "; " + leaveItOutOr + table.cure
	}
	m.monitor.Lacks(refusalOf(left))
	if p := cat.Publications[m.meta.Publication]; p != nil && omittedOperations(p) != "" {
		warnings["publication"] = fmt.Sprintf("the publication %s leaves out %s, so a table is copied again after each of those; %s",
			p.Name, omittedOperations(p), omissionCure(cat, p))
	}
	m.exclusions.Warn(cat)
	m.options.Filter.WarnUnmatched(m.monitor, names, "")
	m.warnings.Replace(m.monitor, warnings)
}

func omittedOperations(p *catalog.Publication) string {
	names := []string{"insert", "update", "delete", "truncate"}
	var omitted []string
	for i, published := range []bool{p.Insert, p.Update, p.Delete, p.Truncate} {
		if !published {
			omitted = append(omitted, names[i])
		}
	}
	return strings.Join(omitted, ", ")
}

// omissionCure gives no statement that would make the application's updates fail.
func omissionCure(cat *catalog.Catalog, p *catalog.Publication) string {
	if unfit := unfitForUpdates(cat, p); unfit != nil {
		return "before it publishes all, these need a replica identity that suits it: " + advice.Some(unfit, ", ")
	}
	return "run: ALTER PUBLICATION " + pgdb.Quote(p.Name) + " SET (publish = 'insert, update, delete, truncate')"
}

// copiedBlindly is what happens to a table whose changes are neither published nor counted.
const copiedBlindly = "copied again for each wait, and up to once a minute"

func partitionWarning(t *catalog.Table, partition *catalog.Class) string {
	if partition.IsForeign() {
		return fmt.Sprintf("the partition %s is foreign, and nothing tells of its changes, so %s is %s; "+
			"to avoid that, select the other partitions instead of the table", partition.Name, t.Name, copiedBlindly)
	}
	return fmt.Sprintf("the partition %s writes no WAL, so %s is copied again after each change of it; run: ALTER TABLE %s SET LOGGED",
		partition.Name, t.Name, pgdb.QuoteName(partition.Name))
}

// publishingWarning is empty for a table that is published whole, and for one that is left out.
func (m *Manager) publishingWarning(cat *catalog.Catalog, t *catalog.Table) string {
	failure := m.failures[t.OID]
	switch {
	case !t.IsPublished() && (failure == nil || m.isDenied(t)):
		return ""
	case m.isDenied(t):
		return fmt.Sprintf("%s can't be published as it should be, since %s may not alter it; %s%s",
			t.Name, cat.Role, leaveItOutOr, m.ownerSQL(cat, t))
	case failure != nil:
		return fmt.Sprintf("%s is waiting to be published as it should be: %v; this is tried again each second", t.Name, failure)
	case !t.HasIdentity():
		return identityWarning(cat, t)
	}
	return omissionWarning(t, m.meta.Publication)
}

func identityWarning(cat *catalog.Catalog, t *catalog.Table) string {
	cure := "give it a primary key that is not deferrable"
	if statements := fullIdentitySQL(t); statements != nil && allowsFullIdentity(cat, t) {
		cure += ", or run: " + advice.Some(statements, "; ")
	}
	effect := "so only its inserts are streamed, and it is copied again after updates and deletes"
	if t.Published.NeedsIdentity() {
		effect = "yet its updates are published, so PostgreSQL may refuse them"
	}
	return fmt.Sprintf("%s has no usable replica identity, %s; %s", t.Name, effect, cure)
}

// omissionWarning reports the rows and columns that a DBA's publication leaves out.
func omissionWarning(t *catalog.Table, publication string) string {
	var omitted []string
	for _, a := range t.Attributes {
		if !a.Dropped && !t.Published.Lists(a.Number) {
			omitted = append(omitted, "the column "+a.Name)
		}
	}
	if t.Published.Filter != "" {
		omitted = append(omitted, "the rows that don't satisfy "+t.Published.Filter)
	}
	if omitted != nil {
		return fmt.Sprintf("the publication %s leaves out of %s %s; publish the whole table to mirror those too",
			publication, t.Name, advice.Some(omitted, ", "))
	}
	if t.Parent != nil && publication != "" {
		return fmt.Sprintf("the partition %s is mirrored as a table of its own; "+
			"to mirror %s instead, publish it with publish_via_partition_root", t.Name, t.Parent.Name)
	}
	return ""
}
