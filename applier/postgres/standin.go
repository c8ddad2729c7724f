package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// StandIn needs no right to temporary tables.
func (c *conn) StandIn(ctx context.Context, original dialect.Original, name schema.Name) (*dialect.StandIn, error) {
	l := original.Layout
	standIn := &dialect.StandIn{SQL: pgdb.QuoteName(name)}
	hasSchema, err := c.hasNamespace(ctx, name.Namespace)
	if err != nil {
		return nil, err
	}
	if !hasSchema {
		standIn.Create = []string{"CREATE SCHEMA IF NOT EXISTS " + pgdb.Quote(name.Namespace)}
	}
	const unlogged = "CREATE UNLOGGED TABLE "
	if original.Found == nil {
		standIn.Create = append(standIn.Create, unlogged+strings.TrimPrefix(l.Create(standIn.SQL), "CREATE TABLE "))
		return standIn, nil
	}
	const including = " INCLUDING CONSTRAINTS INCLUDING INDEXES INCLUDING GENERATED INCLUDING DEFAULTS"
	standIn.Create = append(standIn.Create, unlogged+standIn.SQL+" (LIKE "+pgdb.QuoteName(l.Name)+including+")")
	if err := c.addPartitionRules(ctx, standIn, l.Name, name); err != nil {
		return nil, err
	}
	parents, err := c.parentChecks(ctx, original, name)
	if err != nil {
		return nil, err
	}
	standIn.Create = append(standIn.Create, parents...)
	return standIn, c.omitUnforeseeable(ctx, standIn, original)
}

// volatileQuery gives the columns whose default may have an effect. Those of built-in functions have no pg_depend to go by.
const volatileQuery = `SELECT attname FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
	LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
	WHERE attnum > 0 AND (attidentity <> '' OR EXISTS (
		SELECT FROM regexp_matches(coalesce(adbin, typdefaultbin)::text, ':(?:op)?funcid (\d+)', 'g') AS called (id)
		JOIN pg_proc p ON p.oid = id[1]::oid WHERE provolatile = 'v')) AND attrelid = `

// omitUnforeseeable takes out those of the user's own columns whose values can't be rehearsed, with the constraints on them.
// A rollback wouldn't undo what a default takes from a sequence, and no trigger is run.
func (c *conn) omitUnforeseeable(ctx context.Context, standIn *dialect.StandIn, original dialect.Original) error {
	own := original.Layout.ExtraColumns(original.Found)
	if len(own) == 0 {
		return nil
	}
	rows, err := c.Query(ctx, volatileQuery+oidOf(original.Layout.Name))
	volatile := slices.Concat(rows...)
	rules := original.Rules
	for _, found := range own {
		column := found.Name
		// A missing grant has its own finding.
		if slices.Contains(volatile, column) || rules.MayChange(column) || rules.Columns[column].GrantDefault != "" {
			standIn.Omitted = append(standIn.Omitted, column)
			standIn.Create = append(standIn.Create, "ALTER TABLE "+standIn.SQL+" DROP COLUMN "+pgdb.Quote(column)+" CASCADE")
		}
	}
	return err
}

func addCheck(table schema.Name, name, condition string) string {
	return "ALTER TABLE " + pgdb.QuoteName(table) + " ADD CONSTRAINT " + pgdb.Quote(name) + " CHECK (" + condition + ")"
}

// parentsQuery gives each foreign key whose parent the user may read whole: its name, the parent's root, the
// types and names of its columns, and a query for whether the parent has the row with those as parameters.
const parentsQuery = `SELECT conname, nspname, root.relname, columns.types, columns.names,
		format('SELECT EXISTS (SELECT FROM %s WHERE %s)', confrelid::regclass, columns.equal)
	FROM pg_constraint k JOIN pg_class root ON root.oid = coalesce(pg_partition_root(confrelid), confrelid)
	JOIN pg_namespace n ON n.oid = root.relnamespace,
	LATERAL (SELECT string_agg(format_type(child.atttypid, NULL), ', ' ORDER BY place) AS types,
			string_agg(quote_ident(child.attname), ', ' ORDER BY place) AS names,
			string_agg(format('%I = $%s', parent.attname, place), ' AND ') AS equal
		FROM unnest(conkey, confkey) WITH ORDINALITY AS part (own, referred, place)
		JOIN pg_attribute child ON child.attrelid = conrelid AND child.attnum = own
		JOIN pg_attribute parent ON parent.attrelid = confrelid AND parent.attnum = referred) AS columns
	WHERE contype = 'f' AND conparentid = 0 AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(confrelid, 'SELECT')
	AND NOT row_security_active(confrelid) AND ` + isEnforced + ` AND conrelid = `

// parentChecks returns what makes a stand-in refuse rows whose parent is missing from a table that isn't mirrored. A foreign
// key would lock that table. There are none where the table may be written as a replica, whose foreign keys are off.
func (c *conn) parentChecks(ctx context.Context, original dialect.Original, standIn schema.Name) ([]string, error) {
	if c.traits.IsReplica || len(original.Found.Attached.Triggers) > 0 {
		return nil, nil
	}
	keys, err := c.Query(ctx, parentsQuery+oidOf(original.Layout.Name))
	var statements []string
	for n, key := range keys {
		if original.IsMirrored(schema.Name{Namespace: key[1], Local: key[2]}) {
			continue
		}
		name, query := key[0], key[5]
		types, columns := key[3], key[4]
		// A strict function lets a NULL pass, as the key does.
		function := pgdb.QuoteName(schema.Name{Namespace: standIn.Namespace, Local: fmt.Sprint(standIn.Local, "_", n)})
		statements = append(statements,
			"CREATE FUNCTION "+function+" ("+types+") RETURNS boolean STRICT STABLE LANGUAGE sql AS "+pgdb.Literal(query),
			addCheck(standIn, "foreign key "+name, function+"("+columns+")"))
	}
	return statements, err
}
