package mysql

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

// describedAtOnce bounds the length of a query.
const describedAtOnce = 500

func (c *conn) Describe(ctx context.Context, tables ...schema.Name) ([]*catalog.Table, error) {
	locals := map[string][]string{}
	for _, table := range tables {
		locals[table.Namespace] = append(locals[table.Namespace], table.Local)
	}
	found := map[schema.Name]*catalog.Table{}
	for namespace, names := range locals {
		for some := range slices.Chunk(names, describedAtOnce) {
			if err := c.describe(ctx, namespace, some, found); err != nil {
				return nil, err
			}
		}
	}
	all := make([]*catalog.Table, len(tables))
	for i, table := range tables {
		all[i] = found[table]
	}
	return all, nil
}

// describe adds those tables of one namespace that exist to into.
func (c *conn) describe(ctx context.Context, namespace string, locals []string, into map[schema.Name]*catalog.Table) error {
	quoted := sqltext.Each(locals, quoteString)
	fold := c.types.FoldName
	// ask sorts a view's rows by table, since the view may compare names more loosely than the server does.
	ask := func(view, schemaColumn, tableColumn, columns, rest string) (map[string][][]string, error) {
		rows, err := c.Query(ctx, "SELECT "+tableColumn+", "+columns+" FROM information_schema."+view+
			" WHERE "+schemaColumn+" = "+quoteString(namespace)+" AND "+tableColumn+" IN ("+sqltext.List(quoted)+")"+rest)
		byTable := map[string][][]string{}
		for _, row := range rows {
			byTable[fold(row[0])] = append(byTable[fold(row[0])], row[1:])
		}
		return byTable, err
	}
	engines, err := ask("tables", "table_schema", "table_name", "engine, table_comment", "")
	if len(engines) == 0 {
		return err
	}
	const columnFacts = "column_name, column_type, character_set_name, collation_name, generation_expression, extra, " +
		fillsNull + ", " + columnHash + ", table_name, " + isInvisible
	columns, err := ask("columns", "table_schema", "table_name", columnFacts, " ORDER BY ordinal_position")
	if err != nil {
		return err
	}
	const keyFacts = "index_name, column_name, sub_part"
	keyParts, err := ask("statistics", "table_schema", "table_name", keyFacts, " AND non_unique = 0 ORDER BY index_name")
	if err != nil {
		return err
	}
	const triggerFacts = mydb.TriggerColumns + ", " + triggerHash
	triggers, err := ask("triggers", "event_object_schema", "event_object_table", triggerFacts, " ORDER BY trigger_name")
	if err != nil {
		return err
	}
	for _, local := range locals {
		folded := fold(local)
		if engines[folded] == nil {
			continue
		}
		found := &catalog.Table{
			Unfit: unfitness(engines[folded][0][0]), Unique: uniqueKeys(keyParts[folded]),
			Marked: strings.Contains(engines[folded][0][1], catalog.Mark),
		}
		for _, row := range columns[folded] {
			found.Columns = append(found.Columns, catalog.Column{
				Existing: typemap.Existing{Name: row[0], Type: row[1], Charset: row[2], Collation: row[3]}, Computed: row[4] != "",
				Stamped: strings.Contains(strings.ToLower(row[5]), "on update"), FillsNull: row[6] == "1", Invisible: row[9] == "1",
			})
			hash, _ := strconv.ParseInt(row[7], 10, 64) // CRC32 gives a number
			found.ColumnSum = catalog.ColumnSum{Namespace: namespace, Table: row[8], Sum: found.ColumnSum.Sum + hash}
		}
		table := schema.Name{Namespace: namespace, Local: local}
		if err := c.addNeighbours(ctx, table, found); err != nil {
			return err
		}
		if err := c.addTriggers(ctx, table, triggers[folded], found); err != nil {
			return err
		}
		into[table] = found
	}
	return nil
}

func unfitness(engine string) string {
	switch {
	case engine == "":
		return "is a view"
	case !strings.EqualFold(engine, "InnoDB") && !strings.EqualFold(engine, "RocksDB"):
		return "has the engine " + engine + ", which has no transactions"
	}
	return ""
}

// uniqueKeys takes rows of index, column and prefix length, in the order of the indexes.
func uniqueKeys(rows [][]string) (keys [][]string) {
	whole := true
	for i, row := range rows {
		if i == 0 || rows[i-1][0] != row[0] {
			keys = append(keys, nil)
			whole = true
		}
		// A primary key on a prefix is as exact as one under a loose collation.
		whole = whole && row[1] != "" && (row[2] == "" || row[0] == "PRIMARY")
		if whole {
			keys[len(keys)-1] = append(keys[len(keys)-1], row[1])
		} else {
			keys[len(keys)-1] = nil
		}
	}
	return keys
}

func (c *conn) addNeighbours(ctx context.Context, table schema.Name, found *catalog.Table) error {
	if c.foreignKeys == nil {
		rows, err := c.Query(ctx, "SELECT constraint_schema, table_name, unique_constraint_schema, referenced_table_name "+
			"FROM information_schema.referential_constraints")
		if err != nil {
			return err
		}
		c.foreignKeys = make([][2]schema.Name, len(rows))
		for i, row := range rows {
			c.foreignKeys[i] = [2]schema.Name{{Namespace: row[0], Local: row[1]}, {Namespace: row[2], Local: row[3]}}
		}
	}
	is := func(name schema.Name) bool { return c.traits.Fold(name) == c.traits.Fold(table) }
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
	const noDatabase, noTable = 1049, 1146
	if number := mydb.ErrorNumber(err); number == noDatabase || number == noTable {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	// It is stored as JSON, which would alter bytes that aren't UTF-8.
	return strings.ToValidUTF8(autoIncrement.ReplaceAllString(rows[0][1], ""), "?"), nil
}

func (c *conn) Namespaces(ctx context.Context, local string) ([]string, error) {
	rows, err := c.Query(ctx, "SELECT table_schema FROM information_schema.tables WHERE table_name = "+quoteString(local))
	return slices.Concat(rows...), err
}

// EnsureNamespace looks first, since IF NOT EXISTS needs the right to create.
func (c *conn) EnsureNamespace(ctx context.Context, namespace string) error {
	rows, err := c.Query(ctx, "SELECT 1 FROM information_schema.schemata WHERE schema_name = "+quoteString(namespace))
	if err == nil && len(rows) == 0 {
		_, err = c.session.ExecContext(ctx, "CREATE DATABASE IF NOT EXISTS "+mydb.Quote(namespace))
	}
	return err
}
