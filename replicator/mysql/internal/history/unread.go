package history

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// Unread returns the selected tables that have had changes or that a pattern names, and that the user may not read.
// The catalog hides them, so the caller must keep their names for the next [Restore].
func (h *History) Unread() []schema.Name {
	return slices.SortedFunc(maps.Values(h.unread), compareNames)
}

// restoreUnread adds to those of an earlier capture the tables that a pattern names, and that the user may not read.
func (h *History) restoreUnread(ctx context.Context, conn Conn, earlier []schema.Name) error {
	isUnknown := func(name schema.Name) bool { return h.selects(name) && h.shapes[h.key(name)] == nil }
	for _, name := range earlier {
		if isUnknown(name) {
			h.unread[h.key(name)] = name
		}
	}
	known := slices.Concat(slices.Collect(maps.Keys(h.shapes)), slices.Collect(maps.Keys(h.unlisted)))
	for _, pattern := range h.filter.Tables {
		matches := func(k key) bool { return h.filter.MatchesTable(pattern, schema.Name(k), h.scope) }
		if !replicator.IsLiteral(pattern) || slices.ContainsFunc(known, matches) {
			continue
		}
		name := schema.Name{Namespace: h.scope, Local: pattern}
		if database, table, qualified := strings.Cut(pattern, "."); qualified {
			name = schema.Name{Namespace: database, Local: table}
		}
		name = h.stored(name)
		if name.Namespace == "" || !isUnknown(name) {
			continue
		}
		denied, err := isDenied(ctx, conn, name)
		// The server rejects a name that no table can have.
		if isOutage(err) {
			return err
		}
		if denied {
			h.unread[h.key(name)] = name
		}
	}
	return nil
}

// Retry defines the unread tables that have been granted since, and reports whether there were any.
// It is best called near the binlog's head.
func (h *History) Retry(ctx context.Context, pool *sql.DB) (granted bool, err error) {
	if len(h.unread) == 0 {
		return false, nil
	}
	conn, err := pool.Conn(ctx)
	if err != nil {
		return false, fmt.Errorf("read the catalog: %w", err)
	}
	defer func() { _ = conn.Close() }()
	if err := renewGrants(ctx, conn); err != nil {
		return false, err
	}
	for k, name := range h.unread {
		denied, err := isDenied(ctx, conn, name)
		if err != nil {
			return false, err
		}
		if !denied {
			granted = true
			h.clearUnknown(k)
		}
	}
	if !granted {
		return false, nil
	}
	return true, h.Discover(ctx, conn)
}

// isDenied is true whether or not the table exists: only a user who may read it learns that.
func isDenied(ctx context.Context, conn Conn, name schema.Name) (bool, error) {
	err := exec(ctx, conn, "SELECT 1 FROM "+mydb.QuoteName(name)+" LIMIT 0")
	if mydb.IsError(err, mydb.ErrTableDenied, mydb.ErrDatabaseDenied) {
		return true, nil
	}
	if isInvisible(err) {
		return false, nil
	}
	return false, err
}

// renewGrants has a session take up new grants on its default database, which it reads only as it enters that.
func renewGrants(ctx context.Context, session Conn) error {
	var database sql.NullString
	err := each(ctx, session, "SELECT DATABASE()", nil, []any{&database}, nil)
	if err != nil || !database.Valid {
		return err
	}
	return exec(ctx, session, "USE "+mydb.Quote(database.String))
}
