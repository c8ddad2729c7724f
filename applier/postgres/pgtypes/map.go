package pgtypes

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/translate"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

// unindexable stands for the size of a type that no index can have.
const unindexable = -1

// column is a mapping while it is being made.
type column struct {
	typemap.Column
	storage
	// indexBytes is the column's share of an index entry, or unindexable.
	indexBytes int
}

func newColumn(name string, source *typemap.Source) column {
	return column{Column: typemap.Column{Name: name, Source: source}, storage: storage{source: source}}
}

// done returns the finished mapping.
func (c column) done() typemap.Column {
	c.Finish()
	c.Native = c.native
	c.Storage = &c.storage
	return c.Column
}

// Map keeps PostgreSQL's own types, and maps those of other engines by their kinds.
func (t Target) Map(table *schema.Table) (*typemap.Table, error) {
	if err := typemap.CheckColumnCount(table, maxColumns); err != nil {
		return nil, err
	}
	columns := make([]typemap.Column, len(table.Columns))
	sizes := make([]int, len(table.Columns))
	for position, name := range identifiers.ColumnNames(table) {
		c, err := t.mapColumn(table, position, name)
		if err != nil {
			return nil, err
		}
		columns[position] = c.done()
		sizes[position] = c.indexBytes
	}
	return typemap.PlainTable(columns, table.Key, t.Quote, func(positions []int) bool { return fitsIndex(sizes, positions) }), nil
}

func fitsIndex(sizes, positions []int) bool {
	total := 0
	for _, position := range positions {
		if sizes[position] == unindexable {
			return false
		}
		total += min(sizes[position], 1<<16)
	}
	return total <= maxIndexBytes
}

func (t Target) mapColumn(table *schema.Table, position int, name string) (column, error) {
	c := newColumn(name, typemap.SourceOf(table, position))
	if table.Engine == schema.Postgres {
		t.mapNative(&c, table)
	} else if err := c.mapForeign(); err != nil {
		return column{}, fmt.Errorf("column %s: %w", table.Columns[position].Name, err)
	}
	t.allowForBytes(&c)
	c.Finish()
	return c, nil
}

// unordered are the built-in types that have no B-tree order.
var unordered = []string{
	"json", "jsonpath", "xml", "point", "line", "lseg", "box", "path", "polygon", "circle",
	"xid", "cid", "aclitem", "refcursor", "pg_snapshot", "txid_snapshot",
}

// mapNative keeps a column of PostgreSQL's own, whose values go as they are.
func (t Target) mapNative(c *column, table *schema.Table) {
	c.native = true
	c.cast = t.spellType(table, &c.source.Type)
	c.Type = c.cast + t.collateClause(&c.source.Type)
	c.plainEqual = hasPlainEqual(c.source.Kind) && c.source.Defined == nil
	if slices.Contains(unordered, strings.TrimPrefix(c.source.Base, "_")) {
		c.indexBytes = unindexable
	}
}

// hasPlainEqual reports whether "=" holds only for the very same values of a kind.
func hasPlainEqual(kind schema.Kind) bool {
	switch kind {
	case schema.Bool, schema.Int, schema.Bytes, schema.UUID, schema.Date, schema.Time, schema.Timestamp, schema.TimestampTZ:
		return true
	}
	return false
}

// spellType spells a source's type with the target's name for what it refers to.
func (t Target) spellType(table *schema.Table, of *schema.Type) string {
	if of.Defined == nil {
		return of.Native
	}
	// Neither a modifier nor [] holds a quote, so they are what follows the last one.
	suffix := of.Native[strings.LastIndexByte(of.Native, '"')+1:]
	return t.qualified(t.typeName(table, *of.Defined)) + suffix
}

func (t Target) collateClause(of *schema.Type) string {
	if of.Collation == "" || !t.hasCollation(of.Collation) {
		return ""
	}
	return " COLLATE " + t.Quote(of.Collation)
}

// typeName maps a type's namespace as a table's would be.
func (t Target) typeName(table *schema.Table, name schema.Name) schema.Name {
	if i := slices.IndexFunc(table.Types, func(u schema.UserType) bool { return u.Name == name }); i >= 0 {
		if namespace, ok := t.Extensions[table.Types[i].Extension]; ok {
			return schema.Name{Namespace: namespace, Local: name.Local}
		}
	}
	namespace := t.Names.Of(&schema.Table{Engine: schema.Postgres, Name: name}).Namespace
	return schema.Name{Namespace: t.Name(cmp.Or(namespace, t.Namespace, "public")), Local: t.Name(name.Local)}
}

