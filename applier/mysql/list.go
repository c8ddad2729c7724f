package mysql

import (
	"context"
	"strconv"
	"strings"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/schema"
)

// List tells tables apart by InnoDB's ids, which only a rebuild or a truncation changes. For a table without
// one there is create_time, which counts whole seconds and changes with every ALTER, and the mark.
func (c *conn) List(ctx context.Context, scope catalog.Scope) ([]catalog.Listing, error) {
	// The ids come first, so that a new table's id is never paired with the time of the one that it has replaced.
	ids, err := c.tableIDs(ctx, scope)
	if err != nil {
		return nil, err
	}
	tables, err := c.Query(ctx, askEach(scope, "tables", "create_time, table_comment", ""))
	if err != nil {
		return nil, err
	}
	rows, err := c.Query(ctx, askEach(scope, "columns", "SUM(CRC32(column_name))", " GROUP BY 1, 2"))
	if err != nil {
		return nil, err
	}
	columns := make(map[schema.Name]string, len(rows))
	for _, row := range rows {
		columns[schema.Name{Namespace: row[0], Local: row[1]}] = row[2]
	}
	rows, err = c.Query(ctx, askEach(scope, "table_constraints", "COUNT(*)", " GROUP BY 1, 2"))
	if err != nil {
		return nil, err
	}
	constraints := make(map[schema.Name]int, len(rows))
	for _, row := range rows {
		constraints[schema.Name{Namespace: row[0], Local: row[1]}], _ = strconv.Atoi(row[2])
	}
	listed := make([]catalog.Listing, len(tables))
	for i, row := range tables {
		name := schema.Name{Namespace: row[0], Local: row[1]}
		id := ids[c.types.FoldName(row[0]+"/"+row[1])]
		listed[i] = catalog.Listing{Name: name, Identity: catalog.Identity{ID: id, Columns: columns[name], Constraints: constraints[name]}}
		if row[2] != "" {
			listed[i].Created = row[2] + " " + strconv.FormatBool(strings.Contains(row[3], catalog.Mark))
		}
	}
	return listed, nil
}

// askEach reads a view by one database at a time, so that MariaDB opens the tables of no other.
func askEach(scope catalog.Scope, view, columns, rest string) string {
	if scope.Local != "" {
		rest = " AND table_name = " + quoteString(scope.Local) + rest
	}
	parts := make([]string, len(scope.Namespaces))
	for i, namespace := range scope.Namespaces {
		parts[i] = "SELECT CAST(table_schema AS BINARY), CAST(table_name AS BINARY), " + columns + " FROM information_schema." + view +
			" WHERE table_schema = " + quoteString(namespace) + rest
	}
	return strings.Join(parts, " UNION ALL ")
}

// tableIDs returns ids by "database/table". None is found for a partitioned table, on MySQL for one in
// a shared tablespace, and on MariaDB for a name that has to be escaped, or without the PROCESS privilege.
func (c *conn) tableIDs(ctx context.Context, scope catalog.Scope) (map[string]string, error) {
	query := "SELECT name, space FROM information_schema.innodb_tablespaces_brief WHERE "
	isMariaDB := c.types.MariaDB
	if isMariaDB {
		query = "SELECT name, table_id FROM information_schema.innodb_sys_tables WHERE "
	}
	if c.hidesIDs || isMariaDB && scope.Hurried { // MariaDB reads the whole view, even for one name
		return nil, nil
	}
	conditions := make([]string, len(scope.Namespaces))
	for i, namespace := range scope.Namespaces {
		prefix := c.types.FoldName(namespace) + "/"
		conditions[i] = "INSTR(name, " + quoteString(prefix) + ") = 1"
		if scope.Local != "" {
			conditions[i] = "name = " + quoteString(prefix+c.types.FoldName(scope.Local))
		}
	}
	rows, err := c.Query(ctx, query+strings.Join(conditions, " OR "))
	if err != nil && c.Classify(err) == dialect.Denied {
		c.hidesIDs = true
		return nil, nil
	}
	ids := make(map[string]string, len(rows))
	for _, row := range rows {
		ids[c.types.FoldName(row[0])] = row[1]
	}
	return ids, err
}
