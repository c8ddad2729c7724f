package history

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"rowrelay/internal/mydb"
	"rowrelay/replicator/mysql/internal/history/ddl"
	"rowrelay/schema"
)

// utf8Alias is a name that MariaDB takes for utf8mb3 or for utf8mb4, by the session's old_mode.
var utf8Alias = regexp.MustCompile(`(?i)\butf8(\b|_)`)

// confirmAssumptions asks the catalog about what a statement left to variables that the binlog doesn't have: old_mode,
// and the default storage engine, which decides whether foreign keys cascade. A difference that a later statement made only costs a copy.
func (a *applying) confirmAssumptions(ctx context.Context) error {
	hasAlias := a.mariaDB && utf8Alias.MatchString(a.statement)
	switch a.Kind {
	case ddl.CreateDatabase, ddl.AlterDatabase:
		if hasAlias {
			return a.confirmDatabases(ctx)
		}
	case ddl.CreateTable, ddl.AlterTable:
		hasDefaultEngine := a.Kind == ddl.CreateTable && a.Engine == "" && a.Like == nil
		name := a.Tables[0]
		if a.NewName != nil {
			name = a.qualified(*a.NewName)
		}
		if hasAlias || hasDefaultEngine {
			return a.confirmTable(ctx, name, hasAlias)
		}
	default:
	}
	return nil
}

func isWider(actual, assumed string) bool {
	return charsetOf(actual) == "utf8mb4" && charsetOf(assumed) == "utf8mb3"
}

func (a *applying) confirmDatabases(ctx context.Context) error {
	collations, now, err := a.readDatabases(ctx, a.conn)
	for name, collation := range collations {
		if isWider(collation, a.databases[name].Collation) {
			a.databases[name] = database{Collation: collation, GuessedAt: now}
		}
	}
	return err
}

func (a *applying) confirmTable(ctx context.Context, name schema.Name, hasAlias bool) error {
	assumed := a.shapes[a.key(name)]
	if assumed == nil || !a.touched[a.key(name)] {
		return nil
	}
	// The binlog has a statement a little before the catalog does. This waits for its end, and not for LOCK TABLES.
	rows, err := a.conn.QueryContext(ctx, "SHOW CREATE TABLE "+mydb.QuoteName(name))
	if err == nil {
		err = errors.Join(rows.Close(), rows.Err())
	}
	if isOutage(err) { // the table may be gone by now, or hidden
		return fmt.Errorf("read the catalog: %w", err)
	}
	r := a.newReadings(a.conn, name)[name.Namespace]
	actual := r.drafts[a.fold(name.Local)]
	if err := r.tables(ctx); err != nil || !actual.found {
		return err
	}
	if a.Kind == ddl.CreateTable && actual.Engine != assumed.Engine {
		a.guess(name, "it has another storage engine than the server's default")
		return nil
	}
	if !hasAlias {
		return nil
	}
	if err := r.columns(ctx); err != nil {
		return err
	}
	hasWiderColumn := slices.ContainsFunc(actual.Columns, func(c column) bool {
		was := assumed.named(c.Name)
		return was != nil && isWider(c.Type.Collation, was.Type.Collation)
	})
	if hasWiderColumn || isWider(actual.Collation, assumed.Collation) {
		a.guess(name, "utf8 meant utf8mb4 to the session that defined it")
	}
	return nil
}
