package mydb

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// DatabaseGrants are an account's own privileges on whole databases, by the patterns that name those.
//
// Of the patterns that match a database, the server heeds only the most exact. So a grant on `my_shop` to an account
// that has one on `my\_shop` or `my\_%` either has no effect, or takes away what that one gave.
type DatabaseGrants map[string][]string

// With partial_revokes a grant's name is no pattern.
const databaseGrants = `SELECT table_schema, privilege_type FROM information_schema.schema_privileges
	WHERE CAST(REPLACE(grantee, '''', '') AS BINARY) = CAST(REPLACE(CURRENT_USER(), '''', '') AS BINARY)
	/*!80016 AND NOT @@partial_revokes */`

// RowsQuerier is a pool or one session.
type RowsQuerier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// ReadDatabaseGrants reads the grants of the session's account. It needs no privilege.
func ReadDatabaseGrants(ctx context.Context, db RowsQuerier) (DatabaseGrants, error) {
	rows, err := db.QueryContext(ctx, databaseGrants)
	if err != nil {
		return nil, fmt.Errorf("read the user's grants: %w", err)
	}
	defer rows.Close()
	grants := DatabaseGrants{}
	for rows.Next() {
		var pattern, privilege string
		if err := rows.Scan(&pattern, &privilege); err != nil {
			return nil, fmt.Errorf("read the user's grants: %w", err)
		}
		grants[pattern] = append(grants[pattern], privilege)
	}
	return grants, rows.Err()
}

var escapeWildcards = strings.NewReplacer("_", `\_`, "%", `\%`)

// Adding returns what stands between GRANT and TO in the statement that gives the account further privileges on a database.
func (g DatabaseGrants) Adding(database string, privileges ...string) string {
	exact := escapeWildcards.Replace(database)
	name := database
	var shadowed []string
	for pattern, held := range g {
		if !matchesPattern(pattern, database) {
			continue
		}
		if pattern != database {
			name = exact
		}
		shadowed = append(shadowed, held...)
	}
	if g[name] == nil {
		shadowed = slices.DeleteFunc(shadowed, func(held string) bool { return slices.Contains(privileges, held) })
		slices.Sort(shadowed)
		privileges = slices.Concat(privileges, slices.Compact(shadowed))
	}
	return strings.Join(privileges, ", ") + " ON " + Quote(name) + ".*"
}
