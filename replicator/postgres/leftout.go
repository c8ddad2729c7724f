package postgres

import (
	"errors"
	"fmt"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

const leaveOutOr = "leave it out, or run: "

// leftOut is a selected table that is not mirrored.
type leftOut struct {
	name      schema.Name
	why, cure string
	// expected says that the user counts on it. A wildcard asks only for the tables that write WAL, and that a DBA has published.
	expected bool
}

func (l leftOut) cause() string { return fmt.Sprintf("%s is not mirrored, since %s", l.name, l.why) }

func (k *keeper) leftOut(cat *catalog) (tables []leftOut) {
	filter, dba := k.options.Filter, k.memo.Publication
	for _, c := range cat.unlogged {
		table := leftOut{c.name, "it writes no WAL", "ALTER TABLE " + pgdb.QuoteName(c.name) + " SET LOGGED", filter.Names(c.name, "")}
		if c.isForeign() {
			table.why, table.cure = "it is a foreign table", "a pipeline from the server that has its rows"
		}
		tables = append(tables, table)
	}
	for _, u := range cat.units {
		switch {
		case u.published.ID != "":
		case k.isDenied(u):
			tables = append(tables, leftOut{u.name, k.role() + " may not publish it", k.ownerSQL(u), true})
		case cat.publications[dba] != nil && k.failures[u.oid] == nil:
			tables = append(tables, leftOut{u.name, "the publication " + dba + " lacks it", u.addingSQL(dba), filter.Names(u.name, "")})
		}
	}
	return tables
}

func (k *keeper) isDenied(u *unit) bool {
	return pgdb.Code(k.failures[u.oid]) == pgdb.InsufficientPrivilege
}

// ownerSQL lets the user publish a table.
func (k *keeper) ownerSQL(u *unit) string {
	user := pgdb.Quote(k.role())
	if dba := k.memo.Publication; dba != "" && u.published.ID == "" {
		return u.addingSQL(dba)
	}
	sql := "ALTER TABLE " + pgdb.QuoteName(u.name) + " OWNER TO " + user
	if !u.schemaUsable {
		sql = "GRANT USAGE ON SCHEMA " + pgdb.Quote(u.name.Namespace) + " TO " + user + "; " + sql
	}
	return sql
}

// refusalOf is nil unless the user counts on some of the tables.
func refusalOf(tables []leftOut) error {
	var causes, cures []string
	for _, table := range tables {
		if table.expected {
			causes, cures = append(causes, table.cause()), append(cures, table.cure)
		}
	}
	if causes == nil {
		return nil
	}
	return fault.Setup(errors.New(some(causes, "; ")), "leave such tables out, or run: "+some(cures, "; "))
}
