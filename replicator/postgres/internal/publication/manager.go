// Package publication keeps the source's publications in step with its tables, and tells the user what they leave out.
//
// rowrelay keeps two publications of its own, unless a DBA keeps one. A table without a replica identity is in the one
// that sends no updates or deletes, since PostgreSQL would otherwise refuse those to the application. What isn't sent
// is counted instead, from the server's statistics, so that the table can be copied again.
package publication

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/warning"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/session"
	"rowrelay/replicator/postgres/internal/stored"
)

// Exclusions warns of what is kept out of a catalog's tables.
type Exclusions interface {
	Warn(*catalog.Catalog)
}

// Config is what a manager needs.
type Config struct {
	Options    replicator.Options
	Metadata   stored.Metadata
	Monitor    replicator.Monitor
	Catalogs   *catalog.Cache
	Exclusions Exclusions
	// Conn runs the manager's statements, which may wait for locks.
	Conn *session.Extra
}

// Manager alters the publications. One goroutine at a time may use it, and once a [Poller] runs that is the poller's.
type Manager struct {
	options    replicator.Options
	meta       stored.Metadata
	monitor    replicator.Monitor
	catalogs   *catalog.Cache
	exclusions Exclusions
	conn       *session.Extra

	// inStep is the last catalog that needed nothing done.
	inStep *catalog.Catalog
	// failures has the server's refusal for each table whose last step failed.
	failures map[uint32]error
	warnings warning.Set
}

// NewManager does no I/O.
func NewManager(c Config) *Manager {
	return &Manager{options: c.Options, meta: c.Metadata, monitor: c.Monitor, catalogs: c.Catalogs, exclusions: c.Exclusions, conn: c.Conn}
}

// Create makes rowrelay's own publications, or takes over those of a log whose slot is gone.
func (m *Manager) Create(ctx context.Context, cat *catalog.Catalog) error {
	if !m.meta.OwnsPublications() {
		return nil
	}
	var script []string
	add := func(name, operations string) {
		format := "CREATE PUBLICATION %s WITH (publish = '%s', %s)"
		if cat.Publications[name] != nil {
			format = "ALTER PUBLICATION %s SET (publish = '%s', %s)"
		}
		script = append(script,
			fmt.Sprintf(format, pgdb.Quote(name), operations, creationOptions(cat)),
			"COMMENT ON PUBLICATION "+pgdb.Quote(name)+" IS "+pgdb.Literal(m.meta.Mark()))
	}
	add(m.meta.AllOperations(), "insert, update, delete, truncate")
	add(m.meta.InsertsOnly(), "insert, truncate")
	if err := m.alter(ctx, "0", script); err != nil {
		return fmt.Errorf("create the publications: %w", err)
	}
	return nil
}

func creationOptions(cat *catalog.Catalog) string {
	if cat.HasVirtualColumns() {
		return "publish_via_partition_root = true, publish_generated_columns = stored"
	}
	return "publish_via_partition_root = true"
}

// Publish brings the publications in step with the catalog. It reports
// whether all that it may do is done: a table that is locked is left for later.
func (m *Manager) Publish(ctx context.Context) (done bool, err error) {
	for range 3 {
		v, err := m.catalogs.Refresh(ctx)
		if err != nil {
			return false, err
		}
		if v.Catalog == m.inStep {
			return true, nil
		}
		m.failures = map[uint32]error{}
		taken := 0
		for batch := range slices.Chunk(m.plan(v.Catalog), 100) {
			n, err := m.take(ctx, batch)
			if err != nil {
				return false, err
			}
			taken += n
		}
		if taken > 0 {
			continue // with the catalog that the steps have made
		}
		m.warn(v.Catalog)
		for _, failure := range m.failures {
			if pgdb.Code(failure) != pgdb.InsufficientPrivilege {
				return false, nil
			}
		}
		m.inStep = v.Catalog
		return true, nil
	}
	return false, nil
}

// take tries the steps together, and then one by one. It notes those that the server refuses.
func (m *Manager) take(ctx context.Context, steps []step) (taken int, err error) {
	if len(steps) > 1 && !slices.ContainsFunc(steps, func(s step) bool { return s.exclusive }) {
		var script []string
		for _, s := range steps {
			script = append(script, s.statements...)
		}
		if m.alter(ctx, "100ms", script) == nil {
			return len(steps), nil
		}
	}
	for _, s := range steps {
		// A publication's lock holds up no reader or writer, and autovacuum gives way to it after a second.
		lockTimeout := "1200ms"
		if s.exclusive {
			lockTimeout = "50ms"
		}
		err := m.alter(ctx, lockTimeout, s.statements)
		switch {
		case err == nil:
			taken++
		case pgdb.Code(err) == "" || m.isDisconnected():
			return 0, fmt.Errorf("publish %s: %w", s.table.Name, err)
		default:
			m.failures[s.table.OID] = err
		}
	}
	return taken, nil
}

// alter runs statements as one transaction.
func (m *Manager) alter(ctx context.Context, lockTimeout string, statements []string) error {
	script := "SET LOCAL lock_timeout = '" + lockTimeout + "'; " + strings.Join(statements, "; ")
	return m.conn.With(func(conn *pgx.Conn) error { return conn.PgConn().Exec(ctx, script).Close() })
}

func (m *Manager) isDisconnected() (closed bool) {
	_ = m.conn.With(func(conn *pgx.Conn) error {
		closed = conn.IsClosed()
		return nil
	})
	return closed
}