// mapForeign maps a column of another engine, from its decoded values.
func (c *column) mapForeign() error {
	if err := c.Decode(); err != nil {
		return err
	}
	source := &c.source.Type
	c.indexBytes = 40
	c.plainEqual = hasPlainEqual(source.Kind) && source.Kind != schema.Time
	switch source.Kind {
	case schema.Int:
		c.Type = typemap.IntegerFor(source, "smallint", "integer", "bigint", "numeric(20,0)")
	case schema.Year:
		c.Type = "smallint"
	case schema.Decimal:
		c.Type = fmt.Sprintf("numeric(%d,%d)", source.Precision, source.Scale)
	case schema.Float32:
		c.Type = "real"
	case schema.Float64:
		c.Type = "double precision"
	case schema.Bits:
		c.Type = fmt.Sprintf("bit(%d)", source.Length)
	case schema.Date:
		c.Type = "date"
		c.calendarDates()
	case schema.Timestamp:
		c.Type = fmt.Sprintf("timestamp(%d) without time zone", source.Scale)
		c.calendarDates()
	case schema.TimestampTZ:
		c.Type = fmt.Sprintf("timestamp(%d) with time zone", source.Scale)
		c.calendarDates()
	case schema.Time:
		c.Type = fmt.Sprintf("interval(%d)", source.Scale)
	case schema.UUID:
		c.Type = "uuid"
	case schema.Bytes, schema.Geometry:
		c.Type = "bytea"
		c.Convert = typemap.Chain(c.Convert, bytesAsBytea)
		c.indexBytes = typemap.DeclaredBytes(source, 1)
	case schema.Vector:
		c.Type = "real[]"
		c.Convert = translate.VectorAsArray
		c.indexBytes = unindexable
	default:
		c.mapForeignText()
	}
	c.cast = c.Type
	return nil
}

func (c *column) mapForeignText() {
	source := &c.source.Type
	c.Type = "text"
	switch source.Kind {
	case schema.Text:
		c.indexBytes = typemap.DeclaredBytes(source, utf8.UTFMax)
		// A key's substitutes are longer than what they stand for.
		if length := c.source.Codec().MaxTextLength(source); length > 0 && !c.source.InKey {
			c.Type = fmt.Sprintf("character varying(%d)", length)
		}
	case schema.Enum, schema.Set:
		c.indexBytes = utf8.UTFMax * typemap.LongestText(source)
		if strings.ContainsRune(strings.Join(source.Labels, ""), 0) {
			c.Substitute = nulSubstitute
		}
	case schema.JSON:
		c.Type = "json"
		c.indexBytes = unindexable
	default:
		c.indexBytes = 64
		if strings.HasPrefix(source.Base, "inet") {
			c.Type = "inet"
		}
		return
	}
	c.Convert = c.withoutNUL(c.Convert)
}

const nulSubstitute = "U+FFFD stands for NUL"

// withoutNUL replaces the NULs in what a converter gives, since PostgreSQL's text has none.
func (c *column) withoutNUL(convert typemap.Converter) typemap.Converter {
	if convert == nil {
		convert = typemap.Copy
	}
	replacement := []byte("\uFFFD")
	if c.source.InKey {
		replacement = []byte("\uFFFF00")
	}
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		start := len(dst)
		dst, outcome, err := convert(dst, raw)
		if err != nil || bytes.IndexByte(dst[start:], 0) < 0 {
			return dst, outcome, err
		}
		return append(dst[:start], bytes.ReplaceAll(dst[start:], []byte{0}, replacement)...), outcome | typemap.Substituted, nil
	}
}

func bytesAsBytea(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	return hex.AppendEncode(append(dst, `\x`...), raw), 0, nil
}

// spareYear starts the days that stand for impossible dates in a key. The sources that have such dates end in 9999.
const spareYear = 100000

// calendarDates converts another engine's dates to PostgreSQL's, which has no year 0 and no impossible days.
// The all-zero date is -infinity, which no other value becomes but as a substitute.
func (c *column) calendarDates() {
	key := c.source.InKey
	if c.source.Kind != schema.TimestampTZ { // an instant is never impossible
		c.Substitute = "-infinity stands for a partly zero or impossible date"
		if key {
			c.Substitute = "a day after the year 99999 stands for a partly zero or impossible date"
		}
	}
	c.Convert = func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		at, err := value.ParseTimestamp(raw)
		switch {
		case err != nil:
			return dst, 0, err
		case at.Real() && at.Year == 0:
			dst = append(dst, "0001"...)
			dst = append(dst, raw[len("0000"):]...)
			return append(dst, " BC"...), 0, nil
		case at.Real():
			return append(dst, raw...), 0, nil
		case at == value.Timestamp{}:
			return append(dst, "-infinity"...), 0, nil
		case !key:
			return append(dst, "-infinity"...), typemap.Substituted, nil
		}
		year, month, day := time.Date(spareYear, 1, 1+(at.Year*13+at.Month)*32+at.Day, 0, 0, 0, 0, time.UTC).Date()
		dst = value.Timestamp{Year: year, Month: int(month), Day: day}.AppendDate(dst)
		return append(dst, raw[min(len(time.DateOnly), len(raw)):]...), typemap.Substituted, nil
	}
}

// Retype gives what goes after USING.
func (t Target) Retype(from, to *typemap.Column) (how typemap.Retype, using string) {
	how = typemap.HowToRetype(from, to, typemap.Casts{ToNumber: true, SameForm: true, WidensFloats: true})
	if how != typemap.Alter {
		return how, ""
	}
	if from.Native && to.Native && isMadeByUser(from) && isMadeByUser(to) {
		// There is no cast between two such types, as when the source's was renamed.
		return how, to.Cast("CAST(" + t.Quote(to.Name) + " AS text)")
	}
	return how, to.Cast(t.Quote(to.Name))
}

func isMadeByUser(c *typemap.Column) bool {
	return slices.ContainsFunc(c.Source.UserTypes, func(u schema.UserType) bool { return u.Form != schema.DomainForm })
}
