package publication

import (
	"fmt"
	"slices"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/postgres/internal/catalog"
)

// step is the statements that put one table where it belongs, in one transaction.
type step struct {
	table      *catalog.Class
	statements []string
	// exclusive steps make the application wait while they wait for their lock.
	exclusive bool
}

// plan lists the steps to take. Those that save the application's updates from failing come first.
func (m *Manager) plan(cat *catalog.Catalog) []step {
	all := cat.Publications[m.meta.AllOperations()]
	inserts := cat.Publications[m.meta.InsertsOnly()]
	if !m.meta.OwnsPublications() || all == nil || inserts == nil {
		return append(m.extendingSteps(cat), m.identitySteps(cat)...)
	}
	var urgent, others []step
	for _, c := range cat.Classes {
		t := cat.Table(c.OID)
		statements := slices.Concat(
			membershipSQL(all, c, t != nil && t.HasIdentity()),
			membershipSQL(inserts, c, t != nil && !t.HasIdentity()))
		if len(statements) == 0 {
			continue
		}
		if _, sendsUpdates := all.Tables[c.OID]; sendsUpdates {
			urgent = append(urgent, step{table: c, statements: statements})
		} else {
			others = append(others, step{table: c, statements: statements})
		}
	}
	return slices.Concat(urgent, others, m.identitySteps(cat))
}

// membershipSQL returns the statement, if any, that makes a publication list a class or not.
func membershipSQL(p *catalog.Publication, c *catalog.Class, belongs bool) []string {
	if _, listed := p.Tables[c.OID]; listed == belongs {
		return nil
	}
	verb := "DROP"
	if belongs {
		verb = "ADD"
	}
	return []string{fmt.Sprintf("ALTER PUBLICATION %s %s TABLE ONLY %s", pgdb.Quote(p.Name), verb, pgdb.QuoteName(c.Name))}
}

// extendingSteps add to another's publication the tables whose updates it is safe to publish.
func (m *Manager) extendingSteps(cat *catalog.Catalog) (steps []step) {
	if !m.options.ExtendsPublication || m.meta.OwnsPublications() {
		return nil
	}
	for _, t := range cat.Tables {
		if !t.IsPublished() && t.HasIdentity() {
			statement := fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE ONLY %s", pgdb.Quote(m.meta.Publication), pgdb.QuoteName(t.Name))
			steps = append(steps, step{table: t.Class, statements: []string{statement}})
		}
	}
	return steps
}

func (m *Manager) identitySteps(cat *catalog.Catalog) (steps []step) {
	for _, t := range cat.Tables {
		if !m.getsFullIdentity(cat, t) {
			continue
		}
		// A step each, so that no partition stays locked while the next is waited for.
		for _, statement := range fullIdentitySQL(t) {
			steps = append(steps, step{table: t.Class, statements: []string{statement}, exclusive: true})
		}
	}
	return steps
}

// getsFullIdentity reports whether the manager gives a table REPLICA IDENTITY FULL.
func (m *Manager) getsFullIdentity(cat *catalog.Catalog, t *catalog.Table) bool {
	return m.options.FullReplicaIdentity && !t.HasIdentity() && allowsFullIdentity(cat, t)
}

// allowsFullIdentity is false if any publication has a column list for the table, since the application's updates would then fail.
func allowsFullIdentity(cat *catalog.Catalog, t *catalog.Table) bool {
	return !slices.ContainsFunc(t.Members, func(member *catalog.Class) bool { return hasColumnList(cat, member) })
}

func fullIdentitySQL(t *catalog.Table) []string {
	var statements []string
	for _, member := range t.Members {
		if !member.HasFullIdentity() && !member.Unlogged {
			statements = append(statements, "ALTER TABLE ONLY "+pgdb.QuoteName(member.Name)+" REPLICA IDENTITY FULL")
		}
	}
	return statements
}
