package sqltarget_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier/internal/feedtest"
	"rowrelay/schema"
)

var postgresTypes = map[string]schema.Type{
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

var mysqlTypes = map[string]schema.Type{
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

// table defines a table of PostgreSQL's from columns such as "id int key".
func table(id schema.TableID, name string, columns ...string) *schema.Table {
	return withColumns(&schema.Table{
		ID: id, Version: 1, Engine: schema.Postgres, Database: "shop", Name: schema.Name{Namespace: "public", Local: name},
	}, columns)
}

func mysqlTable(id schema.TableID, name string, columns ...string) *schema.Table {
	return withColumns(&schema.Table{
		ID: id, Version: 1, Engine: schema.MySQL, Database: "shop", Name: schema.Name{Namespace: "shop", Local: name},
	}, columns)
}

// altered is a table's next version. A column keeps its id if it keeps its name,
// or is given "was=OLD". A new one may have "fill=VALUE".
func altered(old *schema.Table, columns ...string) *schema.Table {
	next := old.Clone()
	next.Version++
	return withColumns(next, columns)
}

func withColumns(t *schema.Table, specs []string) *schema.Table {
	old := t.Columns
	types := postgresTypes
	if t.Engine == schema.MySQL {
		types = mysqlTypes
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
			switch option, value, _ := strings.Cut(word, "="); option {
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

func renamed(old *schema.Table, name string) *schema.Table {
	next := old.Clone()
	next.Version = old.Version + 1
	next.Name.Local = name
	return next
}

func dropped(old *schema.Table) schema.Record {
	next := old.Clone()
	next.Version = old.Version + 1
	next.Dropped = true
	return define(next)
}

// row makes a row of values joined by "|", where "-" is NULL and "?" is absent.
func row(text string) schema.Row {
	if text == "" {
		return nil
	}
	values := strings.Split(text, "|")
	for i, value := range values {
		values[i] = cmp.Or(map[string]string{"-": null, "?": absent}[value], value)
	}
	return feedtest.Row(values...)
}

func record(op schema.Op, t *schema.Table, before, after string) schema.Record {
	return schema.Record{Op: op, Table: t, Before: row(before), After: row(after)}
}

func define(t *schema.Table) schema.Record    { return record(schema.Define, t, "", "") }
func beginCopy(t *schema.Table) schema.Record { return record(schema.CopyBegin, t, "", "") }
func endCopy(t *schema.Table) schema.Record   { return record(schema.CopyEnd, t, "", "") }
func truncate(t *schema.Table) schema.Record  { return record(schema.Truncate, t, "", "") }

func read(t *schema.Table, after string) schema.Record { return record(schema.Read, t, "", after) }

func insert(t *schema.Table, after string) schema.Record { return record(schema.Insert, t, "", after) }

func remove(t *schema.Table, before string) schema.Record {
	return record(schema.Delete, t, before, "")
}

func update(t *schema.Table, before, after string) schema.Record {
	return record(schema.Update, t, before, after)
}

func (r *rig) copy(t *schema.Table, texts ...string) {
	rows := make([]schema.Row, len(texts))
	for i, text := range texts {
		rows[i] = row(text)
	}
	r.Copy(t, rows...)
}

// many makes a record for each number in [from, to), with the number in a format.
func many(from, to int, t *schema.Table, each func(*schema.Table, string) schema.Record, format string) (records []schema.Record) {
	for n := from; n < to; n++ {
		records = append(records, each(t, fmt.Sprintf(format, n)))
	}
	return records
}
