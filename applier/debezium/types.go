package debezium

import (
	"errors"
	"math/big"
	"slices"
	"strconv"

	"rowrelay/schema"
)

// The packages of the logical types' names.
const (
	dataTypes = "io.debezium.data."
	timeTypes = "io.debezium.time."
)

// writer appends the JSON of a value that is in its source's form.
type writer func(dst, raw []byte) ([]byte, error)

// mapping is how one type appears in events. Its texts are JSON. The zero mapping leaves a column out.
type mapping struct {
	schema node
	write  writer
	zero   string
	// placeholder marks an unchanged value that the source left out. It is empty if the type has none.
	placeholder string
}

// noEqual is a writer's error for a value that the format can't hold at all.
// The value's substitute is written instead.
type noEqual string

func (n noEqual) Error() string { return string(n) }

const sentAsSubstitute = " was sent as null, or as zero in a NOT NULL column"

// The reasons for a substitute.
const (
	notANumber       noEqual = "NaN or an infinity" + sentAsSubstitute
	unrealDate       noEqual = "a zero or impossible date" + sentAsSubstitute
	partDate         noEqual = "a partly zero or impossible date was sent as null"
	lateTimestamp    noEqual = "a timestamp beyond 64 bits was sent as null"
	hiddenLabel              = "an ENUM's invalid value, or a SET's empty label, was sent as the text of another value"
	outOfRange       noEqual = "a time beyond 64 bits" + sentAsSubstitute
	longTime         noEqual = "a time outside one day" + sentAsSubstitute
	emptyGeometry    noEqual = "a spatial value of no bytes" + sentAsSubstitute
	unavailableValue         = "an unchanged value that the source left out" + sentAsSubstitute
	infiniteDate             = "an infinite date was sent as a day millions of years away"
	averageMonths            = "an interval's months were sent as 30.4375 days each"
	unknownCharacter         = "a character with no equal in Unicode was sent as U+FFFD"
	lostZeros                = "a varbit was sent without its leading zeros"
	wrapped                  = "a BIGINT UNSIGNED of 2^63 or more was sent as a negative number; bigint.unsigned.handling.mode=precise avoids that"
	lostBounds               = "an array that doesn't start at index 1 was sent without its bounds"
)

// errZeroDate is a writer's error for MySQL's all-zero date, which the native format maps to null.
var errZeroDate = errors.New("the zero date")

// converter makes codecs, which share its scratch space.
type converter struct {
	modes
	// inCopy says that the row was copied. Debezium spells some of MySQL's values otherwise then.
	inCopy bool
	// inexact is the reason why the value being written isn't exact, if any.
	inexact string
	// first and second hold the stages of one scalar's conversion.
	first, second         []byte
	number, product, term big.Int
}

// append writes one value. It returns the reason if that wasn't exact.
func (c *converter) append(dst []byte, with *mapping, raw []byte, substitute string) (out []byte, reason string, err error) {
	c.inexact = ""
	out, err = c.writeOr(dst, with.write, raw, substitute)
	return out, c.inexact, err
}

func (c *converter) writeOr(dst []byte, write writer, raw []byte, substitute string) ([]byte, error) {
	out, err := write(dst, raw)
	if err == nil {
		return out, nil
	}
	if errors.Is(err, errZeroDate) {
		return append(dst, null...), nil
	}
	if reason, ok := errors.AsType[noEqual](err); ok {
		c.inexact = string(reason)
		return append(dst, substitute...), nil
	}
	return dst, err
}

func (c *converter) codecForColumn(table *schema.Table, column schema.Column) mapping {
	if c.faithful && column.Boolean || c.tinyIntOneIsBoolean && column.Type.Native == "tinyint(1)" {
		return mapping{schema: node{Type: "boolean"}, zero: "false", write: func(dst, raw []byte) ([]byte, error) {
			return strconv.AppendBool(dst, string(raw) != "0"), nil
		}}
	}
	return c.codecFor(table, column.Type)
}

func (c *converter) codecFor(table *schema.Table, t schema.Type) mapping {
	if special, ok := c.codecByName(table, t); ok {
		return special
	}
	switch t.Kind {
	case schema.Bool:
		return booleanCodec('t')
	case schema.Int:
		return c.wholeNumberCodec(t)
	case schema.Year:
		return integerCodec(logical("int32", timeTypes+"Year"))
	case schema.Float32, schema.Float64:
		return floatCodec(t)
	case schema.Decimal:
		return c.decimalCodec(t)
	case schema.Money:
		return c.moneyCodec()
	case schema.Bytes:
		return c.bytesCodec(table.Engine)
	case schema.Bits:
		return c.bitsCodec(table.Engine, t)
	case schema.JSON:
		return c.jsonCodec(table.Engine)
	case schema.UUID:
		return c.uuidCodec()
	case schema.Enum, schema.Set:
		return c.labelCodec(table.Engine, t)
	case schema.Date:
		return c.dateCodec(table.Engine)
	case schema.Time:
		return c.timeCodec(table.Engine, t)
	case schema.TimeTZ:
		return c.zonedTimeCodec()
	case schema.Timestamp:
		return c.timestampCodec(table.Engine, t)
	case schema.TimestampTZ:
		return c.zonedTimestampCodec(table.Engine, t)
	case schema.Interval:
		return c.intervalCodec()
	case schema.Geometry:
		return mysqlGeometryCodec(t)
	case schema.Vector:
		return vectorCodec(32, writeMySQLVector)
	case schema.Array:
		return c.arrayCodec(table, *t.Element)
	case schema.Other:
		if c.faithful && table.Engine == schema.Postgres && !slices.Contains(knownAsText, t.Base) {
			return c.unknownCodec()
		}
	}
	return c.textCodec(t)
}

var knownAsText = []string{"inet", "cidr", "macaddr", "macaddr8", "int4range", "int8range", "numrange", "tsrange", "tstzrange", "daterange", "citext", "name", "char"}

func (c *converter) unknownCodec() mapping {
	if !c.unknownTypes {
		return mapping{}
	}
	return c.bytesCodec(schema.MySQL)
}

// codecByName finds the PostgreSQL types that have a form in events, but no Kind of their own.
func (c *converter) codecByName(table *schema.Table, t schema.Type) (mapping, bool) {
	namesake := func(u schema.UserType) bool {
		return u.Name.Local == t.Base && u.Form != schema.ExtensionForm && u.Form != schema.DomainForm
	}
	if table.Engine != schema.Postgres || slices.ContainsFunc(table.Types, namesake) {
		return mapping{}, false
	}
	switch t.Base {
	case "oid":
		return integerCodec(node{Type: "int64"}), true
	case "xml":
		return c.stringCodec(logical("string", dataTypes+"Xml"), c.writeText), true
	case "ltree":
		return c.stringCodec(logical("string", dataTypes+"Ltree"), c.writeText), true
	case "tsvector":
		return c.stringCodec(logical("string", dataTypes+"Tsvector"), c.writeText), true
	case "hstore":
		return c.hstoreCodec(), true
	case "point":
		return shapeCodec(t.Base), true
	case "box", "line", "lseg", "path", "polygon", "circle":
		return shapeCodec(t.Base), c.faithful
	case "geometry":
		return geometryCodec("Geometry", c.writePostGIS), true
	case "geography":
		return geometryCodec("Geography", c.writePostGIS), true
	case "vector":
		return vectorCodec(64, postgresVector(64)), true
	case "halfvec":
		return vectorCodec(32, postgresVector(32)), true
	}
	return mapping{}, false
}
