package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/internal/exclusion"
	"rowrelay/schema"
)

// catalog is the database's structure in one snapshot. It is never modified once read.
type catalog struct {
	// generation rises with each catalog that the watcher reads.
	generation int
	// version is the server's major version.
	version int
	// role is the session's current user.
	role         string
	classes      map[uint32]*class
	types        map[uint32]*pgType
	publications map[string]*publication
	// units are the tables to mirror, by name, and unit finds one by its OID.
	units []*unit
	unit  map[uint32]*unit
	// unlogged are the tables that would be units if they wrote WAL.
	unlogged []*class
}

// class is a table, a partition or a composite type.
type class struct {
	oid, namespace uint32
	name           schema.Name
	partitioned    bool
	composite      bool
	// unlogged covers foreign partitions too.
	unlogged bool
	// replicaIdentity is pg_class.relreplident.
	replicaIdentity byte
	file            uint32
	// xmin is the transaction that last changed the pg_class row.
	xmin     uint32
	parent   *class
	children []*class
	// attachedBy is the transaction that made it a partition.
	attachedBy uint32
	// bornPartition says that it was created as a partition, and so had no rows of its own.
	bornPartition bool
	inExtension   bool
	// inherits has the tables that it is a child or a partition of.
	inherits []uint32
	// excluded is what is kept out of it. It is nil for a type, and if nothing at all is excluded.
	excluded *exclusion.Table

	owned, schemaUsable, rowSecurity bool
	// attributes holds attribute n at n-1, dropped ones included.
	attributes []attribute
	indexes    []index
}

type attribute struct {
	number int16
	name   string
	typed
	// stamp is the transaction that last changed, or dropped, the attribute.
	stamp                      uint32
	dropped, notNull, readable bool
	collation                  schema.Name
	identity                   bool
	stored, virtual            bool
	// altered says that it was added or changed after the statement that made its table.
	altered bool
	// expression is the default or the generation expression, and inputs are the attributes in it.
	expression    string
	expressionOID uint32
	inputs        []int16
	// missing is the value of the rows that are older than the attribute.
	missing *string
}

// typed is a type with its modifier, and the server's spelling of both.
type typed struct {
	oid      uint32
	modifier int32
	spelling string
}

type index struct {
	oid                          uint32
	name                         string
	primary, identity, immediate bool
	columns                      []int16
}

// userClasses is the condition on pg_class c for what the catalog holds. 16384 is the first OID of users' objects.
const userClasses = `c.oid >= 16384 AND c.relpersistence <> 't' AND (c.relkind IN ('r', 'p', 'c') OR c.relkind = 'f' AND c.relispartition)`

// readCatalog must run in a transaction with one snapshot. Only the watcher's catalogs have a generation.
func readCatalog(ctx context.Context, conn *pgx.Conn, m memo, x *exclusions, generation int) (*catalog, error) {
	cat := &catalog{
		generation: generation, version: pgdb.Version(conn),
		classes: map[uint32]*class{}, types: map[uint32]*pgType{}, publications: map[string]*publication{}, unit: map[uint32]*unit{},
	}
	reads := []func(context.Context, *pgx.Conn) error{cat.readRole, cat.readClasses, cat.readAttributes, cat.readIndexes, cat.readTypes}
	for _, read := range reads {
		if err := read(ctx, conn); err != nil {
			return nil, fmt.Errorf("read the source's catalog: %w", err)
		}
	}
	if err := cat.readPublications(ctx, conn, m.publications()); err != nil {
		return nil, fmt.Errorf("read the source's publications: %w", err)
	}
	x.follow(cat)
	cat.selectUnits(m, x.Filter)
	return cat, nil
}

