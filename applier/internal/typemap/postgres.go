package typemap

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

// unordered are the built-in types that have no B-tree order.
var unordered = []string{
	"json", "jsonpath", "xml", "point", "line", "lseg", "box", "path", "polygon", "circle",
	"xid", "cid", "aclitem", "refcursor", "pg_snapshot", "txid_snapshot",
}

func (t Target) withinPostgres(c *Column, table *schema.Table) {
	c.native = true
	c.cast = t.postgresType(table, &c.source)
	c.Type = c.cast + t.postgresCollation(&c.source)
	c.plainEqual = hasPlainEqual(c.source.Kind) && c.source.Defined == nil
	if slices.Contains(unordered, strings.TrimPrefix(c.source.Base, "_")) {
		c.indexBytes = unindexable
	}
}

func hasPlainEqual(kind schema.Kind) bool {
	switch kind {
	case schema.Bool, schema.Int, schema.Bytes, schema.UUID, schema.Date, schema.Time, schema.Timestamp, schema.TimestampTZ:
		return true
	}
	return false
}

// postgresType spells a source's type with the target's name for what it refers to.
func (t Target) postgresType(table *schema.Table, of *schema.Type) string {
	if of.Defined == nil {
		return of.Native
	}
	// Neither a modifier nor [] holds a quote, so they are what follows the last one.
	suffix := of.Native[strings.LastIndexByte(of.Native, '"')+1:]
	return t.qualified(t.typeName(table, *of.Defined)) + suffix
}

func (t Target) postgresCollation(of *schema.Type) string {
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

func (t Target) qualified(name schema.Name) string {
	return t.Quote(name.Namespace) + "." + t.Quote(name.Local)
}

func (c *Column) mysqlIntoPostgres() error {
	source := &c.source
	c.indexBytes, c.plainEqual = 40, hasPlainEqual(source.Kind) && source.Kind != schema.Time
	switch source.Kind {
	case schema.Int:
		c.Type = integerFor(source, "smallint", "integer", "bigint", "numeric(20,0)")
	case schema.Year:
		c.Type = "smallint"
	case schema.Decimal:
		c.Type = fmt.Sprintf("numeric(%d,%d)", source.Precision, source.Scale)
	case schema.Float32:
		c.Type = "real"
	case schema.Float64:
		c.Type = "double precision"
	case schema.Bits:
		c.Type, c.Convert = fmt.Sprintf("bit(%d)", source.Length), bitsAsText(source.Length)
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
		c.Type, c.Convert, c.indexBytes = "bytea", bytesAsBytea, declaredBytes(source, 1)
	case schema.Vector:
		c.Type, c.Convert, c.indexBytes = "real[]", vectorAsArray, unindexable
	default:
		if err := c.mysqlTextIntoPostgres(); err != nil {
			return err
		}
	}
	c.cast = c.Type
	return nil
}

func (c *Column) mysqlTextIntoPostgres() (err error) {
	c.Type, c.indexBytes = "text", declaredBytes(&c.source, 4)
	switch c.source.Kind {
	case schema.Text:
		// A key's substitutes are longer than what they stand for.
		if c.indexBytes != unbounded && c.source.Length > 0 && !c.key {
			c.Type = fmt.Sprintf("character varying(%d)", c.source.Length)
		}
		err = c.decodeText(c.source.Charset)
	case schema.Enum, schema.Set:
		c.indexBytes = 4 * longestText(&c.source)
		if c.labelText(); strings.ContainsRune(strings.Join(c.source.Labels, ""), 0) {
			c.Substitute = "U+FFFD stands for NUL"
		}
	case schema.JSON:
		c.Type, c.indexBytes = "json", unindexable
		err = c.decodeText("utf8mb4")
	default:
		if c.indexBytes = 64; strings.HasPrefix(c.source.Base, "inet") {
			c.Type = "inet"
		}
		return nil
	}
	c.Convert = c.withoutNUL(c.Convert)
	return err
}

// integerFor picks among signed types of 2, 4 and 8 bytes, and one that is wider.
func integerFor(source *schema.Type, two, four, eight, wider string) string {
	size := cmp.Or(source.Length, 8)
	if source.Unsigned {
		size++
	}
	switch {
	case size <= 2:
		return two
	case size <= 4:
		return four
	case size <= 8:
		return eight
	}
	return wider
}

// declaredBytes bounds a MySQL string's size, given that of a character.
func declaredBytes(of *schema.Type, unit int) int {
	switch of.Base {
	case "char", "varchar", "binary", "varbinary":
		return of.Length * unit
	}
	return unbounded
}

// longestText bounds the characters of an ENUM's or a SET's text.
func longestText(of *schema.Type) int {
	longest := 0
	for _, label := range of.Labels {
		if of.Kind == schema.Set {
			longest += len(label) + 1
		} else {
			longest = max(longest, len(label))
		}
	}
	return longest
}

func bytesAsBytea(dst, raw []byte) ([]byte, Outcome, error) {
	return value.AppendByteaText(dst, raw), 0, nil
}

func vectorAsArray(dst, raw []byte) ([]byte, Outcome, error) {
	if len(raw)%4 != 0 {
		return dst, 0, value.ErrMalformed
	}
	dst = append(dst, '{')
	for i := 0; i < len(raw); i += 4 {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = strconv.AppendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(raw[i:]))), 'g', -1, 32)
	}
	return append(dst, '}'), 0, nil
}

// spareYear starts the days that stand for impossible dates in a key. MySQL's own end in 9999.
const spareYear = 100000

// calendarDates converts MySQL's dates to PostgreSQL's, which has no year 0 and no impossible days.
// The all-zero date is -infinity, which no other value of MySQL's becomes but as a substitute.
func (c *Column) calendarDates() {
	switch {
	case c.source.Kind == schema.TimestampTZ: // which holds no impossible date
	case c.key:
		c.Substitute = "a day after the year 99999 stands for a partly zero or impossible date"
	default:
		c.Substitute = "-infinity stands for a partly zero or impossible date"
	}
	key := c.key
	c.Convert = func(dst, raw []byte) ([]byte, Outcome, error) {
		at, err := value.ParseTimestamp(raw)
		switch {
		case err != nil:
			return dst, 0, err
		case at.Real() && at.Year == 0:
			return append(append(append(dst, "0001"...), raw[len("0000"):]...), " BC"...), 0, nil
		case at.Real():
			return append(dst, raw...), 0, nil
		case at == value.Timestamp{}:
			return append(dst, "-infinity"...), 0, nil
		case !key:
			return append(dst, "-infinity"...), Substituted, nil
		}
		year, month, day := time.Date(spareYear, 1, 1+(at.Year*13+at.Month)*32+at.Day, 0, 0, 0, 0, time.UTC).Date()
		dst = value.Timestamp{Year: year, Month: int(month), Day: day}.AppendDate(dst)
		return append(dst, raw[min(len(time.DateOnly), len(raw)):]...), Substituted, nil
	}
}
