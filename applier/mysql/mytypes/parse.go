package mytypes

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

var kinds = map[string]schema.Kind{
	"decimal": schema.Decimal, "float": schema.Float32, "double": schema.Float64, "bit": schema.Bits,
	"json": schema.JSON, "enum": schema.Enum, "set": schema.Set, "year": schema.Year, "date": schema.Date,
	"time": schema.Time, "datetime": schema.Timestamp, "timestamp": schema.TimestampTZ,
	"vector": schema.Vector, "uuid": schema.UUID, "inet4": schema.Other, "inet6": schema.Other,
}

// ParseType reads a COLUMN_TYPE. A float's Precision is 0 unless it declares a scale.
func ParseType(existing typemap.Existing) schema.Type {
	parsed := schema.Type{Native: existing.Type, Base: existing.Type, Charset: existing.Charset, Collation: existing.Collation}
	if end := strings.IndexAny(parsed.Base, "( "); end >= 0 {
		parsed.Base = parsed.Base[:end]
	}
	_, first, second := typemap.SplitType(existing.Type)
	first = max(first, 0)
	parsed.Kind = kinds[parsed.Base]
	switch {
	case parsed.Kind == schema.Enum || parsed.Kind == schema.Set:
		parsed.Labels = parseLabels(existing.Type)
	case parsed.Kind == schema.Decimal || parsed.Kind == schema.Float32 || parsed.Kind == schema.Float64:
		parsed.Precision = first
		parsed.Scale = second
	case parsed.Kind == schema.Time || parsed.Kind == schema.Timestamp || parsed.Kind == schema.TimestampTZ:
		parsed.Scale = first
	case parsed.Kind != "":
		parsed.Length = first
	case strings.HasSuffix(parsed.Base, "char") || strings.HasSuffix(parsed.Base, "text"):
		parsed.Kind = schema.Text
		parsed.Length = first
	case strings.HasSuffix(parsed.Base, "binary") || strings.HasSuffix(parsed.Base, "blob"):
		parsed.Kind = schema.Bytes
		parsed.Length = first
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

func isUnsigned(columnType string) bool { return strings.Contains(columnType, " unsigned") }

var largeTypeBytes = map[string]int{
	"tinytext": 1<<8 - 1, "text": 1<<16 - 1, "mediumtext": 1<<24 - 1,
	"tinyblob": 1<<8 - 1, "blob": 1<<16 - 1, "mediumblob": 1<<24 - 1,
}

// isHiddenInLabels holds for the characters that MySQL's catalog, which is in utf8mb3, shows as "?".
func isHiddenInLabels(r rune) bool { return utf8.RuneLen(r) == utf8.UTFMax }

// hidesLabels reports whether a type from MySQL's catalog may have such a character. A table from a dump really has the "?".
func hidesLabels(of *schema.Type) bool {
	return of.Charset == "utf8mb4" && of.Labels != nil && strings.Contains(of.Native, "?")
}
