package postgres

import (
	"context"
	"encoding/json"
	"fmt"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// isEnforced is about the foreign key k. Only PostgreSQL 18 has conenforced.
const isEnforced = `coalesce(to_jsonb(k) ->> 'conenforced', 'true') = 'true'
	AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgconstraint = k.oid AND tgenabled IN ('D', 'R'))`

// referencesQuery gives the foreign keys to a table from whole tables. A cast to a small integer might overflow.
const referencesQuery = `SELECT json_build_object('Name', conname, 'Namespace', nspname, 'Local', c.relname,
		'Validated', convalidated, 'Restricts', confdeltype IN ('a', 'r'),
		'Child', CASE c.relkind WHEN 'r' THEN 'ONLY ' ELSE '' END || format('%I.%I', nspname, c.relname),
		'Parent', CASE p.relkind WHEN 'r' THEN 'ONLY ' ELSE '' END || format('%s.%I', p.relnamespace::regnamespace, p.relname),
		'Parts', (SELECT json_agg(json_build_object('Child', child.attname, 'Parent', parent.attname,
				'Cast', CASE WHEN parent.atttypid IN ('int2'::regtype, 'int4'::regtype) THEN '::int8'
					ELSE '::' || format_type(parent.atttypid, -1) END ||
					CASE parent.attcollation WHEN 0 THEN '' ELSE ' COLLATE ' || parent.attcollation::regcollation END) ORDER BY place)
			FROM unnest(conkey, confkey) WITH ORDINALITY AS part (own, referred, place)
			JOIN pg_attribute child ON child.attrelid = conrelid AND child.attnum = own
			JOIN pg_attribute parent ON parent.attrelid = confrelid AND parent.attnum = referred))
	FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
	JOIN pg_class p ON p.oid = confrelid
	WHERE contype = 'f' AND conparentid = 0 AND NOT c.relispartition AND NOT to_jsonb(k) @> '{"conperiod": true}'
	AND ` + isEnforced + ` AND confrelid = `

// foreignKey is a row of referencesQuery.
type foreignKey struct {
	Name, Namespace, Local string
	Validated, Restricts   bool
	// Child and Parent are as FROM takes them.
	Child, Parent string
	Parts         []struct{ Child, Parent, Cast string }
}

func (c *conn) ReferencesTo(ctx context.Context, table schema.Name) (references []catalog.Reference, _ error) {
	if c.traits.IsReplica {
		return nil, nil
	}
	rows, err := c.Query(ctx, referencesQuery+oidOf(table)+" ORDER BY nspname, c.relname, conname")
	for _, row := range rows {
		var key foreignKey
		if err := json.Unmarshal([]byte(row[0]), &key); err != nil {
			return nil, fmt.Errorf("read a foreign key to table %s: %w", table, err)
		}
		references = append(references, key.reference())
	}
	return references, err
}

func (k foreignKey) reference() catalog.Reference {
	r := catalog.Reference{Name: k.Name, Child: schema.Name{Namespace: k.Namespace, Local: k.Local}}
	r.Validated = k.Validated
	r.Restricts = k.Restricts
	r.Drop = "ALTER TABLE " + pgdb.QuoteName(r.Child) + " DROP CONSTRAINT " + pgdb.Quote(k.Name)
	var children, parents, given []string
	for n, part := range k.Parts {
		r.Columns = append(r.Columns, part.Child)
		r.ParentColumns = append(r.ParentColumns, part.Parent)
		children = append(children, "child."+pgdb.Quote(part.Child))
		parents = append(parents, "parent."+pgdb.Quote(part.Parent))
		given = append(given, fmt.Sprint("column", n+1))
	}
	r.HashChildren = k.selectHash(children) + " FROM " + k.Child + " child"
	r.HashParents = k.selectHash(parents) + " FROM " + k.Parent + " parent"
	r.HashValues = func(tuples [][]string) string {
		rows := make([]string, len(tuples))
		for i, tuple := range tuples {
			rows[i] = "(" + sqltext.List(tuple) + ")"
		}
		return k.selectHash(given) + " FROM (VALUES " + sqltext.List(rows) + ") given"
	}
	r.Referred = func(columns []string) string {
		return fmt.Sprintf("SELECT %s FROM %s parent WHERE (%s) IN (SELECT %s FROM %s child)",
			sqltext.List(columns), k.Parent, sqltext.List(parents), sqltext.List(children), k.Child)
	}
	return r
}

func (k foreignKey) selectHash(values []string) string {
	cast := make([]string, len(values))
	for i, value := range values {
		cast[i] = value + k.Parts[i].Cast
	}
	return "SELECT hash_record_extended(ROW(" + sqltext.List(cast) + "), 0)"
}
