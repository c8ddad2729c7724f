package history

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
	"rowrelay/replicator/mysql/internal/history/ddl"
	"rowrelay/schema"
)

// Catalog is the shapes of some tables at one moment.
type Catalog struct {
	// shapes has nil for a table that was asked for and not found.
	shapes map[key]*shape
	// whole says that it has every table that the filter selects.
	whole     bool
	databases map[string]string
	// time is the server's Unix time when all had been read.
	time int64
}

// listedNames is the most tables that a query names. For more it reads their whole database.
const listedNames = 200

const baseTables = `TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')`

// List returns the names of the tables that the filter selects now, in order,
// and warns of patterns that match none.
func (h *History) List(ctx context.Context, conn Conn) ([]schema.Name, error) {
	query := `SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE ` + baseTables
	var args []any
	if h.scope != "" && h.filter.Pick == nil && !strings.Contains(strings.Join(h.filter.Tables, ""), ".") {
		query += ` AND TABLE_SCHEMA = ?`
		args = []any{h.scope}
	}
	var name schema.Name
	var names []schema.Name
	if err := each(ctx, conn, query, args, []any{&name.Namespace, &name.Local}, func() { names = append(names, name) }); err != nil {
		return nil, err
	}
	h.filter.WarnUnmatched(h.log, names, h.scope)
	names = slices.DeleteFunc(names, func(name schema.Name) bool { return !h.selects(name) })
	slices.SortFunc(names, compareNames)
	return names, nil
}

func compareNames(a, b schema.Name) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Local, b.Local))
}

// Read reads the named tables from the catalog, or with nil all that the filter
// selects, and the unmirrored parents whose changes cascade to them. It changes nothing.
func (h *History) Read(ctx context.Context, conn Conn, names []schema.Name) (*Catalog, error) {
	if pool, isPool := conn.(*sql.DB); isPool {
		one, err := pool.Conn(ctx)
		if err != nil {
			return nil, fmt.Errorf("read the catalog: %w", err)
		}
		defer func() { _ = one.Close() }()
		conn = one
	}
	var err error
	catalog := &Catalog{shapes: map[key]*shape{}, whole: names == nil}
	if catalog.whole {
		names, err = h.List(ctx, conn)
		if err != nil {
			return nil, err
		}
	}
	for len(names) > 0 {
		if err := h.readTables(ctx, conn, catalog, names); err != nil {
			return nil, err
		}
		names = h.unreadParents(catalog)
	}
	catalog.databases, catalog.time, err = h.readDatabases(ctx, conn)
	return catalog, err
}

func (h *History) unreadParents(catalog *Catalog) (names []schema.Name) {
	for _, s := range catalog.shapes {
		for _, fk := range h.acting(s) {
			if _, read := catalog.shapes[h.key(fk.Parent)]; !read && !h.selects(fk.Parent) {
				names = append(names, fk.Parent)
			}
		}
	}
	return names
}

func (s *server) readDatabases(ctx context.Context, conn Conn) (collations map[string]string, now int64, err error) {
	collations = map[string]string{}
	var name, collation string
	err = each(ctx, conn, `SELECT SCHEMA_NAME, DEFAULT_COLLATION_NAME, UNIX_TIMESTAMP() FROM information_schema.SCHEMATA`, nil,
		[]any{&name, &collation, &now}, func() { collations[s.fold(name)] = modern(collation) })
	return collations, now, err
}

func (h *History) readTables(ctx context.Context, conn Conn, catalog *Catalog, names []schema.Name) error {
	for _, name := range names {
		catalog.shapes[h.key(name)] = nil
	}
	for _, r := range h.newReadings(conn, names...) {
		for _, read := range []func(context.Context) error{r.tables, r.columns, r.indexes, r.foreignKeys, r.actions, r.details} {
			if err := read(ctx); err != nil {
				return err
			}
		}
		for _, d := range r.drafts {
			if d.partial && h.selects(d.Name) {
				return fault.Setup(fmt.Errorf("this user can see only some columns of %s, and the binlog has them all", d.Name),
					"run GRANT SELECT ON "+mydb.QuoteName(d.Name)+" for the user, or exclude the table")
			}
			if len(d.Columns) > 0 && !d.partial {
				d.markImplicitIndexes()
				catalog.shapes[h.key(d.Name)] = &d.shape
			}
		}
	}
	return nil
}

// draft is a shape that is being read.
type draft struct {
	shape
	found bool
	// partial says that some columns are hidden from this user.
	partial bool
	// vague lists the columns whose defaults information_schema may garble.
	vague []string
	// actions counts the foreign keys whose actions it showed.
	actions int
}

// reading reads tables of one database. A table that changes meanwhile, for
// lack of a lock, gives a shape that is wrong but whole.
type reading struct {
	*session
	conn     Conn
	database string
	drafts   map[string]*draft
}

// newReadings returns one for each database of the tables, by its name.
func (s *server) newReadings(conn Conn, names ...schema.Name) map[string]*reading {
	readings := map[string]*reading{}
	for _, name := range names {
		r := readings[name.Namespace]
		if r == nil {
			r = &reading{session: s.plainSession(), conn: conn, database: name.Namespace, drafts: map[string]*draft{}}
			readings[name.Namespace] = r
		}
		r.drafts[s.fold(name.Local)] = &draft{shape: shape{Name: name}}
	}
	return readings
}

