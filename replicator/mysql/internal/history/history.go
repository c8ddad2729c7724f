// Package history knows the shapes of a MySQL source's tables at the binlog
// position that capture has reached, and tells the log of their changes.
//
// It calls NewTableID, Define, Stale, Append, SetExclusions and Warn on the log, and never
// Commit: the caller commits after each call that takes a step. After an error,
// or a Rollback that drops what a History logged, it must be restored anew.
//
// A shape is exact if it was read under a lock, or made by statements from one
// that was. Otherwise it is guessed from the catalog, which is the present and
// not the binlog's past. Its table is then stale, and the copy makes it exact.
package history

import (
	"context"
	"database/sql"
	"maps"
	"slices"

	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/history/ddl"
	"rowrelay/schema"
)

// Conn is a connection or a pool, whose sessions speak utf8mb4 and are in UTC.
type Conn interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Options say which tables are mirrored.
type Options struct {
	// Database is the one in the source's URL, or "" for all but the server's own.
	Database string
	Filter   replicator.Filter
	// Unread is what [History.Unread] last returned.
	Unread []schema.Name
}

// History is for one goroutine at a time, but for List and Read, which any may call.
type History struct {
	*server
	log    Log
	scope  string
	filter replicator.Filter
	parser ddl.Parser

	exclusions *exclusions

	// shapes has the mirrored tables and their ancestors, which the log keeps, and
	// any others that were seen to be made beside them, which may be renamed into place.
	shapes    map[key]*shape
	databases map[string]database
	// touched are the shapes that are not yet published.
	touched map[key]bool
	// unlisted are selected tables that the catalog had, and the history lacks.
	unlisted map[key]bool
	// absent are selected tables that the binlog had, and the catalog lacks.
	absent map[key]bool
	// unread are selected tables that the user may not read. They are known from the binlog,
	// now or in an earlier capture, or from a pattern that names them.
	unread map[key]schema.Name
	// foundDirectAt is the server's Unix time when the catalog last showed a write to have set off no trigger or function.
	foundDirectAt int64
	// temporary are names that some session uses for a temporary table.
	temporary map[key]bool

	published map[schema.TableID]published
	tables    map[key]linked
	// edges are by parent, and are those that lead to a mirrored table.
	edges map[key][]edge
}

// Restore asks the server for its version and settings, and starts from the
// tables and the exclusions of a state. If the filter has changed, it logs what follows.
func Restore(ctx context.Context, conn Conn, log Log, options Options, state replicator.State) (*History, error) {
	server, err := readServer(ctx, conn)
	if err != nil {
		return nil, err
	}
	options.Filter.FoldsTables = server.lowerCase != "0"
	options.Filter.FoldsColumns = true
	h := &History{
		server: server, log: log, filter: options.Filter, scope: server.stored(schema.Name{Namespace: options.Database}).Namespace,
		shapes: map[key]*shape{}, databases: map[string]database{}, published: map[schema.TableID]published{},
		touched: map[key]bool{}, unlisted: map[key]bool{}, absent: map[key]bool{}, temporary: map[key]bool{},
		unread: map[key]schema.Name{},
	}
	collations, now, err := h.readDatabases(ctx, conn)
	if err != nil {
		return nil, err
	}
	for name, collation := range collations {
		h.databases[name] = database{Collation: collation, GuessedAt: now}
	}
	for _, table := range state.Tables {
		m, err := decodeMetadata(table)
		if err != nil {
			return nil, err
		}
		for _, s := range append(m.Ancestors, m.Shape) {
			h.put(s)
		}
		h.databases[h.fold(table.Name.Namespace)] = m.Database
		h.published[table.ID] = published{definition: table}
	}
	if err := h.restoreExclusions(ctx, conn, state, options.Unread); err != nil {
		return nil, err
	}
	if _, err := h.listUnknown(ctx, conn); err != nil {
		return nil, err
	}
	if err := h.restoreUnread(ctx, conn, options.Unread); err != nil {
		return nil, err
	}
	return h, h.newStep(conn).finish(ctx)
}

var systemDatabases = []string{"mysql", "sys", "information_schema", "performance_schema"}

