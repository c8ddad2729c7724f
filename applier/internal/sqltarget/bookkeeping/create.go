package bookkeeping

import (
	"context"
	"fmt"

	"rowrelay/applier/internal/sqltarget/checkpoint"
	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/schema"
)

const entriesKey = "PRIMARY KEY (log, target, table_id)"

func (s *Store) entryColumns() string {
	short := s.tx.Traits().ShortText + " NOT NULL"
	long := s.tx.Traits().LongText + " NOT NULL"
	return "table_id bigint NOT NULL, namespace " + long + ", name " + long + ", place " + short + ", sole int, state " + long +
		", " + entriesKey + ", UNIQUE (place, sole)"
}

func (s *Store) createSQL(name schema.Name, columns string) string {
	traits := s.tx.Traits()
	short := traits.ShortText + " NOT NULL"
	columns = "log " + short + ", target " + short + ", " + columns
	return "CREATE TABLE IF NOT EXISTS " + traits.Quote(name) + " (" + columns + ")" + traits.TableOptions
}

// Create makes the home's bookkeeping tables, if they are missing.
func (s *Store) Create() error {
	err := s.ensure(naming.EntriesOf(s.names.Home), s.entryColumns(), entriesKey+", ADD UNIQUE (place, sole)")
	if err != nil {
		return err
	}
	return s.ensure(s.names.InHome(naming.CheckpointsTable), checkpoint.Columns(s.tx.Traits().LongText), checkpoint.Key)
}

func (s *Store) ensure(name schema.Name, columns, keys string) error {
	found, err := s.tx.Describe(name)
	if err != nil {
		return err
	}
	if found == nil {
		return s.createShared(name, columns)
	}
	// pg_dump drops the keys first, and adds them once every table has its rows.
	if len(found.Unique) == 0 {
		return fmt.Errorf("table %s has no key, so a restore of the target seems to be under way; if none is, run: ALTER TABLE %s ADD %s",
			name, s.tx.Traits().Quote(name), keys)
	}
	return nil
}

// CreateEntriesIn makes a namespace's table of entries, outside of a transaction.
func (s *Store) CreateEntriesIn(namespace string) error {
	return s.createShared(naming.EntriesOf(namespace), s.entryColumns())
}

// createShared creates a table that others may be creating too. No lock is held yet by
// which a frozen session could be found, so each statement commits by itself.
func (s *Store) createShared(name schema.Name, columns string) error {
	if err := s.createNamespace(name.Namespace); err != nil {
		return s.explainShared(err, "create the namespace of", name, dialect.ToCreateNamespace)
	}
	err := connection.OfStatement(s.tx.Send(s.createSQL(name, columns)))
	return s.explainShared(err, "create", name, dialect.ToCreate)
}

// explainShared makes no fault of a race with another pipeline, since the next try passes.
func (s *Store) explainShared(err error, action string, name schema.Name, right dialect.Right) error {
	if cause := s.tx.Cause(err); cause == dialect.Duplicate || cause == dialect.Taken {
		return fmt.Errorf("another pipeline is creating %s: %s", name, failure.OneLine(err))
	}
	return s.tx.Explain(err, action, name, right)
}

func (s *Store) createNamespace(namespace string) error {
	err := s.tx.Do(func(ctx context.Context, conn dialect.Conn) error { return conn.EnsureNamespace(ctx, namespace) })
	return connection.OfStatement(err)
}

// EnsureNamespaceOf makes a table's namespace, if it is missing.
func (s *Store) EnsureNamespaceOf(table schema.Name) error {
	if table.Namespace == s.names.Home {
		return nil
	}
	prepare := s.tx.Sync
	if s.tx.DDLCommits() {
		prepare = s.Commit
	}
	if err := prepare(); err != nil {
		return err
	}
	return s.tx.Explain(s.createNamespace(table.Namespace), "create the namespace of", table, dialect.ToCreateNamespace)
}
