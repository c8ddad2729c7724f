package typemap

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rowrelay/schema"
)

var modifierPattern = regexp.MustCompile(`\((\d+)(?:,\s*(-?\d+))?\)`)

// splitType separates a type's name from the numbers in its parentheses. first is -1 without any.
func splitType(spelling string) (name string, first, second int) {
	at := modifierPattern.FindStringSubmatchIndex(spelling)
	if at == nil || strings.Contains(spelling[at[1]:], `"`) {
		return spelling, -1, 0
	}
	first, _ = strconv.Atoi(spelling[at[2]:at[3]])
	if at[4] >= 0 {
		second, _ = strconv.Atoi(spelling[at[4]:at[5]])
	}
	return spelling[:at[0]] + spelling[at[1]:], first, second
}

var postgresKinds = map[string]schema.Kind{
	"boolean": schema.Bool, "smallint": schema.Int, "integer": schema.Int, "bigint": schema.Int,
	"numeric": schema.Decimal, "money": schema.Money, "real": schema.Float32, "double precision": schema.Float64,
	"text": schema.Text, "character varying": schema.Text, "character": schema.Text, "bpchar": schema.Text, "name": schema.Text,
	"bytea": schema.Bytes, "bit": schema.Bits, "bit varying": schema.Bits, "json": schema.JSON, "jsonb": schema.JSON,
	"uuid": schema.UUID, "date": schema.Date, "interval": schema.Interval,
	"time without time zone": schema.Time, "time with time zone": schema.TimeTZ,
	"timestamp without time zone": schema.Timestamp, "timestamp with time zone": schema.TimestampTZ,
}

// postgresType is that below any domains.
func (e Existing) postgresType() schema.Type { return parsePostgresType(cmp.Or(e.Base, e.Type)) }

var intervalWithFields = regexp.MustCompile(`^interval [a-z ]+$`)

// parsePostgresType reads format_type's text. Base is that text without its modifier.
func parsePostgresType(spelling string) schema.Type {
	if element, ok := strings.CutSuffix(spelling, "[]"); ok {
		return schema.Type{Kind: schema.Array, Native: spelling, Element: new(parsePostgresType(element))}
	}
	name, first, second := splitType(spelling)
	parsed := schema.Type{Kind: postgresKinds[name], Native: spelling, Base: name}
	if intervalWithFields.MatchString(name) {
		parsed.Kind = schema.Interval
	}
	switch parsed.Kind {
	case "":
		parsed.Kind = schema.Other
	case schema.Decimal:
		parsed.Precision, parsed.Scale = max(first, 0), second
	case schema.Text, schema.Bits:
		if parsed.Length = max(first, 0); name == "name" {
			parsed.Length = postgresNameBytes
		}
	case schema.Time, schema.TimeTZ, schema.Timestamp, schema.TimestampTZ, schema.Interval:
		if parsed.Scale = first; first < 0 {
			parsed.Scale = 6
		}
	}
	return parsed
}

// uncutType is the type to cast to. An explicit cast to a length cuts or pads, where an assignment refuses.
func uncutType(of *schema.Type) string {
	switch {
	case of.Kind == schema.Array:
		return uncutType(of.Element) + "[]"
	case of.Kind == schema.Bits:
		return "bit varying"
	case of.Base == "character":
		return "bpchar"
	case of.Kind == schema.Text:
		return of.Base
	}
	return of.Native
}

var mysqlKinds = map[string]schema.Kind{
	"decimal": schema.Decimal, "float": schema.Float32, "double": schema.Float64, "bit": schema.Bits,
	"json": schema.JSON, "enum": schema.Enum, "set": schema.Set, "year": schema.Year, "date": schema.Date,
	"time": schema.Time, "datetime": schema.Timestamp, "timestamp": schema.TimestampTZ,
	"vector": schema.Vector, "uuid": schema.UUID, "inet4": schema.Other, "inet6": schema.Other,
}

// parseMySQLType reads a COLUMN_TYPE. A float's Precision is 0 unless it declares a scale.
func parseMySQLType(existing Existing) schema.Type {
	parsed := schema.Type{Native: existing.Type, Base: existing.Type, Charset: existing.Charset, Collation: existing.Collation}
	if end := strings.IndexAny(parsed.Base, "( "); end >= 0 {
		parsed.Base = parsed.Base[:end]
	}
	_, first, second := splitType(existing.Type)
	first = max(first, 0)
	switch parsed.Kind = mysqlKinds[parsed.Base]; {
	case parsed.Kind == schema.Enum || parsed.Kind == schema.Set:
		parsed.Labels = parseLabels(existing.Type)
	case parsed.Kind == schema.Decimal || parsed.Kind == schema.Float32 || parsed.Kind == schema.Float64:
		parsed.Precision, parsed.Scale = first, second
	case parsed.Kind == schema.Time || parsed.Kind == schema.Timestamp || parsed.Kind == schema.TimestampTZ:
		parsed.Scale = first
	case parsed.Kind != "":
		parsed.Length = first
	case strings.HasSuffix(parsed.Base, "char") || strings.HasSuffix(parsed.Base, "text"):
		parsed.Kind, parsed.Length = schema.Text, first
	case strings.HasSuffix(parsed.Base, "binary") || strings.HasSuffix(parsed.Base, "blob"):
		parsed.Kind, parsed.Length = schema.Bytes, first
	case strings.HasSuffix(parsed.Base, "int") && !strings.HasSuffix(parsed.Base, "point"):
		parsed.Kind = schema.Int
	default:
		parsed.Kind = schema.Geometry
	}
	return parsed
}

var (
	labelPattern = regexp.MustCompile(`(?s)'((?:[^'\\]|''|\\.)*)'`)
	labelEscapes = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00", `\Z`, "\x1A")
)

func parseLabels(columnType string) (labels []string) {
	for _, match := range labelPattern.FindAllStringSubmatch(columnType, -1) {
		labels = append(labels, labelEscapes.Replace(match[1]))
	}
	return labels
}

// HoldAlike reports whether two columns hold the same values. MySQL may spell one type in several ways.
func (t Target) HoldAlike(a, b Existing) bool {
	if !t.Engine.isMySQL() {
		return a.Type == b.Type
	}
	x, y := parseMySQLType(a), parseMySQLType(b)
	sameSign := strings.Contains(a.Type, " unsigned") == strings.Contains(b.Type, " unsigned")
	return x.Base == y.Base && sameSize(&x, &y) && sameSign && x.Charset == y.Charset && slices.Equal(x.Labels, y.Labels)
}

type affinity uint8

const (
	noAffinity affinity = iota
	textAffinity
	realAffinity
	numericAffinity // INTEGER's stores alike
)

// affinityOf follows SQLite's rules for a declared type, in their order.
func affinityOf(declared string) affinity {
	declared = strings.ToUpper(declared)
	has := func(word string) bool { return strings.Contains(declared, word) }
	switch {
	case has("INT"):
		return numericAffinity
	case has("CHAR") || has("CLOB") || has("TEXT"):
		return textAffinity
	case has("BLOB") || declared == "":
		return noAffinity
	case has("REAL") || has("FLOA") || has("DOUB"): //nolint:misspell // SQLite's own rule
		return realAffinity
	}
	return numericAffinity
}
