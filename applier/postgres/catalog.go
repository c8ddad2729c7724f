package postgres

import (
	"context"
	"fmt"
	"slices"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// describeQuery gives a table as the JSON of a [catalog.Table].
var describeQuery = `SELECT json_build_object(
	'Unfit', CASE WHEN c.relkind NOT IN ('r', 'p') THEN 'is not a table'
		WHEN c.relpersistence <> 'p' THEN 'is unlogged, so a crash would empty it' END,
	'Marked', strpos(obj_description(c.oid, 'pg_class'), '` + catalog.Mark + `') > 0,
	'RowID', CASE WHEN c.relhassubclass OR c.relkind = 'p' THEN 'tableoid, ctid' ELSE 'ctid' END,
	'Triggers', c.relhasrules OR c.relkind = 'p'
		OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (f.oids) AND NOT tgisinternal),
	'Attached', ` + attachedQuery + `,
	'ColumnSum', json_build_object('Table', c.oid::text, 'Sum', ` + columnSumOf("ARRAY[c.oid]") + `),
	'Columns', (SELECT json_agg(json_build_object(
			'Name', a.attname, 'Type', format_type(a.atttypid, a.atttypmod),
			'Computed', a.attgenerated <> '', 'Fixed', a.attidentity = 'a',
			'Base', (WITH RECURSIVE below(depth, type, mod) AS (
					SELECT 0, a.atttypid, a.atttypmod
					UNION ALL SELECT depth + 1, typbasetype, typtypmod FROM below JOIN pg_type t ON t.oid = type AND typtype = 'd')
				SELECT format_type(type, mod) FROM below WHERE depth > 0 ORDER BY depth DESC LIMIT 1)) ORDER BY a.attnum)
		FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),
	'Unique', (SELECT json_agg(ARRAY(SELECT attname FROM pg_attribute
			WHERE attrelid = c.oid AND attnum = ANY (i.indkey[0:i.indnkeyatts - 1])
			AND i.indisunique AND i.indisvalid AND i.indimmediate AND i.indpred IS NULL AND i.indexprs IS NULL))
		FROM pg_index i WHERE i.indrelid = c.oid AND (i.indisunique OR i.indisexclusion)),
	'Parents', (SELECT json_agg(` + nameOf(rootOf("confrelid")) + `)
		FROM pg_constraint WHERE contype = 'f' AND conparentid = 0 AND conrelid = ANY (f.oids)),
	'Inheritors', (SELECT json_agg(` + nameOf("inheritor") + `)
		FROM unnest(f.oids) AS inheritor WHERE inheritor <> c.oid AND c.relkind = 'r'),
	'ActsOnDelete', c.relhastriggers
		AND EXISTS (SELECT FROM pg_constraint WHERE contype = 'f' AND confrelid = c.oid AND confdeltype <> 'a'),
	'Children', (SELECT json_agg(` + nameOf(rootOf("conrelid")) + `)
		FROM pg_constraint WHERE c.relhastriggers AND contype = 'f' AND conparentid = 0 AND confrelid = c.oid))
FROM pg_class c, LATERAL (SELECT ARRAY(` + pgdb.FamilyQuery("c.oid") + `) AS oids OFFSET 0) f
WHERE c.relname = $2 AND c.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = $1)`

func (c *conn) Describe(ctx context.Context, tables ...schema.Name) ([]*catalog.Table, error) {
	found, err := c.lookUp(ctx, "SELECT ("+describeQuery+")", tables)
	if err != nil {
		return nil, fmt.Errorf("describe table %s: %w", tables[0], err)
	}
	return found, nil
}

// List tells tables apart by their oids, which no ALTER changes.
func (c *conn) List(ctx context.Context, scope catalog.Scope) ([]catalog.Listing, error) {
	literals := sqltext.Each(scope.Namespaces, pgdb.Literal)
	// A table's file has the table's number until it is replaced, so a new partition adds nothing.
	query := `SELECT nspname, relname, c.oid::text, columns.names::text, columns.types::text,
			CASE WHEN relkind = 'r' THEN relfilenode::int8 ELSE (SELECT coalesce(sum(p.relfilenode::int8 - p.oid::int8), 0)
				FROM pg_catalog.pg_class p WHERE p.oid = ANY (ARRAY(` + pgdb.FamilyQuery("c.oid") + `)) AND p.relkind = 'r') END::text
		FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace,
			LATERAL (SELECT sum(hashtext(attname::text)) AS names, sum(hashtext(concat(attnum, ' ', atttypid, ' ', atttypmod))) AS types
				FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS columns
		WHERE relkind IN ('r', 'p') AND nspname IN (` + sqltext.List(literals) + ")"
	if scope.Local != "" {
		query += " AND relname = " + pgdb.Literal(scope.Local)
	}
	rows, err := c.Query(ctx, query)
	listed := make([]catalog.Listing, len(rows))
	for i, row := range rows {
		listed[i] = catalog.Listing{
			Name:     schema.Name{Namespace: row[0], Local: row[1]},
			Identity: catalog.Identity{ID: row[2], Columns: row[3], Types: row[4], Files: row[5]},
		}
	}
	return listed, err
}

// WasTruncated tells TRUNCATE from VACUUM FULL and CLUSTER, which keep rows that are older than the files' horizon. No later row is.
func (c *conn) WasTruncated(ctx context.Context, table schema.Name) (bool, error) {
	rows, err := c.Query(ctx, "SELECT 1 FROM "+c.traits.Quote(table)+" AS t JOIN pg_catalog.pg_class AS c ON c.oid = t.tableoid "+
		"WHERE c.relfilenode <> c.oid AND age(t.xmin) > age(c.relfrozenxid) LIMIT 1")
	return len(rows) == 0, err
}

func (c *conn) Namespaces(ctx context.Context, local string) ([]string, error) {
	rows, err := c.Query(ctx, "SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "+
		"WHERE relkind = 'r' AND relpersistence = 'p' AND relname = "+pgdb.Literal(local))
	return slices.Concat(rows...), err
}

// EnsureNamespace looks first, since IF NOT EXISTS needs the right to create.
func (c *conn) EnsureNamespace(ctx context.Context, namespace string) error {
	exists, err := c.hasNamespace(ctx, namespace)
	if err == nil && !exists {
		_, err = c.Query(ctx, "CREATE SCHEMA "+pgdb.Quote(namespace))
	}
	return err
}

func (c *conn) hasNamespace(ctx context.Context, namespace string) (bool, error) {
	rows, err := c.Query(ctx, "SELECT 1 FROM pg_namespace WHERE nspname = "+pgdb.Literal(namespace))
	return len(rows) > 0, err
}