func (cat *catalog) readClasses(ctx context.Context, conn *pgx.Conn) error {
	// Attaching a table rewrites all of its columns' rows, but not those of its system columns.
	rows, _ := conn.Query(ctx, `
		SELECT c.oid, n.oid, n.nspname, c.relname, c.relkind = 'p', c.relkind = 'c', c.relpersistence = 'u' OR c.relkind = 'f',
			c.relreplident, c.relfilenode, c.xmin, coalesce(i.inhparent, 0), coalesce(i.xmin, '0'),
			CASE WHEN c.relispartition THEN EXISTS (SELECT FROM pg_attribute s JOIN pg_attribute a USING (attrelid)
				WHERE s.attrelid = c.oid AND s.attnum = -1 AND a.attnum > 0 AND a.xmin = s.xmin AND a.cmin = s.cmin) ELSE false END,
			c.oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e'),
			pg_has_role(c.relowner, 'USAGE'), has_schema_privilege(n.oid, 'USAGE') IS TRUE, row_security_active(c.oid),
			ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			LEFT JOIN pg_inherits i ON c.relispartition AND i.inhrelid = c.oid AND NOT i.inhdetachpending
		WHERE `+userClasses+` AND n.nspname <> 'information_schema' ORDER BY c.oid`)
	var c class
	var parent uint32
	var all []*class
	parents := map[uint32]uint32{}
	_, err := pgx.ForEachRow(rows, []any{&c.oid, &c.namespace, &c.name.Namespace, &c.name.Local, &c.partitioned, &c.composite, &c.unlogged,
		&c.replicaIdentity, &c.file, &c.xmin, &parent, &c.attachedBy, &c.bornPartition, &c.inExtension,
		&c.owned, &c.schemaUsable, &c.rowSecurity, &c.inherits}, func() error {
		own := c
		c.inherits = nil
		cat.classes[c.oid], parents[c.oid], all = &own, parent, append(all, &own)
		return nil
	})
	for _, c := range all {
		if c.parent = cat.classes[parents[c.oid]]; c.parent != nil {
			c.parent.children = append(c.parent.children, c)
		}
	}
	return err
}

func (cat *catalog) readAttributes(ctx context.Context, conn *pgx.Conn) error {
	// pg_get_expr waits for the lock of a table that it is given, and a default needs none.
	// A system column's row is from the command that made the table. A default is stored by a later one, which rewrites its column's row.
	rows, _ := conn.Query(ctx, `
		SELECT c.oid, a.attnum, a.attname, a.atttypid, a.atttypmod, format_type(a.atttypid, a.atttypmod), a.xmin,
			a.attisdropped, a.attnotnull, has_column_privilege(c.oid, a.attnum, 'SELECT') IS NOT FALSE,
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
		WHERE `+userClasses+` ORDER BY 1, 2`)
	var oid uint32
	var a attribute
	_, err := pgx.ForEachRow(rows, []any{&oid, &a.number, &a.name, &a.oid, &a.modifier, &a.spelling, &a.stamp, &a.dropped, &a.notNull, &a.readable,
		&a.collation.Namespace, &a.collation.Local, &a.identity, &a.stored, &a.virtual, &a.expression,
		&a.expressionOID, &a.inputs, &a.missing, &a.altered}, func() error {
		if c := cat.classes[oid]; c != nil {
			c.attributes = append(c.attributes, a)
		}
		a = attribute{}
		return nil
	})
	return err
}

func (cat *catalog) readIndexes(ctx context.Context, conn *pgx.Conn) error {
	rows, _ := conn.Query(ctx, `
		SELECT i.indrelid, i.indexrelid, c.relname, i.indisprimary, i.indisreplident, i.indimmediate, (i.indkey::int2[])[0:i.indnkeyatts - 1]
		FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am m ON m.oid = c.relam
		WHERE i.indrelid >= 16384 AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
			AND (m.amname = 'btree' OR i.indisprimary OR i.indisreplident) ORDER BY 2`)
	var oid uint32
	var i index
	_, err := pgx.ForEachRow(rows, []any{&oid, &i.oid, &i.name, &i.primary, &i.identity, &i.immediate, &i.columns}, func() error {
		if c := cat.classes[oid]; c != nil {
			c.indexes = append(c.indexes, i)
		}
		i = index{}
		return nil
	})
	return err
}

// live returns an attribute, or nil if it is dropped or the class is gone.
func (c *class) live(number int16) *attribute {
	if c == nil || number < 1 || int(number) > len(c.attributes) || c.attributes[number-1].dropped {
		return nil
	}
	return &c.attributes[number-1]
}

func (c *class) named(name string) *attribute {
	for i := 0; c != nil && i < len(c.attributes); i++ {
		if a := &c.attributes[i]; a.name == name && !a.dropped {
			return a
		}
	}
	return nil
}

// primaryKey is the zero index if there is none.
func (c *class) primaryKey() index {
	for _, i := range c.indexes {
		if i.primary {
			return i
		}
	}
	return index{}
}

// family returns the class and its partitions at every level.
func (c *class) family() []*class {
	family := []*class{c}
	for i := 0; i < len(family); i++ {
		family = append(family, family[i].children...)
	}
	return family
}