// includes is selects without the exclusions.
func (h *History) includes(name schema.Name) bool {
	return (name.Namespace == h.scope || !slices.Contains(systemDatabases, name.Namespace)) && h.filter.Includes(name, h.scope)
}

func (h *History) selects(name schema.Name) bool {
	known := h.excluded(name)
	return h.includes(name) && !h.filter.ExcludesTable(name) && (known == nil || known.Origin == nil)
}

func (h *History) put(s *shape) {
	k := h.key(s.Name)
	h.shapes[k] = s
	h.touched[k] = true
	h.clearUnknown(k)
}

func (h *History) remove(k key) {
	delete(h.shapes, k)
	h.clearUnknown(k)
}

// clearUnknown takes a table off the lists of those that are selected and have no shape.
func (h *History) clearUnknown(k key) {
	delete(h.unread, k)
	delete(h.absent, k)
	delete(h.unlisted, k)
}

// listUnknown notes the selected tables that the history lacks.
func (h *History) listUnknown(ctx context.Context, conn Conn) ([]schema.Name, error) {
	names, err := h.List(ctx, conn)
	names = slices.DeleteFunc(names, func(name schema.Name) bool { return h.shapes[h.key(name)] != nil })
	clear(h.unlisted)
	for _, name := range names {
		h.unlisted[h.key(name)] = true
	}
	return names, err
}

// Discover defines, as guessed, the selected tables that the history lacks: after
// a wider filter, or a new grant. It is best called near the binlog's head.
// It also warns of the exclusions that have kept nothing out so far.
func (h *History) Discover(ctx context.Context, conn Conn) error {
	h.exclusions.WarnIdle()
	names, err := h.listUnknown(ctx, conn)
	if err != nil || len(names) == 0 {
		return err
	}
	step := h.newStep(conn)
	for _, name := range names {
		step.guess(name, "it was not known")
	}
	return step.finish(ctx)
}

// Selects reports whether the filter selects a table map's table. If it does and
// Lookup has nothing, the caller calls Distrust. It is false for what Distrust
// has found to be no table that this user can see.
func (h *History) Selects(database, table string) bool {
	name := schema.Name{Namespace: database, Local: table}
	return !h.absent[h.key(name)] && h.selects(h.stored(name)) && h.lacks(h.shapes[h.key(name)]) == ""
}

// Lookup returns a table map's table, or nil if its rows don't matter.
func (h *History) Lookup(database, table string) *Table {
	return h.tables[h.key(schema.Name{Namespace: database, Local: table})].Table
}

// ByID returns a mirrored table, or nil if it has been dropped.
func (h *History) ByID(id schema.TableID) *Table {
	if p, lives := h.published[id]; lives {
		return h.tables[h.key(p.definition.Name)].Table
	}
	return nil
}

// Tables returns the mirrored tables, in the order of their ids.
func (h *History) Tables() (tables []*Table) {
	for _, id := range slices.Sorted(maps.Keys(h.published)) {
		tables = append(tables, h.ByID(id))
	}
	return tables
}

// Reread reads a table from the catalog, and marks it stale with the mirrored tables that its changes cascade to.
// That includes a search of its rows for what its doubtful labels stand for.
func (h *History) Reread(ctx context.Context, conn Conn, table schema.Name, reason string) error {
	step := h.newStep(conn)
	step.guess(table, reason)
	return step.finish(ctx)
}

// Distrust is [History.Reread] for a table map that doesn't fit. It notes a selected table that the catalog lacks or hides.
func (h *History) Distrust(ctx context.Context, conn Conn, database, table, reason string) error {
	name := h.stored(schema.Name{Namespace: database, Local: table})
	if err := h.Reread(ctx, conn, name, reason); err != nil {
		return err
	}
	if h.shapes[h.key(name)] != nil || !h.selects(name) {
		return nil
	}
	h.absent[h.key(name)] = true
	denied, err := isDenied(ctx, conn, name)
	if denied {
		h.unread[h.key(name)] = name
	}
	return err
}

// Log receives the definitions, and warnings about them.
type Log interface {
	replicator.Log
	replicator.Monitor
}
