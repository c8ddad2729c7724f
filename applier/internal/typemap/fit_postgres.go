package typemap

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

// Compounds are the domains, enums, composites, ranges and multiranges of a PostgreSQL table, by format_type's name.
type Compounds map[string]Compound

// Compound is a type that is made of others.
type Compound struct {
	// Form is pg_type's typtype.
	Form string
	// Parts are a domain's base, a composite's fields, a range's subtype or a multirange's range. An enum has its labels.
	Parts []string
}

// compoundsQuery returns the query whose rows readCompounds takes, for a table's quoted name.
func compoundsQuery(table string) string {
	const live = "attnum > 0 AND NOT attisdropped"
	// pg_range has rngmultitypid only from version 14 on.
	return `WITH RECURSIVE part(whole, n, type, mod) AS (
		SELECT 0::oid, attnum::int, atttypid, atttypmod FROM pg_attribute
		WHERE attrelid = to_regclass(` + string(appendStandardString(nil, []byte(table))) + `) AND ` + live + `
		UNION SELECT t.oid, below.* FROM part JOIN pg_type t ON t.oid = part.type, LATERAL (
			SELECT 0, t.typbasetype, t.typtypmod WHERE t.typtype = 'd'
			UNION ALL SELECT 0, t.typelem, -1 WHERE t.typtype = 'b' AND t.typcategory = 'A'
			UNION ALL SELECT attnum, atttypid, atttypmod FROM pg_attribute WHERE attrelid = t.typrelid AND ` + live + `
			UNION ALL SELECT 0, rngsubtype, -1 FROM pg_range WHERE rngtypid = t.oid
			UNION ALL SELECT 0, rngtypid, -1 FROM pg_range r WHERE to_jsonb(r) ->> 'rngmultitypid' = t.oid::text) AS below)
		SELECT name, form, part FROM (
			SELECT format_type(whole, NULL), typtype::text, format_type(type, mod), n::real
			FROM part JOIN pg_type ON oid = whole WHERE typtype <> 'b'
			UNION ALL SELECT format_type(enumtypid, NULL), 'e', enumlabel::text, enumsortorder
			FROM pg_enum WHERE enumtypid IN (SELECT type FROM part)) AS parts(name, form, part, n) ORDER BY name, n`
}

func readCompounds(rows [][]string) Compounds {
	all := Compounds{}
	for _, row := range rows {
		name := row[0]
		all[name] = Compound{Form: row[1], Parts: append(all[name].Parts, row[2])}
	}
	return all
}

// untyped stands for the source of a part of a value, which is judged by its text alone.
var untyped = &schema.Type{Kind: schema.Other}

// fit returns what fits a value to a type, or nil if the server keeps or refuses every value.
func (f *fitter) fit(source *schema.Type, to *side) Converter {
	into := &to.Type
	switch into.Kind {
	case schema.Bool:
		return fitBool
	case schema.Int:
		return chain(checkDigits(source), fitInteger(source, into))
	case schema.Money:
		return chain(checkDigits(source), fitMoney())
	case schema.Decimal:
		if into.Precision > 0 {
			return chain(checkDigits(source), fitDigits(into))
		}
		return chain(checkDigits(source), requireNumber(source))
	case schema.Float32, schema.Float64:
		return chain(checkDigits(source), fitFloat(source, into))
	case schema.Text:
		return f.fitCharacters(f.fitPostgresText(source, into), into)
	case schema.Enum:
		return requireLabel(source, into)
	case schema.JSON:
		if into.Base == "jsonb" && source.Base != "jsonb" {
			return chain(checkJSONKeys(source), refuseEscapedNUL)
		}
	case schema.Date:
		return chain(fitDate, f.requireDay(into.Kind))
	case schema.Time, schema.TimeTZ, schema.Timestamp, schema.TimestampTZ:
		return f.fitClock(source, into)
	case schema.Interval:
		return chain(requireInterval(source), fitInterval(into))
	case schema.Array:
		// The elements of a list have been fitted as it was translated.
		if source == untyped || source.Kind == schema.Text {
			return f.fitArrayText(f.postgresSide(*into.Element))
		}
	case schema.Other:
		return f.fitOther(source, to)
	}
	return nil
}

// fitArrayText allows for the spaces that a person writes after commas, which count only in text.
func (f *fitter) fitArrayText(element *side) Converter {
	read := copyValue
	if !element.is(texts) {
		read = func(dst, raw []byte) ([]byte, Outcome, error) { return append(dst, bytes.TrimSpace(raw)...), 0, nil }
	}
	return fitElements(chain(read, f.fit(untyped, element)), value.Delimiter(element.name))
}

