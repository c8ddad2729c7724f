package publication

import (
	"errors"
	"fmt"
	"strings"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator/postgres/internal/advice"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/schema"
)

const (
	leaveItOutOr   = "leave it out, or run: "
	leaveThemOutOr = "leave such tables out, or run: "
)

// leftOut is a selected table that is not mirrored.
type leftOut struct {
	name      schema.Name
	why, cure string
	// expected says that the user counts on it. A wildcard asks only for the tables that write WAL, and that a DBA has published.
	expected bool
}

func (l leftOut) cause() string { return fmt.Sprintf("%s is not mirrored, since %s", l.name, l.why) }

func (m *Manager) leftOut(cat *catalog.Catalog) (tables []leftOut) {
	filter := m.options.Filter
	for _, c := range cat.Unlogged {
		table := leftOut{c.Name, "it writes no WAL", "ALTER TABLE " + pgdb.QuoteName(c.Name) + " SET LOGGED", filter.Names(c.Name, "")}
		if c.IsForeign() {
			table.why = "it is a foreign table"
			table.cure = "a pipeline from the server that has its rows"
		}
		tables = append(tables, table)
	}
	dba := m.meta.Publication
	for _, t := range cat.Tables {
		if t.IsPublished() {
			continue
		}
		if m.isDenied(t) {
			tables = append(tables, leftOut{t.Name, cat.Role + " may not publish it", m.ownerSQL(cat, t), true})
		} else if cat.Publications[dba] != nil && m.failures[t.OID] == nil {
			tables = append(tables, leftOut{t.Name, "the publication " + dba + " lacks it", addingSQL(t, dba), filter.Names(t.Name, "")})
		}
	}
	return tables
}

func (m *Manager) isDenied(t *catalog.Table) bool {
	return pgdb.Code(m.failures[t.OID]) == pgdb.InsufficientPrivilege
}

// ownerSQL lets the user publish a table.
func (m *Manager) ownerSQL(cat *catalog.Catalog, t *catalog.Table) string {
	if !m.meta.OwnsPublications() && !t.IsPublished() {
		return addingSQL(t, m.meta.Publication)
	}
	return t.WithSchemaGrant(cat.Role, "ALTER TABLE "+pgdb.QuoteName(t.Name)+" OWNER TO "+pgdb.Quote(cat.Role))
}

// addingSQL puts a table into a DBA's publication. One without a replica identity gets one first, or it would refuse updates.
func addingSQL(t *catalog.Table, publication string) string {
	var statements []string
	if !t.HasIdentity() {
		statements = fullIdentitySQL(t)
	}
	statements = append(statements, "ALTER PUBLICATION "+pgdb.Quote(publication)+" ADD TABLE "+pgdb.QuoteName(t.Name))
	return strings.Join(statements, "; ")
}

// refusalOf is nil unless the user counts on some of the tables.
func refusalOf(tables []leftOut) error {
	var causes, cures []string
	for _, table := range tables {
		if table.expected {
			causes = append(causes, table.cause())
			cures = append(cures, table.cure)
		}
	}
	if causes == nil {
		return nil
	}
	return fault.Setup(errors.New(advice.Some(causes, "; ")), leaveThemOutOr+advice.Some(cures, "; "))
}
