package publication

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator/postgres/internal/advice"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/stored"
)

// CheckCanPublish refuses a DBA's publication that doesn't exist, and a user who can't keep rowrelay's own in a database.
func (m *Manager) CheckCanPublish(ctx context.Context, cat *catalog.Catalog, database string) error {
	if !m.meta.OwnsPublications() {
		name := m.meta.Publication
		if cat.Publications[name] != nil {
			return nil
		}
		return fault.Setup(fmt.Errorf("the publication %s doesn't exist", name), "correct --publication, or run: "+creationSQL(cat, name))
	}
	missing := false
	for _, name := range m.meta.Publications() {
		p := cat.Publications[name]
		switch {
		case p == nil:
			missing = true
		case !stored.IsMark(p.Comment):
			return fault.Setup(fmt.Errorf("the publication %s exists, and isn't this pipeline's", name),
				"use it as it is with --publication, or choose another name with --slot or --name")
		case !p.Owned:
			return fault.Setup(fmt.Errorf("the publication %s is rowrelay's, but %s doesn't own it", name, cat.Role),
				"run: ALTER PUBLICATION "+pgdb.Quote(name)+" OWNER TO "+pgdb.Quote(cat.Role))
		}
	}
	alternative := "pass --publication rowrelay after a DBA has run: " + creationSQL(cat, "rowrelay")
	var foreign []string
	for _, t := range cat.Tables {
		if !t.Owned {
			foreign = append(foreign, t.Name.String())
		}
	}
	if len(foreign) > 0 {
		cause := fmt.Errorf("%s can't publish tables that it doesn't own: %s", cat.Role, advice.Some(foreign, ", "))
		return fault.Setup(cause, "connect as their owner, or "+alternative)
	}
	var mayCreate bool
	err := m.conn.With(func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT has_database_privilege(current_database(), 'CREATE')`).Scan(&mayCreate)
	})
	if err != nil {
		return fmt.Errorf("read the user's rights: %w", err)
	}
	if missing && !mayCreate {
		return fault.Setup(fmt.Errorf("%s may not create publications", cat.Role),
			"run: GRANT CREATE ON DATABASE "+pgdb.Quote(database)+" TO "+pgdb.Quote(cat.Role)+"; or "+alternative)
	}
	return nil
}

// creationSQL makes a DBA's publication of the tables whose updates it is safe to publish.
func creationSQL(cat *catalog.Catalog, name string) string {
	var tables []string
	for _, t := range cat.Tables {
		if t.HasIdentity() {
			tables = append(tables, "ONLY "+pgdb.QuoteName(t.Name))
		}
	}
	sql := "CREATE PUBLICATION " + pgdb.Quote(name)
	if len(tables) > 0 {
		sql += " FOR TABLE " + strings.Join(tables, ", ")
	}
	return sql + " WITH (" + creationOptions(cat) + ")"
}

// CheckNoneLeftOut refuses a table that the user counts on, and that can't be mirrored.
func (m *Manager) CheckNoneLeftOut(cat *catalog.Catalog) error { return refusalOf(m.leftOut(cat)) }

// CheckReadable refuses a user who can't copy the tables that are or will be published, with all the SQL that it takes.
func (m *Manager) CheckReadable(cat *catalog.Catalog) error {
	var causes, cures []string
	for _, t := range cat.Tables {
		if !t.IsPublished() && !m.meta.OwnsPublications() {
			continue
		}
		if cause, cure := t.Unreadable(cat.Role); cause != "" {
			causes = append(causes, cause)
			cures = append(cures, cure)
		}
	}
	if len(causes) == 0 {
		return nil
	}
	return fault.Setup(errors.New(advice.Some(causes, ", ")), leaveThemOutOr+advice.Some(advice.Distinct(cures), "; "))
}

// CheckExist refuses a catalog that has lost one of the publications which a log's stream reads.
func CheckExist(cat *catalog.Catalog, meta stored.Metadata, pipeline string) error {
	for _, name := range meta.Publications() {
		if cat.Publications[name] == nil {
			return advice.LostPublication(name, pipeline)
		}
	}
	return nil
}

// Rehearse is for a check, which alters nothing in the source. It changes the catalog
// to what it would be once the tables were published, and gives the warnings for that.
func (m *Manager) Rehearse(cat *catalog.Catalog) {
	if m.meta.OwnsPublications() {
		for _, t := range cat.Tables {
			t.Full = t.Full || m.getsFullIdentity(cat, t)
			t.Published = catalog.Publishing{ID: "foreseen", Insert: true, Update: t.HasIdentity(), Delete: t.HasIdentity(), Truncate: true}
		}
	}
	m.warn(cat)
	// These are faults before the first copy, so a check doesn't also warn of them.
	for _, t := range cat.Tables {
		m.monitor.Warn(accessKey(t.Name), "")
	}
	for _, table := range m.leftOut(cat) {
		if table.expected {
			m.monitor.Warn(leftOutKey(table.name), "")
		}
	}
}
