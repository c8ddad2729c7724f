package catalog

import (
	"context"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator/postgres/internal/advice"
)

// read must run in a transaction with one snapshot. It selects no tables yet.
func read(ctx context.Context, conn *pgx.Conn, publications []string) (*Catalog, error) {
	cat := &Catalog{
		Version:      pgdb.Version(conn),
		Classes:      map[uint32]*Class{},
		Types:        map[uint32]*Type{},
		Publications: map[string]*Publication{},
	}
	steps := []func(context.Context, *pgx.Conn) error{cat.readRole, cat.readClasses, cat.readAttributes, cat.readIndexes, cat.readTypes}
	for _, step := range steps {
		if err := step(ctx, conn); err != nil {
			return nil, fmt.Errorf("read the source's catalog: %w", err)
		}
	}
	if err := cat.readPublications(ctx, conn, publications); err != nil {
		return nil, fmt.Errorf("read the source's publications: %w", err)
	}
	return cat, nil
}

func (cat *Catalog) readRole(ctx context.Context, conn *pgx.Conn) error {
	return conn.QueryRow(ctx, "SELECT current_user").Scan(&cat.Role)
}

// userClasses is the condition on pg_class c for what the catalog holds. 16384 is the first OID of users' objects.
const userClasses = `c.oid >= 16384 AND c.relpersistence <> 't' AND (c.relkind IN ('r', 'p', 'c') OR c.relkind = 'f' AND c.relispartition)`

// classesQuery tells a born partition by this: attaching a table rewrites all of its columns' rows, but not those of its system columns.
const classesQuery = `
	SELECT c.oid, n.oid, n.nspname, c.relname, c.relkind = 'p', c.relkind = 'c', c.relpersistence = 'u' OR c.relkind = 'f',
		c.relreplident, c.relfilenode, c.xmin, coalesce(i.inhparent, 0), coalesce(i.xmin, '0'),
		CASE WHEN c.relispartition THEN EXISTS (SELECT FROM pg_attribute s JOIN pg_attribute a USING (attrelid)
			WHERE s.attrelid = c.oid AND s.attnum = -1 AND a.attnum > 0 AND a.xmin = s.xmin AND a.cmin = s.cmin) ELSE false END,
		c.oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e'),
		pg_has_role(c.relowner, 'USAGE'), has_schema_privilege(n.oid, 'USAGE') IS TRUE, row_security_active(c.oid),
		ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid)
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		LEFT JOIN pg_inherits i ON c.relispartition AND i.inhrelid = c.oid AND NOT i.inhdetachpending
	WHERE ` + userClasses + ` AND n.nspname <> 'information_schema' ORDER BY c.oid`

func (cat *Catalog) readClasses(ctx context.Context, conn *pgx.Conn) error {
	var c Class
	var parent uint32
	fields := []any{
		&c.OID, &c.namespace, &c.Name.Namespace, &c.Name.Local, &c.Partitioned, &c.Composite, &c.Unlogged,
		&c.ReplicaIdentity, &c.File, &c.Xmin, &parent, &c.AttachedBy,
		&c.BornPartition, &c.inExtension, &c.Owned, &c.SchemaUsable, &c.rowSecurity, &c.Inherits,
	}
	var inOrder []*Class
	parents := map[uint32]uint32{}
	rows, _ := conn.Query(ctx, classesQuery)
	_, err := pgx.ForEachRow(rows, fields, func() error {
		kept := new(c)
		cat.Classes[c.OID] = kept
		parents[c.OID] = parent
		inOrder = append(inOrder, kept)
		c = Class{}
		return nil
	})
	for _, c := range inOrder {
		c.Parent = cat.Classes[parents[c.OID]]
		if c.Parent != nil {
			c.Parent.partitions = append(c.Parent.partitions, c)
		}
	}
	return err
}

