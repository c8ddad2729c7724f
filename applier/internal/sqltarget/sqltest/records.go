package sqltest

import (
	"cmp"
	"slices"
	"strings"

	"rowrelay/applier/internal/feedtest"
	"rowrelay/schema"
)

// PostgresTypes are those that a column of [Table] may name.
var PostgresTypes = map[string]schema.Type{
	"int":     {Kind: schema.Int, Native: "integer", Base: "int4", Length: 4},
	"bigint":  {Kind: schema.Int, Native: "bigint", Base: "int8", Length: 8},
	"text":    {Kind: schema.Text, Native: "text", Base: "text"},
	"short":   {Kind: schema.Text, Native: "character varying(20)", Base: "varchar", Length: 20},
	"long":    {Kind: schema.Text, Native: "character varying(200)", Base: "varchar", Length: 200},
	"numeric": {Kind: schema.Decimal, Native: "numeric(10,3)", Base: "numeric", Precision: 10, Scale: 3},
	"real":    {Kind: schema.Float32, Native: "real", Base: "float4"},
	"double":  {Kind: schema.Float64, Native: "double precision", Base: "float8"},
	"moment":  {Kind: schema.Timestamp, Native: "timestamp without time zone", Base: "timestamp", Scale: 6},
	"json":    {Kind: schema.JSON, Native: "json", Base: "json"},
	"point":   {Kind: schema.Other, Native: "point", Base: "point"},
	"date":    {Kind: schema.Date, Native: "date", Base: "date"},
}

// MySQLTypes are those that a column of [MySQLTable] may name.
var MySQLTypes = map[string]schema.Type{
	"int":  {Kind: schema.Int, Native: "int", Base: "int", Length: 4},
	"text": {Kind: schema.Text, Native: "varchar(20)", Base: "varchar", Length: 20, Charset: "utf8mb4", Collation: "utf8mb4_general_ci"},
	"long": {Kind: schema.Text, Native: "longtext", Base: "longtext", Charset: "utf8mb4", Collation: "utf8mb4_bin"},
	"blob": {Kind: schema.Bytes, Native: "longblob", Base: "longblob"},
	"date": {Kind: schema.Date, Native: "date", Base: "date"},

	"float":    {Kind: schema.Float32, Native: "float", Base: "float"},
	"double":   {Kind: schema.Float64, Native: "double", Base: "double"},
	"unsigned": {Kind: schema.Int, Native: "bigint unsigned", Base: "bigint", Length: 8, Unsigned: true},

	"enum": {
		Kind: schema.Enum, Native: "enum('a','b')", Base: "enum", Labels: []string{
			"a", "b",
		}, Charset: "utf8mb4", Collation: "utf8mb4_general_ci",
	},
	"set": {Kind: schema.Set, Native: "set('a','b')", Base: "set", Labels: []string{"a", "b"}, Charset: "ascii", Collation: "ascii_bin"},

	"uuid":    {Kind: schema.UUID, Native: "uuid", Base: "uuid"},
	"decimal": {Kind: schema.Decimal, Native: "decimal(5,1)", Base: "decimal", Precision: 5, Scale: 1},
	"finer":   {Kind: schema.Decimal, Native: "decimal(7,2)", Base: "decimal", Precision: 7, Scale: 2},
}

// Table defines a table of PostgreSQL's from columns such as "id int key".
func Table(id schema.TableID, name string, columns ...string) *schema.Table {
	return withColumns(&schema.Table{
		ID: id, Version: 1, Engine: schema.Postgres, Database: "shop", Name: schema.Name{Namespace: "public", Local: name},
	}, columns)
}

// MySQLTable is [Table] for a table of MySQL's.
func MySQLTable(id schema.TableID, name string, columns ...string) *schema.Table {
	return withColumns(&schema.Table{
		ID: id, Version: 1, Engine: schema.MySQL, Database: "shop", Name: schema.Name{Namespace: "shop", Local: name},
	}, columns)
}

// Altered is a table's next version. A column keeps its id if it keeps its name,
// or is given "was=OLD". A new one may have "fill=VALUE".
func Altered(old *schema.Table, columns ...string) *schema.Table {
	next := old.Clone()
	next.Version++
	return withColumns(next, columns)
}

func withColumns(t *schema.Table, specs []string) *schema.Table {
	old := t.Columns
	types := PostgresTypes
	if t.Engine == schema.MySQL {
		types = MySQLTypes
	}
	t.Columns = nil
	t.Key = nil
	for position, spec := range specs {
		words := strings.Fields(spec)
		column := schema.Column{
			ID: schema.ColumnID(t.Version*100) + schema.ColumnID(position), Name: words[0], Type: types[words[1]], Nullable: true,
		}
		was := ""
		for _, word := range words[2:] {
			option, value, _ := strings.Cut(word, "=")
			switch option {
			case "key":
				t.Key = append(t.Key, position)
				column.Nullable = false
			case "was":
				was = value
			case "fill":
				column.Backfill = &schema.Value{Data: []byte(value)}
			}
		}
		if at := slices.IndexFunc(old, func(c schema.Column) bool { return c.Name == cmp.Or(was, column.Name) }); at >= 0 {
			column.ID = old[at].ID
		}
		t.Columns = append(t.Columns, column)
	}
	t.PrimaryKey = t.Key
	return t
}

// Renamed is a table's next version, under a name.
func Renamed(old *schema.Table, name string) *schema.Table {
	next := old.Clone()
	next.Version = old.Version + 1
	next.Name.Local = name
	return next
}

// Dropped is the record that drops a table.
func Dropped(old *schema.Table) schema.Record {
	next := old.Clone()
	next.Version = old.Version + 1
	next.Dropped = true
	return Define(next)
}

// Row makes a row of values joined by "|", where "-" is NULL and "?" is absent.
func Row(text string) schema.Row {
	if text == "" {
		return nil
	}
	values := strings.Split(text, "|")
	for i, value := range values {
		values[i] = cmp.Or(map[string]string{"-": feedtest.Null, "?": feedtest.Absent}[value], value)
	}
	return feedtest.Row(values...)
}

// Record makes one of any kind, with rows as [Row] takes them.
func Record(op schema.Op, t *schema.Table, before, after string) schema.Record {
	return schema.Record{Op: op, Table: t, Before: Row(before), After: Row(after)}
}

// Define makes a [schema.Define] record.
func Define(t *schema.Table) schema.Record { return Record(schema.Define, t, "", "") }

// BeginCopy makes a [schema.CopyBegin] record.
func BeginCopy(t *schema.Table) schema.Record { return Record(schema.CopyBegin, t, "", "") }

// EndCopy makes a [schema.CopyEnd] record.
func EndCopy(t *schema.Table) schema.Record { return Record(schema.CopyEnd, t, "", "") }

// Truncate makes a [schema.Truncate] record.
func Truncate(t *schema.Table) schema.Record { return Record(schema.Truncate, t, "", "") }

// Read makes a [schema.Read] record.
func Read(t *schema.Table, after string) schema.Record { return Record(schema.Read, t, "", after) }

// Insert makes a [schema.Insert] record.
func Insert(t *schema.Table, after string) schema.Record { return Record(schema.Insert, t, "", after) }

// Delete makes a [schema.Delete] record.
func Delete(t *schema.Table, before string) schema.Record {
	return Record(schema.Delete, t, before, "")
}

// Update makes a [schema.Update] record.
func Update(t *schema.Table, before, after string) schema.Record {
	return Record(schema.Update, t, before, after)
}