// requireLabel is nil if the column has all of the source's labels.
func requireLabel(source, into *schema.Type) Converter {
	labels := map[string]bool{}
	for _, label := range into.Labels {
		labels[label] = true
	}
	isPostgresEnum := source.Kind == schema.Enum && source.Charset == ""
	if isPostgresEnum && !slices.ContainsFunc(source.Labels, func(label string) bool { return !labels[label] }) {
		return nil
	}
	return checked(func(raw []byte) bool { return labels[string(raw)] }, errNoLabel)
}

func (t Target) fitPostgresText(source, into *schema.Type) Converter {
	switch {
	case into.Base == "name":
		return t.fitName()
	case into.Length > 0:
		return fitLength(into.Length, into.Base == "character" && source.Base != "bpchar" && source != untyped)
	}
	return nil
}

// fitMoney lets pass what is in money's own form, as the parts of an array or a composite are.
func fitMoney() Converter {
	round := chain(fitScale(2), requireCents)
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		if bytes.IndexByte(raw, '$') < 0 {
			return round(dst, raw)
		}
		_, cents, _ := bytes.Cut(raw, []byte("."))
		return append(dst, raw...), substitutedUnless(len(cents) <= 2), nil
	}
}

func (f *fitter) fitOther(source *schema.Type, into *side) Converter {
	compound := f.Compounds[into.Native]
	switch {
	case into.is(texts) && source == untyped:
		return checked(oneByte.Match, errors.New("the value is longer than the column's one byte"))
	case into.is(texts) && (source.Base != "char" || source.Kind == schema.Text):
		return fitByteLength(1)
	case into.is(opaque), source == untyped && into.is(shapes|vectors|hstores):
		return f.fitOpaque(&into.Type)
	case into.is(multiranges):
		compound = f.Compounds[compound.Parts[0]]
	case !into.is(composites | ranges):
		return nil
	}
	fits, needed := make([]Converter, len(compound.Parts)), false
	for i, part := range compound.Parts {
		fits[i] = f.fit(untyped, f.postgresSide(parsePostgresType(part)))
		needed = needed || fits[i] != nil
	}
	var check Converter
	if source.Kind == schema.Text {
		count := len(fits)
		if into.is(ranges) {
			count = 2
		}
		check = checked(func(raw []byte) bool {
			hasAllParts := into.is(multiranges) || string(raw) == "empty" || len(splitParts(raw, false)) == count
			return compoundTexts[into.family].Match(raw) && hasAllParts
		}, errNotCompound)
	}
	if !needed {
		return check
	}
	return chain(check, fitParts(fits, !into.is(composites)))
}

var (
	// oneByte is the text of a "char", which prints a byte beyond ASCII in octal.
	oneByte = regexp.MustCompile(`^([\x00-\x7f]?|\\[23][0-7][0-7])$`)

	errNotCompound = errors.New("the value isn't the text of a composite or a range such as the column holds")
	compoundTexts  = map[family]*regexp.Regexp{
		composites:  regexp.MustCompile(`(?s)^\(.*\)$`),
		ranges:      regexp.MustCompile(`(?s)^(empty|[(\[].*,.*[)\]])$`),
		multiranges: regexp.MustCompile(`(?s)^\{([(\[].*,.*[)\]])?\}$`),
	}
)

// fitParts only checks the fields of a composite, or the bounds of ranges, and leaves their rounding to the server.
func fitParts(fits []Converter, areBounds bool) Converter {
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		var all Outcome
		for i, part := range splitParts(raw, areBounds) {
			fit := fits[i%len(fits)]
			if fit == nil || len(part) == 0 {
				continue
			}
			_, outcome, err := fit(dst, part)
			if err != nil {
				return dst, 0, fmt.Errorf("its part %d: %w", i+1, err)
			}
			all |= outcome
		}
		return append(dst, raw...), all, nil
	}
}

// splitParts unquotes what lies between the commas of (a,b), [a,b) or {[a,b),[c,d)}. NULL is nil.
func splitParts(raw []byte, areBounds bool) [][]byte {
	if len(raw) < 2 || string(raw) == "empty" {
		return nil
	}
	inner, parts, quoted := raw[1:len(raw)-1], [][]byte{nil}, false
	for i := 0; i < len(inner); i++ {
		b, last := inner[i], len(parts)-1
		switch {
		case i+1 < len(inner) && (b == '\\' || quoted && b == '"' && inner[i+1] == '"'):
			i++
			parts[last] = append(parts[last], inner[i])
		case b == '"':
			quoted = !quoted
			if parts[last] == nil {
				parts[last] = []byte{}
			}
		case !quoted && b == ',':
			parts = append(parts, nil)
		case !quoted && areBounds && bytes.IndexByte([]byte("()[]"), b) >= 0:
		default:
			parts[last] = append(parts[last], b)
		}
	}
	return parts
}
