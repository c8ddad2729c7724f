package typemap

import (
	"bytes"
	"fmt"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

// Compounds are the domains, enums, composites, ranges and multiranges of a PostgreSQL table, by format_type's name.
type Compounds map[string]Compound

// Compound is a type that is made of others.
type Compound struct {
	// Form is pg_type's typtype.
	Form string
	// Parts are a domain's base, a composite's fields, a range's subtype or a multirange's range. An enum has itself.
	Parts []string
}

// NeedsCompounds reports whether Adopt needs [Target.Compounds] for a column.
func (t Target) NeedsCompounds(existing Existing) bool {
	of := existing.postgresType()
	if of.Element != nil {
		of = *of.Element
	}
	return t.Engine == Postgres && of.Kind == schema.Other
}

// CompoundsQuery returns the query whose rows [ReadCompounds] takes, for a table's quoted name.
func CompoundsQuery(table string) string {
	const live = "attnum > 0 AND NOT attisdropped"
	// pg_range has rngmultitypid only from version 14 on.
	return `WITH RECURSIVE part(whole, n, type, mod) AS (
		SELECT 0::oid, attnum::int, atttypid, atttypmod FROM pg_attribute
		WHERE attrelid = to_regclass(` + string(appendStandardString(nil, []byte(table))) + `) AND ` + live + `
		UNION SELECT t.oid, below.* FROM part JOIN pg_type t ON t.oid = part.type, LATERAL (
			SELECT 0, t.typbasetype, t.typtypmod WHERE t.typtype = 'd'
			UNION ALL SELECT 0, t.oid, -1 WHERE t.typtype = 'e'
			UNION ALL SELECT 0, t.typelem, -1 WHERE t.typtype = 'b' AND t.typcategory = 'A'
			UNION ALL SELECT attnum, atttypid, atttypmod FROM pg_attribute WHERE attrelid = t.typrelid AND ` + live + `
			UNION ALL SELECT 0, rngsubtype, -1 FROM pg_range WHERE rngtypid = t.oid
			UNION ALL SELECT 0, rngtypid, -1 FROM pg_range r WHERE to_jsonb(r) ->> 'rngmultitypid' = t.oid::text) AS below)
		SELECT format_type(whole, NULL), typtype::text, format_type(type, mod)
		FROM part JOIN pg_type ON oid = whole WHERE typtype <> 'b' ORDER BY whole, n`
}

// ReadCompounds takes the rows of [CompoundsQuery].
func ReadCompounds(rows [][]string) Compounds {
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
func (f *fitter) fit(source, into *schema.Type) Converter {
	switch into.Kind {
	case schema.Bool:
		return fitBool
	case schema.Int:
		if source.Kind != schema.Int {
			return chain(checkDigits(source), fitScale(0))
		}
	case schema.Money:
		return chain(checkDigits(source), fitMoney())
	case schema.Decimal:
		if into.Precision > 0 {
			return chain(checkDigits(source), fitScale(into.Scale))
		}
		return checkDigits(source)
	case schema.Float32, schema.Float64:
		return chain(checkDigits(source), fitFloat(source, into))
	case schema.Text:
		return f.fitCharacters(fitPostgresText(source, into), into)
	case schema.JSON:
		if into.Base == "jsonb" {
			return checkJSONKeys(source)
		}
	case schema.Date:
		return fitDate
	case schema.Time, schema.TimeTZ, schema.Timestamp, schema.TimestampTZ:
		return fitClock(source, into)
	case schema.Interval:
		return fitInterval(into)
	case schema.Array:
		if source.Element == nil {
			return fitElements(f.fit(untyped, into.Element), value.Delimiter(into.Element.Base))
		}
		return fitElements(f.fit(source.Element, into.Element), value.Delimiter(source.Element.Base))
	case schema.Other:
		return f.fitOther(source, into)
	}
	return nil
}

func fitPostgresText(source, into *schema.Type) Converter {
	switch {
	case into.Base == "name":
		return fitByteLength(postgresNameBytes)
	case into.Length > 0:
		return fitLength(into.Length, into.Base == "character" && source.Base != "bpchar" && source != untyped)
	}
	return nil
}

// fitMoney lets pass what is in money's own form, as the parts of an array or a composite are.
func fitMoney() Converter {
	round := fitScale(2)
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		if bytes.IndexByte(raw, '$') < 0 {
			return round(dst, raw)
		}
		_, cents, _ := bytes.Cut(raw, []byte("."))
		return append(dst, raw...), substitutedUnless(len(cents) <= 2), nil
	}
}

func (f *fitter) fitOther(source, into *schema.Type) Converter {
	compound := f.Compounds[into.Native]
	switch {
	case into.Native == `"char"` && source.Base != "char" && source != untyped:
		return fitByteLength(1)
	case compound.Form == "":
		return f.fitOpaque(into)
	case compound.Form == "e":
		return nil
	case compound.Form == "d":
		return f.fit(source, new(parsePostgresType(compound.Parts[0])))
	case compound.Form == "m":
		compound = f.Compounds[compound.Parts[0]]
	}
	fits, needed := make([]Converter, len(compound.Parts)), false
	for i, part := range compound.Parts {
		fits[i] = f.fit(untyped, new(parsePostgresType(part)))
		needed = needed || fits[i] != nil
	}
	if !needed {
		return nil
	}
	return fitParts(fits, compound.Form == "r")
}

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

// splitParts unquotes what lies between the commas of (a,b), [a,b) or {[a,b),[c,d)}.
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
		case !quoted && b == ',':
			parts = append(parts, nil)
		case !quoted && areBounds && bytes.IndexByte([]byte("()[]"), b) >= 0:
		default:
			parts[last] = append(parts[last], b)
		}
	}
	return parts
}