// attributesQuery gives pg_get_expr no table for a default, which needs none, since the function waits for that table's lock.
// A system column's row is from the command that made the table. A default is stored by a later one, which rewrites its column's row.
const attributesQuery = `
	SELECT c.oid, a.attnum, a.attname, a.atttypid, a.atttypmod, format_type(a.atttypid, a.atttypmod), a.xmin,
		a.attisdropped, a.attnotnull, has_column_privilege(c.oid, a.attnum, 'SELECT') IS FALSE,
		coalesce(ln.nspname, ''), coalesce(l.collname, ''), a.attidentity <> '', a.attgenerated = 's', a.attgenerated = 'v',
		coalesce(pg_get_expr(d.adbin, CASE a.attgenerated WHEN '' THEN 0 ELSE c.oid END), ''), coalesce(d.oid, 0),
		CASE WHEN a.attgenerated <> '' THEN
			ARRAY(SELECT DISTINCT m[1]::int2 FROM regexp_matches(d.adbin::text, ':varattno (-?\d+)', 'g') m ORDER BY 1) END,
		CASE WHEN a.atthasmissing AND NOT a.attisdropped THEN array_to_string(a.attmissingval, '') END,
		(a.xmin = s.xmin AND (a.cmin = s.cmin OR a.xmin = d.xmin AND a.cmin = d.cmin)) IS NOT TRUE
	FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0
		LEFT JOIN pg_attribute s ON s.attrelid = c.oid AND s.attnum = -1
		LEFT JOIN pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum
		LEFT JOIN pg_collation l ON l.oid = a.attcollation AND l.collname <> 'default'
		LEFT JOIN pg_namespace ln ON ln.oid = l.collnamespace
	WHERE ` + userClasses + ` ORDER BY 1, 2`

func (cat *Catalog) readAttributes(ctx context.Context, conn *pgx.Conn) error {
	var class uint32
	var a Attribute
	fields := []any{
		&class, &a.Number, &a.Name, &a.Type.OID, &a.Type.Modifier, &a.Type.Spelling, &a.Stamp,
		&a.Dropped, &a.NotNull, &a.denied,
		&a.Collation.Namespace, &a.Collation.Local, &a.Identity, &a.Stored, &a.Virtual,
		&a.Expression, &a.ExpressionOID, &a.Inputs, &a.Missing, &a.Altered,
	}
	rows, _ := conn.Query(ctx, attributesQuery)
	_, err := pgx.ForEachRow(rows, fields, func() error {
		if c := cat.Classes[class]; c != nil {
			c.Attributes = append(c.Attributes, a)
		}
		a = Attribute{}
		return nil
	})
	return err
}

const indexesQuery = `
	SELECT i.indrelid, i.indexrelid, c.relname, i.indisprimary, i.indisreplident, i.indimmediate, (i.indkey::int2[])[0:i.indnkeyatts - 1]
	FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am m ON m.oid = c.relam
	WHERE i.indrelid >= 16384 AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
		AND (m.amname = 'btree' OR i.indisprimary OR i.indisreplident) ORDER BY 2`

func (cat *Catalog) readIndexes(ctx context.Context, conn *pgx.Conn) error {
	var class uint32
	var i Index
	rows, _ := conn.Query(ctx, indexesQuery)
	_, err := pgx.ForEachRow(rows, []any{&class, &i.OID, &i.Name, &i.Primary, &i.Identity, &i.Immediate, &i.Columns}, func() error {
		if c := cat.Classes[class]; c != nil {
			c.Indexes = append(c.Indexes, i)
		}
		i = Index{}
		return nil
	})
	return err
}

const typesQuery = `
	SELECT t.oid, n.nspname, t.typname, t.typtype, CASE WHEN e.typarray = t.oid THEN t.typelem ELSE 0 END, t.typrelid,
		o.oid, t.typtypmod, format_type(o.oid, t.typtypmod), l.labels, l.oids, coalesce(x.extname, '')
	FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace
		LEFT JOIN pg_type e ON e.oid = t.typelem
		LEFT JOIN pg_range r ON r.rngtypid = t.oid
		LEFT JOIN pg_range m ON m.rngmultitypid = t.oid
		CROSS JOIN LATERAL (SELECT coalesce(r.rngsubtype, m.rngtypid, t.typbasetype) AS oid) o
		LEFT JOIN (SELECT enumtypid, array_agg(enumlabel::text ORDER BY enumsortorder) AS labels,
			array_agg(oid ORDER BY enumsortorder) AS oids FROM pg_enum GROUP BY 1) l ON l.enumtypid = t.oid
		LEFT JOIN (pg_depend d JOIN pg_extension x ON x.oid = d.refobjid)
			ON d.classid = 'pg_type'::regclass AND d.objid = t.oid AND d.deptype = 'e'`

