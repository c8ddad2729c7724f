package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier/internal/sqltarget"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// partitionsQuery gives, for a partitioned table, the condition under which it has a place for a row.
const partitionsQuery = `SELECT (
		SELECT coalesce(string_agg('(' || coalesce(pg_get_partition_constraintdef(relid), 'true') || ')', ' OR '), 'false')
	FROM pg_partition_tree(c.oid) WHERE isleaf) FROM pg_class c WHERE relkind = 'p' AND oid = `

// StandIn needs no right to temporary tables. It has no defaults, since a rollback wouldn't undo what they take from
// a sequence, and so it lacks the user's own columns, with the constraints on them.
func (c *conn) StandIn(ctx context.Context, l *sqltarget.Layout, found *sqltarget.Found, name schema.Name) (*sqltarget.StandIn, error) {
	standIn := &sqltarget.StandIn{SQL: pgdb.QuoteName(name)}
	schemas, err := c.Query(ctx, "SELECT 1 FROM pg_namespace WHERE nspname = "+pgdb.Literal(name.Namespace))
	if err != nil {
		return nil, err
	}
	if len(schemas) == 0 {
		standIn.Create = []string{"CREATE SCHEMA IF NOT EXISTS " + pgdb.Quote(name.Namespace)}
	}
	const unlogged = "CREATE UNLOGGED TABLE "
	if found == nil {
		standIn.Create = append(standIn.Create, unlogged+strings.TrimPrefix(l.Create(standIn.SQL), "CREATE TABLE "))
		return standIn, nil
	}
	standIn.Create = append(standIn.Create,
		unlogged+standIn.SQL+" (LIKE "+pgdb.QuoteName(l.Name)+" INCLUDING CONSTRAINTS INCLUDING INDEXES INCLUDING GENERATED)")
	partitions, err := c.Query(ctx, partitionsQuery+oidOf(l.Name))
	if err != nil {
		return nil, err
	}
	for _, row := range partitions {
		standIn.Create = append(standIn.Create, addCheck(name, "some partition takes the row", row[0]))
	}
	parents, err := c.parentChecks(ctx, l, found, name)
	if err != nil {
		return nil, err
	}
	standIn.Create = append(standIn.Create, parents...)
	bound := found.Bound(l)
	for i, column := range found.Columns {
		if !column.Computed && !slices.Contains(bound, &found.Columns[i]) {
			standIn.Create = append(standIn.Create, "ALTER TABLE "+standIn.SQL+" DROP COLUMN "+pgdb.Quote(column.Name)+" CASCADE")
		}
	}
	return standIn, nil
}

func addCheck(table schema.Name, name, condition string) string {
	return "ALTER TABLE " + pgdb.QuoteName(table) + " ADD CONSTRAINT " + pgdb.Quote(name) + " CHECK (" + condition + ")"
}

// parentsQuery gives each foreign key whose parent the user may read whole: its name, the parent's root, the
// types and names of its columns, and a query for whether the parent has the row with those as parameters.
const parentsQuery = `SELECT conname, nspname, root.relname, columns.types, columns.names,
		format('SELECT EXISTS (SELECT FROM %s WHERE %s)', confrelid::regclass, columns.equal)
	FROM pg_constraint JOIN pg_class root ON root.oid = coalesce(pg_partition_root(confrelid), confrelid)
	JOIN pg_namespace n ON n.oid = root.relnamespace,
	LATERAL (SELECT string_agg(format_type(child.atttypid, NULL), ', ' ORDER BY place) AS types,
			string_agg(quote_ident(child.attname), ', ' ORDER BY place) AS names,
			string_agg(format('%I = $%s', parent.attname, place), ' AND ') AS equal
		FROM unnest(conkey, confkey) WITH ORDINALITY AS part (own, referred, place)
		JOIN pg_attribute child ON child.attrelid = conrelid AND child.attnum = own
		JOIN pg_attribute parent ON parent.attrelid = confrelid AND parent.attnum = referred) AS columns
	WHERE contype = 'f' AND conparentid = 0 AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(confrelid, 'SELECT')
	AND NOT row_security_active(confrelid) AND conrelid = `

// parentChecks returns what makes a stand-in refuse rows whose parent is missing from a table that isn't mirrored. A foreign
// key would lock that table. There are none where the table may be written as a replica, whose foreign keys are off.
func (c *conn) parentChecks(ctx context.Context, l *sqltarget.Layout, found *sqltarget.Found, standIn schema.Name) ([]string, error) {
	if c.traits.IsReplica || len(found.Attached.Triggers) > 0 {
		return nil, nil
	}
	keys, err := c.Query(ctx, parentsQuery+oidOf(l.Name))
	var statements []string
	for n, key := range keys {
		name, parent, types, columns, query := key[0], schema.Name{Namespace: key[1], Local: key[2]}, key[3], key[4], key[5]
		if l.Mirrors(parent) {
			continue
		}
		// A strict function lets a NULL pass, as the key does.
		function := pgdb.QuoteName(schema.Name{Namespace: standIn.Namespace, Local: fmt.Sprint(standIn.Local, "_", n)})
		statements = append(statements,
			"CREATE FUNCTION "+function+" ("+types+") RETURNS boolean STRICT STABLE LANGUAGE sql AS "+pgdb.Literal(query),
			addCheck(standIn, "foreign key "+name, function+"("+columns+")"))
	}
	return statements, err
}
