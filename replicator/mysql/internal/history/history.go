// Package history knows the shapes of a MySQL source's tables at the binlog
// position that capture has reached, and tells the log of their changes.
//
// It calls NewTableID, Define, Stale, Append and Warn on the log, and never
// Commit: the caller commits after each call that takes a step. After an error,
// or a Rollback that drops what a History logged, it must be restored anew.
package history

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"rowrelay/replicator"
	"rowrelay/schema"
)

// Conn is a connection or a pool, whose results are in utf8mb4.
type Conn interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Options say which tables are mirrored.
type Options struct {
	// Database is the one in the source's URL, or "" for all but the server's own.
	Database string
	Filter   replicator.Filter
}

// History is for one goroutine at a time, but for List and Read, which any may call.
type History struct{}

// Catalog is the shapes of some tables at one moment.
type Catalog struct{}

// Query is a query event of the binlog.
type Query struct {
	// Database is the session's default one.
	Database string
	// Text is in the client's character set.
	Text       []byte
	StatusVars []byte
	// Time is from the event's header, in whole seconds.
	Time time.Time
}

// Outcome is what a query turned out to be.
type Outcome struct {
	// Write says that it wrote rows, and was logged as a statement. The mirrored
	// tables that it may have changed have been marked stale.
	Write bool
}

var errPending = errors.New("the schema history is not built yet")

// Restore asks the server for its version and settings, and starts from the
// tables of [replicator.State]. If the filter has changed, it logs what follows.
func Restore(ctx context.Context, conn Conn, log replicator.Log, options Options, tables []*schema.Table) (*History, error) {
	return nil, errPending
}

// List returns the names of the tables that the filter selects now, in order,
// and warns of patterns that match none.
func (h *History) List(ctx context.Context, conn Conn) ([]schema.Name, error) { return nil, errPending }

// Read reads the named tables from the catalog, or with nil all that the filter
// selects, and the parents whose changes cascade to them. It changes nothing.
func (h *History) Read(ctx context.Context, conn Conn, names []schema.Name) (*Catalog, error) {
	return nil, errPending
}

// Adopt takes a catalog as the truth at the position that the stream has reached,
// which it is if it was read under a lock at that position. Tables and columns
// keep their ids by name. Those that were asked for and not found are dropped.
func (h *History) Adopt(catalog *Catalog) error { return errPending }

// Discover defines, as guessed, the selected tables that the history lacks: after
// a wider filter, or a new grant. It is best called near the binlog's head.
func (h *History) Discover(ctx context.Context, conn Conn) error { return errPending }

// Selects reports whether the filter selects a table map's table. If it does and
// Lookup has nothing, the caller calls Distrust.
func (h *History) Selects(database, table string) bool { return false }

// Lookup returns a table map's table, or nil if its rows don't matter.
func (h *History) Lookup(database, table string) *Table { return nil }

// ByID returns a mirrored table, or nil if it has been dropped.
func (h *History) ByID(id schema.TableID) *Table { return nil }

// Tables returns the mirrored tables, in the order of their ids.
func (h *History) Tables() []*Table { return nil }

// Apply takes one query event that isn't transaction control. What it can't
// follow it reads from the catalog, so that only an outage or a fault is an error.
func (h *History) Apply(ctx context.Context, conn Conn, query Query) (Outcome, error) {
	return Outcome{}, errPending
}

// Distrust is for a table map that doesn't fit. It reads the table from the catalog
// and marks it stale, or its mirrored descendants if it is only a parent.
func (h *History) Distrust(ctx context.Context, conn Conn, database, table, reason string) error {
	return errPending
}