func (cat *Catalog) readTypes(ctx context.Context, conn *pgx.Conn) error {
	var oid uint32
	var t Type
	fields := []any{
		&oid, &t.Name.Namespace, &t.Name.Local, &t.Form, &t.element, &t.class,
		&t.of.OID, &t.of.Modifier, &t.of.Spelling, &t.Labels, &t.LabelOIDs, &t.extension,
	}
	rows, _ := conn.Query(ctx, typesQuery)
	_, err := pgx.ForEachRow(rows, fields, func() error {
		if c := cat.Classes[t.class]; c != nil && !c.Composite {
			t.Name.Local = rowTypeName(c)
		}
		cat.Types[oid] = new(t)
		t = Type{}
		return nil
	})
	return err
}

// rowTypeName tells a table's row type from the table, since a target makes the two apart, in one namespace.
func rowTypeName(c *Class) string {
	const longestName = 63
	if name := c.Name.Local + " row"; len(name) <= longestName {
		return name
	}
	return fmt.Sprint("row ", c.OID)
}

// readPublications reads those that are named, and any other with a row filter or a column list.
// It spells a filter only where that is needed, since it must wait for the table's lock.
func (cat *Catalog) readPublications(ctx context.Context, conn *pgx.Conn, names []string) error {
	var details, others string
	namespaces := "NULL"
	if cat.Version >= 15 {
		details = `, 'columns', r.prattrs::int2[],
			'filter', CASE WHEN p.pubname = ANY ($1) OR r.prattrs IS NOT NULL THEN pg_get_expr(r.prqual, r.prrelid) END,
			'inputs', ARRAY(SELECT DISTINCT m[1]::int2 FROM regexp_matches(r.prqual::text, ':varattno (\d+)', 'g') m)`
		others = ` OR p.oid IN (SELECT prpubid FROM pg_publication_rel WHERE prqual IS NOT NULL OR prattrs IS NOT NULL)`
		namespaces = `(SELECT jsonb_object_agg(pnnspid::text, oid::int8) FROM pg_publication_namespace WHERE pnpubid = p.oid)`
	}
	rows, _ := conn.Query(ctx, `
		SELECT to_jsonb(p) || jsonb_build_object('id', p.oid::int8, 'comment', obj_description(p.oid, 'pg_publication'),
			'owned', pg_has_role(p.pubowner, 'USAGE'), 'stamp', p.xmin::text, 'namespaces', `+namespaces+`,
			'tables', (SELECT jsonb_object_agg(r.prrelid::text, jsonb_build_object('id', r.oid::int8`+details+`))
				FROM pg_publication_rel r WHERE r.prpubid = p.oid))
		FROM pg_publication p WHERE p.pubname = ANY ($1)`+others, names)
	found, err := pgx.CollectRows(rows, pgx.RowTo[*Publication])
	for _, p := range found {
		cat.Publications[p.Name] = p
	}
	return err
}

// rawTextsQuery gives, unconverted, the catalog's texts that have more than ASCII, each with the name of what has it.
const rawTextsQuery = `SELECT convert_to(place, 'SQL_ASCII'), convert_to(text, 'SQL_ASCII') FROM (
		SELECT oid::regclass::text, oid::regclass::text FROM pg_class
		UNION ALL SELECT oid::regtype::text, typname FROM pg_type WHERE typrelid = 0 AND typelem = 0
		UNION ALL SELECT attrelid::regclass::text, concat(attname, attmissingval) FROM pg_attribute
		UNION ALL SELECT adrelid::regclass::text, pg_get_expr(adbin, adrelid) FROM pg_attrdef
		UNION ALL SELECT enumtypid::regtype::text, enumlabel FROM pg_enum) t (place, text)
	WHERE text ~ '[^\x01-\x7f]' ORDER BY 1`

// explainBadText names the tables and types that keep a catalog from being read as UTF-8, as in a SQL_ASCII database.
// It returns other errors as they are.
func explainBadText(ctx context.Context, conn *pgx.Conn, err error) error {
	if !pgdb.IsBadText(err) {
		return err
	}
	var object, text []byte
	var objects []string
	rows, _ := conn.Query(ctx, rawTextsQuery)
	_, searchErr := pgx.ForEachRow(rows, []any{&object, &text}, func() error {
		if !utf8.Valid(text) {
			objects = append(objects, strconv.Quote(string(object)))
		}
		return nil
	})
	if searchErr != nil {
		return searchErr
	}
	const cure = "a name, a label or a default has no form in UTF-8, so rename it, or set it anew and rewrite its table; look at "
	return fault.Setup(err, cure+advice.Some(advice.Distinct(objects), ", "))
}
