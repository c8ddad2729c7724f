package mysql

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"rowrelay/applier/internal/sqltarget"
	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

func (c *conn) Describe(ctx context.Context, tables ...schema.Name) ([]*sqltarget.Found, error) {
	return sqltarget.DescribeEach(ctx, tables, c.describe)
}

func (c *conn) describe(ctx context.Context, table schema.Name) (*sqltarget.Found, error) {
	namespace, local := quoteString(table.Namespace), quoteString(table.Local)
	where := " WHERE table_schema = " + namespace + " AND table_name = " + local
	rows, err := c.Query(ctx, "SELECT engine FROM information_schema.tables"+where)
	if len(rows) == 0 {
		return nil, err
	}
	found := &sqltarget.Found{HiddenTriggers: !c.seesTriggers}
	if engine := rows[0][0]; engine == "" {
		found.Unfit = "is a view"
	} else if !strings.EqualFold(engine, "InnoDB") && !strings.EqualFold(engine, "RocksDB") {
		found.Unfit = "has the engine " + engine + ", which has no transactions"
	}
	rows, err = c.Query(ctx, "SELECT column_name, column_type, character_set_name, collation_name, generation_expression FROM information_schema.columns"+
		where+" ORDER BY ordinal_position")
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		found.Columns = append(found.Columns, sqltarget.FoundColumn{
			Existing: typemap.Existing{Name: row[0], Type: row[1], Charset: row[2], Collation: row[3]}, Computed: row[4] != "",
		})
	}
	if found.Unique, err = c.uniqueKeys(ctx, where); err != nil {
		return nil, err
	}
	rows, err = c.Query(ctx, "SELECT 1 FROM information_schema.triggers WHERE event_object_schema = "+namespace+" AND event_object_table = "+local)
	if err != nil {
		return nil, err
	}
	found.Triggers = len(rows) > 0
	return found, c.addNeighbours(ctx, table, found)
}

func (c *conn) uniqueKeys(ctx context.Context, where string) (keys [][]string, err error) {
	rows, err := c.Query(ctx, "SELECT index_name, column_name, sub_part FROM information_schema.statistics"+where+" AND non_unique = 0 ORDER BY index_name")
	whole := true
	for i, row := range rows {
		if i == 0 || rows[i-1][0] != row[0] {
			keys, whole = append(keys, nil), true
		}
		// A primary key on a prefix is as exact as one under a loose collation.
		if whole = whole && row[1] != "" && (row[2] == "" || row[0] == "PRIMARY"); whole {
			keys[len(keys)-1] = append(keys[len(keys)-1], row[1])
		} else {
			keys[len(keys)-1] = nil
		}
	}
	return keys, err
}

func (c *conn) addNeighbours(ctx context.Context, table schema.Name, found *sqltarget.Found) error {
	if c.foreignKeys == nil {
		rows, err := c.Query(ctx, "SELECT constraint_schema, table_name, unique_constraint_schema, referenced_table_name FROM information_schema.referential_constraints")
		if err != nil {
			return err
		}
		c.foreignKeys = make([][2]schema.Name, len(rows))
		for i, row := range rows {
			c.foreignKeys[i] = [2]schema.Name{{Namespace: row[0], Local: row[1]}, {Namespace: row[2], Local: row[3]}}
		}
	}
	fold := c.traits.Types.FoldName
	is := func(name schema.Name) bool {
		return fold(name.Local) == fold(table.Local) && fold(name.Namespace) == fold(table.Namespace)
	}
	for _, key := range c.foreignKeys {
		if is(key[0]) {
			found.Parents = append(found.Parents, key[1])
		}
		if is(key[1]) {
			found.Children = append(found.Children, key[0])
		}
	}
	return nil
}

var autoIncrement = regexp.MustCompile(` AUTO_INCREMENT=\d+`)

func (c *conn) Fingerprint(ctx context.Context, table schema.Name) (string, error) {
	rows, err := c.Query(ctx, "SHOW CREATE TABLE "+mydb.QuoteName(table))
	if slices.Contains([]uint16{1049, 1146}, mydb.ErrorNumber(err)) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	// It is stored as JSON, which would alter bytes that aren't UTF-8.
	return strings.ToValidUTF8(autoIncrement.ReplaceAllString(rows[0][1], ""), "?"), nil
}

// EnsureNamespace looks first, since IF NOT EXISTS needs the right to create.
func (c *conn) EnsureNamespace(ctx context.Context, namespace string) error {
	rows, err := c.Query(ctx, "SELECT 1 FROM information_schema.schemata WHERE schema_name = "+quoteString(namespace))
	if err == nil && len(rows) == 0 {
		_, err = c.session.ExecContext(ctx, "CREATE DATABASE IF NOT EXISTS "+mydb.Quote(namespace))
	}
	return err
}
