package sqlite

import (
	"context"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// Describe leaves out foreign keys, which are off in this session, as is SQLite's default.
// A pragma's function is asked for in temp, where no table of its name hides it.
func (c *conn) Describe(ctx context.Context, tables ...schema.Name) (all []*catalog.Table, err error) {
	all = make([]*catalog.Table, len(tables))
	for i, table := range tables {
		all[i], err = c.describe(ctx, table)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (c *conn) describe(ctx context.Context, table schema.Name) (*catalog.Table, error) {
	name := c.Literal(table.Local)
	columns, err := c.Query(ctx, "SELECT name, type, hidden, pk, \"notnull\" FROM temp.pragma_table_xinfo("+name+")")
	if len(columns) == 0 {
		return nil, err
	}
	found := &catalog.Table{}
	var primary []string
	for _, row := range columns {
		existing := typemap.Existing{Name: row[0], Type: row[1]}
		found.Columns = append(found.Columns, catalog.Column{Existing: existing, Computed: row[2] != "0"})
		if row[3] != "0" {
			primary = append(primary, row[0])
		}
	}
	if primary != nil {
		found.Unique = [][]string{primary}
	}
	indexes, err := c.Query(ctx, `SELECT l.name, i.name, l.partial
		FROM temp.pragma_index_list(`+name+`) l, temp.pragma_index_info(l.name) i WHERE l."unique" AND l.origin <> 'pk'`)
	if err != nil {
		return nil, err
	}
	for i, row := range indexes {
		if i == 0 || indexes[i-1][0] != row[0] {
			found.Unique = append(found.Unique, nil)
		}
		if partial := row[2] != "0"; !partial {
			last := &found.Unique[len(found.Unique)-1]
			*last = append(*last, row[1])
		}
	}
	marked := "SELECT 1 FROM sqlite_schema WHERE tbl_name = " + name + " COLLATE NOCASE AND instr(sql, " + c.Literal(mark) + ")"
	facts, err := c.Query(ctx, "SELECT type, wr, EXISTS ("+marked+") FROM temp.pragma_table_list("+name+")")
	if len(facts) == 0 {
		return nil, err
	}
	if facts[0][0] != "table" {
		found.Unfit = "is a " + facts[0][0]
	}
	found.RowID = rowID(columns, primary, facts[0][1] == "1")
	found.Marked = facts[0][2] == "1"
	if err := c.addDeclared(ctx, table, columns, found); err != nil {
		return nil, err
	}
	found.Attached, err = c.attachedTo(ctx, table)
	found.Triggers = len(found.Attached.Triggers) > 0
	return found, err
}

// List has only the mark to tell tables apart by: a new table may get the root page and the rowid of the old one, and VACUUM changes both.
func (c *conn) List(ctx context.Context, scope catalog.Scope) ([]catalog.Listing, error) {
	query := "SELECT name, sql FROM sqlite_schema WHERE type = 'table'"
	if scope.Local != "" {
		query += " AND name = " + c.Literal(scope.Local) + " COLLATE NOCASE"
	}
	rows, err := c.Query(ctx, query)
	listed := make([]catalog.Listing, len(rows))
	for i, row := range rows {
		listed[i].Name.Local = row[0]
		listed[i].Created = strconv.FormatBool(strings.Contains(row[1], mark))
		listed[i].Columns = strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(row[1]))), 10)
	}
	return listed, err
}

// Occupant finds a view or an index, neither of which can be renamed.
func (c *conn) Occupant(ctx context.Context, name schema.Name) (*catalog.Occupant, error) {
	rows, err := c.Query(ctx, "SELECT type, tbl_name FROM sqlite_schema WHERE type IN ('view', 'index') "+
		"AND name = "+c.Literal(name.Local)+" COLLATE NOCASE")
	if len(rows) == 0 {
		return nil, err
	}
	kind := rows[0][0]
	return &catalog.Occupant{
		Kind: catalog.ObjectKind(kind), Table: schema.Name{Local: rows[0][1]}, Owned: true,
		Vacate: "DROP " + strings.ToUpper(kind) + " " + quote(name.Local), Drops: true,
	}, err
}

// Namespaces finds none, since SQLite has none.
func (c *conn) Namespaces(context.Context, string) ([]string, error) { return nil, nil }

// rowID returns a name for the rowid that no column hides, or else the primary key, which may be none.
func rowID(columns [][]string, primary []string, withoutRowID bool) string {
	for _, name := range rowIDNames {
		if !withoutRowID && !slices.ContainsFunc(columns, func(row []string) bool { return strings.EqualFold(row[0], name) }) {
			return name
		}
	}
	return sqltext.List(sqltext.Each(primary, quote))
}

func quote(name string) string { return traits.Types.Quote(name) }
