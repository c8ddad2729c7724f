// Package litetypes is SQLite's type mapping.
package litetypes

import (
	"bytes"
	"fmt"
	"strings"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

const maxColumns = 2000

// Target implements [typemap.Target], which documents its methods. The zero value is ready to use.
type Target struct {
	typemap.NoUserTypes
	typemap.NoWidthLimit

	strict bool
	// strictTable says that the table whose columns are being adopted is STRICT.
	strictTable bool
}

var identifiers = typemap.Identifiers{
	QuoteMark: `"`,
	FitTable: func(name string, _ int) string {
		if strings.HasPrefix(typemap.FoldASCII(name), "sqlite_") {
			return "_" + name
		}
		return name
	},
	FitColumn:  func(name string, _ int) string { return name },
	FoldColumn: typemap.FoldASCII,
}

// Quote uses double quotes.
func (Target) Quote(name string) string { return identifiers.Quote(name) }

// Name changes only a name that starts with sqlite_.
func (Target) Name(name string) string { return identifiers.Name(name) }

// DistinctName adds a hash.
func (Target) DistinctName(name string) string { return identifiers.DistinctName(name) }

// NamespaceName is Name, since no namespace is SQLite's own.
func (t Target) NamespaceName(name, byDefault string) string {
	if name == byDefault {
		return name
	}
	return t.Name(name)
}

// FoldName folds only ASCII.
func (Target) FoldName(name string) string { return typemap.FoldASCII(name) }

// column is a mapping while it is being made.
type column struct {
	typemap.Column
	storage
}

// done returns the finished mapping.
func (c column) done() typemap.Column {
	c.Finish()
	c.translated = c.Translated
	c.Type = c.declared
	c.Storage = &c.storage
	return c.Column
}

// Map gives each column the type whose affinity alters none of its values.
func (t Target) Map(table *schema.Table) (*typemap.Table, error) {
	if err := typemap.CheckColumnCount(table, maxColumns); err != nil {
		return nil, err
	}
	columns := make([]typemap.Column, len(table.Columns))
	for position, name := range identifiers.ColumnNames(table) {
		c, err := mapColumn(table, position, name)
		if err != nil {
			return nil, err
		}
		columns[position] = c.done()
	}
	return typemap.PlainTable(columns, table.Key, t.Quote, func([]int) bool { return true }), nil
}

func mapColumn(table *schema.Table, position int, name string) (column, error) {
	source := typemap.SourceOf(table, position)
	c := column{typemap.Column{Name: name, Source: source}, storage{source: source}}
	c.declared, c.form = typeFor(&source.Type)
	if err := c.decode(); err != nil {
		return column{}, fmt.Errorf("column %s: %w", table.Columns[position].Name, err)
	}
	c.Finish()
	return c, nil
}

func typeFor(source *schema.Type) (declared string, stored form) {
	switch source.Kind {
	case schema.Bool, schema.Year:
		return "INTEGER", numberForm
	case schema.Int:
		// INTEGER's affinity would turn the text of a number past 2^63 into a REAL.
		return typemap.IntegerFor(source, "INTEGER", "INTEGER", "INTEGER", ""), numberForm
	case schema.Float32, schema.Float64:
		// REAL's affinity would drop the sign of -0.
		return "", floatForm
	case schema.Bytes, schema.Geometry, schema.Vector:
		return "BLOB", bytesForm
	}
	return "TEXT", textForm
}

func (c *column) decode() error {
	if c.source.Kind == schema.TimestampTZ {
		c.Convert = withZone
		return nil
	}
	return c.DecodePlain()
}

// withZone gives an instant the zone +00:00, which SQLite's date functions read. The source's has +00 or none.
func withZone(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	if bytes.HasSuffix(raw, []byte("infinity")) {
		return append(dst, raw...), 0, nil
	}
	moment, era, _ := bytes.Cut(raw, []byte("+00"))
	dst = append(dst, moment...)
	dst = append(dst, "+00:00"...)
	return append(dst, era...), 0, nil
}

// Retype never gives Alter: no statement changes a column's type.
func (Target) Retype(from, to *typemap.Column) (how typemap.Retype, using string) {
	before, after := storageOf(from).form, storageOf(to).form
	casts := typemap.Casts{FromText: before == textForm, ToNumber: after == numberForm, SameForm: before == after}
	if typemap.HowToRetype(from, to, casts) == typemap.Unchanged {
		return typemap.Unchanged, ""
	}
	return typemap.Recopy, ""
}