// each queries a view that has TABLE_NAME, and calls use for rows of the tables that are wanted.
func (r *reading) each(ctx context.Context, columns, view, tail string, fields []any, use func(*draft)) error {
	owner := "TABLE_SCHEMA"
	if view == "REFERENTIAL_CONSTRAINTS" {
		owner = "CONSTRAINT_SCHEMA"
	}
	query := "SELECT TABLE_NAME, " + columns + " FROM information_schema." + view + " WHERE " + owner + " = ?"
	args := []any{r.database}
	if len(r.drafts) <= listedNames {
		for _, d := range r.drafts {
			args = append(args, d.Name.Local)
		}
		if len(r.drafts) > 1 {
			args = append(args, "") // or MariaDB takes names that differ only in case for one
		}
		query += " AND TABLE_NAME IN (?" + strings.Repeat(", ?", len(args)-2) + ")"
	}
	var table string
	return each(ctx, r.conn, query+" "+tail, args, append([]any{&table}, fields...), func() {
		if d := r.drafts[r.fold(table)]; d != nil && (d.found || view == "TABLES") {
			d.Name.Local = table
			use(d)
		}
	})
}

func (r *reading) tables(ctx context.Context) error {
	var kind, engine, collation sql.NullString
	fields := []any{&kind, &engine, &collation}
	return r.each(ctx, "TABLE_TYPE, ENGINE, TABLE_COLLATION", "TABLES", "AND "+baseTables, fields, func(d *draft) {
		d.found = true
		d.Versioned = kind.String == "SYSTEM VERSIONED"
		d.Engine = strings.ToLower(engine.String)
		d.Collation = modern(collation.String)
	})
}

func (r *reading) columns(ctx context.Context) error {
	var c catalogColumn
	const facts = "ORDINAL_POSITION, COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, COLLATION_NAME, IS_NULLABLE, COLUMN_DEFAULT, EXTRA, " +
		"GENERATION_EXPRESSION, COLUMN_COMMENT"
	return r.each(ctx, facts, "COLUMNS", "ORDER BY ORDINAL_POSITION",
		[]any{&c.position, &c.name, &c.base, &c.native, &c.collation, &c.nullable, &c.initial, &c.extra, &c.expression, &c.comment},
		func(d *draft) { r.addColumn(d, &c) })
}

func (r *reading) indexes(ctx context.Context) error {
	var name, kind string
	var nonUnique bool
	var column sql.NullString
	var prefix sql.NullInt64
	return r.each(ctx, "INDEX_NAME, INDEX_TYPE, NON_UNIQUE, COLUMN_NAME, SUB_PART", "STATISTICS", "ORDER BY SEQ_IN_INDEX, INDEX_NAME",
		[]any{&name, &kind, &nonUnique, &column, &prefix}, func(d *draft) {
			if d.index(name) < 0 {
				d.Indexes = append(d.Indexes, index{
					Name: name, Unique: !nonUnique, Special: kind == "FULLTEXT" || kind == "SPATIAL" || kind == "VECTOR",
					Hashed: r.mariaDB && kind == "HASH" && !nonUnique && d.Engine != "memory",
				})
			}
			x := &d.Indexes[d.index(name)]
			var p part
			if c := d.named(column.String); c != nil {
				p.Column = c.ID
			}
			if p.Column != 0 && !x.Special {
				p.Prefix = int(prefix.Int64)
			}
			x.Parts = append(x.Parts, p)
		})
}

func (r *reading) foreignKeys(ctx context.Context) error {
	var name, column, parentColumn string
	var parent schema.Name
	return r.each(ctx, "CONSTRAINT_NAME, COLUMN_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, REFERENCED_COLUMN_NAME",
		"KEY_COLUMN_USAGE", "AND REFERENCED_TABLE_NAME IS NOT NULL ORDER BY ORDINAL_POSITION",
		[]any{&name, &column, &parent.Namespace, &parent.Local, &parentColumn}, func(d *draft) {
			c := d.named(column)
			if c == nil {
				return
			}
			if d.foreignKey(name) < 0 {
				d.ForeignKeys = append(d.ForeignKeys, foreignKey{Name: name, Parent: parent})
			}
			fk := &d.ForeignKeys[d.foreignKey(name)]
			fk.Columns = append(fk.Columns, c.ID)
			fk.ParentColumns = append(fk.ParentColumns, parentColumn)
		})
}

var rules = map[string]schema.Action{"CASCADE": schema.CascadeAction, "SET NULL": schema.SetNullAction}

func (r *reading) actions(ctx context.Context) error {
	var name, onDelete, onUpdate string
	fields := []any{&name, &onDelete, &onUpdate}
	return r.each(ctx, "CONSTRAINT_NAME, DELETE_RULE, UPDATE_RULE", "REFERENTIAL_CONSTRAINTS", "", fields, func(d *draft) {
		if i := d.foreignKey(name); i >= 0 {
			d.ForeignKeys[i].OnDelete, d.ForeignKeys[i].OnUpdate = rules[onDelete], rules[onUpdate]
			d.actions++
		}
	})
}

// markImplicitIndexes goes by their looks, since the catalog doesn't tell.
func (s *shape) markImplicitIndexes() {
	for i, x := range s.Indexes {
		s.Indexes[i].Implicit = !x.Unique && x.Name != ddl.Primary && slices.ContainsFunc(s.ForeignKeys, func(fk foreignKey) bool {
			return slices.Equal(x.Parts, wholeParts(fk.Columns)) && (x.Name == fk.Name || x.Name == s.column(fk.Columns[0]).Name)
		})
	}
}

func wholeParts(columns []schema.ColumnID) (parts []part) {
	for _, id := range columns {
		parts = append(parts, part{Column: id})
	}
	return parts
}
