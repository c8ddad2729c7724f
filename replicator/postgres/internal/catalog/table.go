package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/stored"
)

// Table is what is mirrored as one table: a plain table, or a partitioned one with its partitions.
type Table struct {
	*Class
	// Members are the class, and then its partitions.
	Members   []*Class
	Published Publishing
	// Key identifies a row in the stream. Full says that old rows come whole.
	// With neither, the table has no usable replica identity.
	Key  []int16
	Full bool
}

// IsPublished reports whether the log's publications have the table.
func (t *Table) IsPublished() bool { return t.Published.ID != "" }

// HasIdentity reports whether the table has a usable replica identity.
func (t *Table) HasIdentity() bool { return t.Full || len(t.Key) > 0 }

// MemberOIDs returns the OIDs of the Members.
func (t *Table) MemberOIDs() []uint32 {
	var oids []uint32
	for _, member := range t.Members {
		oids = append(oids, member.OID)
	}
	return oids
}

// Carries reports whether an attribute is neither excluded nor left out by a column list.
func (t *Table) Carries(number int16) bool {
	return t.Exclusion(number) == nil && t.Published.Lists(number)
}

// Unreadable says why a role can't copy the table, and the SQL that cures it. Both are empty if it can.
func (t *Table) Unreadable(role string) (cause, cure string) {
	isDenied := func(a Attribute) bool { return a.denied && !a.Dropped && t.Carries(a.Number) }
	switch {
	case !t.SchemaUsable || slices.ContainsFunc(t.Attributes, isDenied):
		grant := "GRANT SELECT ON " + pgdb.QuoteName(t.Name) + " TO " + pgdb.Quote(role)
		return fmt.Sprintf("%s may not read %s", role, t.Name), t.WithSchemaGrant(role, grant)
	case t.rowSecurity:
		return fmt.Sprintf("row security would hide rows of %s", t.Name), "ALTER ROLE " + pgdb.Quote(role) + " BYPASSRLS"
	}
	return "", ""
}

// WithSchemaGrant puts a grant of the table's schema before a statement, if the role lacks that.
func (t *Table) WithSchemaGrant(role, statement string) string {
	if t.SchemaUsable {
		return statement
	}
	return "GRANT USAGE ON SCHEMA " + pgdb.Quote(t.Name.Namespace) + " TO " + pgdb.Quote(role) + "; " + statement
}

// SelectTables is the last step of making a catalog. It sets Tables and Unlogged, for a log's publications and filter.
func (cat *Catalog) SelectTables(meta stored.Metadata, filter replicator.Filter) {
	cat.tableByOID = map[uint32]*Table{}
	for _, c := range cat.Classes {
		if c.Parent == nil && !c.Composite && (!c.inExtension || len(filter.Tables) > 0) {
			cat.selectFrom(c, meta, filter)
		}
	}
	slices.SortFunc(cat.Tables, func(a, b *Table) int {
		return cmp.Or(cmp.Compare(a.Name.Namespace, b.Name.Namespace), cmp.Compare(a.Name.Local, b.Name.Local))
	})
}

// selectFrom selects a class, or else those of its partitions that are mirrored as tables of their own.
func (cat *Catalog) selectFrom(c *Class, meta stored.Metadata, filter replicator.Filter) {
	if c.IsExcluded() || cat.IsRepackTable(c.Name) {
		return
	}
	// A DBA's publication may send the partitions under their own names.
	dba := cat.Publications[meta.Publication]
	isSplit := c.Partitioned && dba != nil && (!dba.ViaRoot || !dba.Publishes(c)) && slices.ContainsFunc(c.Family(), dba.Publishes)
	switch {
	case isSplit || !filter.Includes(c.Name, ""):
		for _, partition := range c.partitions {
			cat.selectFrom(partition, meta, filter)
		}
	case c.Unlogged:
		cat.Unlogged = append(cat.Unlogged, c)
	default:
		t := cat.newTable(c, meta)
		cat.Tables = append(cat.Tables, t)
		cat.tableByOID[c.OID] = t
	}
}

func (cat *Catalog) newTable(c *Class, meta stored.Metadata) *Table {
	t := &Table{Class: c, Members: c.Family()}
	for _, name := range meta.Publications() {
		if p := cat.Publications[name]; p != nil && !t.IsPublished() {
			t.Published = p.Publishing(c)
		}
	}
	if t.IsPublished() && slices.ContainsFunc(t.Members, (*Class).BypassesWAL) {
		t.Published.ID += "/unlogged"
		t.Published.Unlogged = true
	}
	// On PostgreSQL 18 rowrelay's publications send stored columns, even before they exist.
	sendsGenerated := t.Published.Generated || meta.OwnsPublications() && cat.HasVirtualColumns()
	t.Key, t.Full = cat.identityOf(t, sendsGenerated)
	return t
}

// identityOf finds what the old rows of every member have in common.
func (cat *Catalog) identityOf(t *Table, sendsGenerated bool) (key []int16, full bool) {
	isUnsent := func(a Attribute) bool { return !a.Dropped && (a.Virtual || a.Stored && !sendsGenerated) }
	key = t.IdentityColumns()
	full = true
	for _, member := range t.Members {
		if member.Partitioned && member != t.Class {
			continue
		}
		if member.HasFullIdentity() {
			// PostgreSQL 18 refuses to update such a table.
			if cat.HasVirtualColumns() && slices.ContainsFunc(member.Attributes, isUnsent) {
				return nil, false
			}
			continue
		}
		full = false
		if !slices.Equal(member.Names(member.IdentityColumns()), t.Names(key)) {
			return nil, false
		}
	}
	if !full && slices.ContainsFunc(key, func(n int16) bool { return isUnsent(t.Attributes[n-1]) }) {
		return nil, false
	}
	return key, full
}
