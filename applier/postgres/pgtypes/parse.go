package pgtypes

import (
	"cmp"
	"regexp"
	"strings"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

var kinds = map[string]schema.Kind{
	"boolean": schema.Bool, "smallint": schema.Int, "integer": schema.Int, "bigint": schema.Int,
	"numeric": schema.Decimal, "money": schema.Money, "real": schema.Float32, "double precision": schema.Float64,
	"text": schema.Text, "character varying": schema.Text, "character": schema.Text, "bpchar": schema.Text, "name": schema.Text,
	"bytea": schema.Bytes, "bit": schema.Bits, "bit varying": schema.Bits, "json": schema.JSON, "jsonb": schema.JSON,
	"uuid": schema.UUID, "date": schema.Date, "interval": schema.Interval,
	"time without time zone": schema.Time, "time with time zone": schema.TimeTZ,
	"timestamp without time zone": schema.Timestamp, "timestamp with time zone": schema.TimestampTZ,
}

// typeOf returns a column's type below any domains.
func typeOf(existing typemap.Existing) schema.Type {
	return ParseType(cmp.Or(existing.Base, existing.Type))
}

var intervalWithFields = regexp.MustCompile(`^interval [a-z ]+$`)

// ParseType reads format_type's text. Base is that text without its modifier.
func ParseType(spelling string) schema.Type {
	if element, ok := strings.CutSuffix(spelling, "[]"); ok {
		return schema.Type{Kind: schema.Array, Native: spelling, Element: new(ParseType(element))}
	}
	name, first, second := typemap.SplitType(spelling)
	parsed := schema.Type{Kind: kinds[name], Native: spelling, Base: name}
	if intervalWithFields.MatchString(name) {
		parsed.Kind = schema.Interval
	}
	switch parsed.Kind {
	case "":
		parsed.Kind = schema.Other
	case schema.Decimal:
		parsed.Precision = max(first, 0)
		parsed.Scale = second
	case schema.Text, schema.Bits:
		parsed.Length = max(first, 0)
		if name == "name" {
			parsed.Length = nameBytes
		}
	case schema.Time, schema.TimeTZ, schema.Timestamp, schema.TimestampTZ, schema.Interval:
		parsed.Scale = first
		if first < 0 {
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

// localType is a PostgreSQL type without its schema, which may be another in the target.
type localType struct {
	name, modifier string
	isArray        bool
}

var spellingPattern = regexp.MustCompile(`(?s)^(?:(?:"(?:[^"]|"")*"|[^".(]+)\.)?("(?:[^"]|"")*"|[^"(]+)(.*)$`)

func localTypeOf(spelling string) localType {
	spelling, isArray := strings.CutSuffix(spelling, "[]")
	parts := spellingPattern.FindStringSubmatch(spelling)
	if parts == nil {
		return localType{name: spelling, isArray: isArray}
	}
	return localType{name: strings.Trim(parts[1], `"`), modifier: parts[2], isArray: isArray}
}
