package pgtypes

import (
	"bytes"
	"errors"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/coerce"
	"rowrelay/applier/internal/typemap/family"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

// fitter finds what fits the values of one column to a user's type.
type fitter struct {
	Target
	// sources are the types that the source's is made of, without their schemas.
	sources []localType
	// opaque is set to a type that may alter a value in a way that rowrelay can't foresee.
	opaque string
}

func (t Target) newFitter(source *typemap.Source) *fitter {
	f := &fitter{Target: t}
	if source.Engine != schema.Postgres {
		return f
	}
	f.sources = []localType{localTypeOf(source.Native)}
	for _, user := range source.UserTypes {
		if user.Of != nil {
			f.sources = append(f.sources, localTypeOf(user.Of.Native))
		}
		for _, field := range user.Fields {
			f.sources = append(f.sources, localTypeOf(field.Type.Native))
		}
	}
	return f
}

// fit returns what fits a value to a type, or nil if the server keeps or refuses every value.
func (f *fitter) fit(source *schema.Type, to *family.Type) typemap.Converter {
	into := &to.Type
	switch into.Kind {
	case schema.Bool:
		return fitBool
	case schema.Int:
		return typemap.Chain(coerce.Digits(source), coerce.Integer(source, into))
	case schema.Money:
		return typemap.Chain(coerce.Digits(source), fitMoney())
	case schema.Decimal:
		if into.Precision > 0 {
			return typemap.Chain(coerce.Digits(source), coerce.Decimal(into))
		}
		return typemap.Chain(coerce.Digits(source), coerce.Number(source))
	case schema.Float32, schema.Float64:
		return typemap.Chain(coerce.Digits(source), coerce.Float(source, into))
	case schema.Text:
		return f.fitCharacters(f.fitText(source, into), into)
	case schema.Enum:
		return requireLabel(source, into)
	case schema.JSON:
		if into.Base == "jsonb" && source.Base != "jsonb" {
			return typemap.Chain(coerce.JSONKeys(source), refuseEscapedNUL)
		}
	case schema.Date:
		return typemap.Chain(coerce.Date, requireDay)
	case schema.Time, schema.TimeTZ, schema.Timestamp, schema.TimestampTZ:
		return fitClock(source, into)
	case schema.Interval:
		return typemap.Chain(requireInterval(source), fitInterval(into))
	case schema.Array:
		// The elements of a list have been fitted as it was translated.
		if source == coerce.Untyped || source.Kind == schema.Text {
			return f.fitArrayText(f.usersType(*into.Element))
		}
	case schema.Other:
		return f.fitOther(source, to)
	}
	return nil
}

// fitArrayText allows for the spaces that a person writes after commas, which count only in text.
func (f *fitter) fitArrayText(element *family.Type) typemap.Converter {
	read := typemap.Copy
	if !element.Is(family.Texts) {
		read = func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
			return append(dst, bytes.TrimSpace(raw)...), 0, nil
		}
	}
	return fitElements(typemap.Chain(read, f.fit(coerce.Untyped, element)), value.Delimiter(element.Name))
}

// requireLabel is nil if the column has all of the source's labels.
func requireLabel(source, into *schema.Type) typemap.Converter {
	labels := map[string]bool{}
	for _, label := range into.Labels {
		labels[label] = true
	}
	isPostgresEnum := source.Kind == schema.Enum && source.Charset == ""
	if isPostgresEnum && !slices.ContainsFunc(source.Labels, func(label string) bool { return !labels[label] }) {
		return nil
	}
	return typemap.Checked(func(raw []byte) bool { return labels[string(raw)] }, coerce.ErrNoLabel)
}

func (t Target) fitText(source, into *schema.Type) typemap.Converter {
	switch {
	case into.Base == "name":
		return t.fitName()
	case into.Length > 0:
		return coerce.Length(into.Length, into.Base == "character" && source.Base != "bpchar" && source != coerce.Untyped)
	}
	return nil
}

// fitMoney lets pass what is in money's own form, as the parts of an array or a composite are.
func fitMoney() typemap.Converter {
	round := typemap.Chain(coerce.Scale(2), requireCents)
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		if bytes.IndexByte(raw, '$') < 0 {
			return round(dst, raw)
		}
		_, cents, _ := bytes.Cut(raw, []byte("."))
		return append(dst, raw...), typemap.SubstitutedUnless(len(cents) <= 2), nil
	}
}

// requireCents refuses what is past PostgreSQL's money, which counts cents in 64 bits.
var requireCents = typemap.Checked(func(raw []byte) bool {
	whole, cents, _ := bytes.Cut(raw, []byte("."))
	_, err := strconv.ParseInt(string(whole)+(string(cents) + "00")[:2], 10, 64)
	return err == nil
}, coerce.ErrOutOfRange)

// truthWord is what PostgreSQL reads as a boolean, besides 0 and 1.
var truthWord = regexp.MustCompile(`(?i)^\s*(t|tr|tru|true|f|fa|fal|fals|false|y|ye|yes|n|no|on|of|off|0|1)\s*$`)

func fitBool(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	if len(raw) == 1 && (raw[0] == '0' || raw[0] == '1') {
		return append(dst, raw...), 0, nil
	}
	n, ok := coerce.ParseNumber(raw)
	switch {
	case !ok && truthWord.Match(raw):
		return append(dst, raw...), 0, nil
	case !ok:
		return dst, 0, errNotBool
	case n.Sign() == 0:
		return append(dst, '0'), 0, nil
	}
	return append(dst, '1'), typemap.SubstitutedUnless(n.Cmp(big.NewRat(1, 1)) == 0), nil
}

var errNotBool = errors.New("the column holds booleans, and the value isn't one")

// refuseEscapedNUL is for jsonb, whose strings are PostgreSQL's text.
var refuseEscapedNUL = typemap.Checked(func(raw []byte) bool {
	const escape = `\u0000`
	return !bytes.Contains(raw, []byte(escape)) || !bytes.Contains(bytes.ReplaceAll(raw, []byte(`\\`), []byte("  ")), []byte(escape))
}, errors.New("the column is jsonb, which has no NUL in its strings"))

// requireDay refuses the impossible days, and the year 0.
var requireDay = coerce.Day(func(at value.Timestamp, raw []byte) bool {
	return at.Infinity != 0 || at.Real() && !bytes.HasPrefix(raw, []byte("0000-"))
})

// fitClock is for a column that holds a time of day, with or without a date.
func fitClock(source, into *schema.Type) typemap.Converter {
	var check typemap.Converter
	switch {
	case into.Kind == schema.Time, into.Kind == schema.TimeTZ && source.Kind == schema.Time:
		check = coerce.Time(0, value.Day)
	case into.Kind == schema.TimeTZ:
		check = typemap.Checked(zonedTime.Match, coerce.ErrOtherParts)
	case !typemap.IsDated(source.Kind):
		check = typemap.Chain(coerce.Moment(into.Kind), requireDay)
	}
	return typemap.Chain(check, coerce.Fraction(into.Scale))
}

var zonedTime = regexp.MustCompile(`^([01]?\d|2[0-4]):[0-5]\d(:[0-5]\d(\.\d+)?)? ?(Z|[+-][\d:]+)? *$`)

// intervalFields say whether an interval has nothing below a field.
var intervalFields = map[string]func(value.Interval) bool{
	"year":   func(v value.Interval) bool { return v.Months%12 == 0 && v.Days == 0 && v.Micros == 0 },
	"month":  func(v value.Interval) bool { return v.Days == 0 && v.Micros == 0 },
	"day":    func(v value.Interval) bool { return v.Micros == 0 },
	"hour":   func(v value.Interval) bool { return v.Micros%value.Hour == 0 },
	"minute": func(v value.Interval) bool { return v.Micros%value.Minute == 0 },
}

// intervalText is ISO 8601's form, or numbers with their units and a time. A bare number would be read as seconds.
var intervalText = regexp.MustCompile(`(?i)^\s*(-?infinity|P[-\d.:YMWDTHS]+|@?(\s*[-+]?\d+(\.\d+)?\s*` +
	`(y|yrs?|years?|mons?|months?|w|weeks?|d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?|ms|milliseconds?|us|microseconds?),?)+` +
	`(\s*[-+]?\d+:[0-5]\d(:[0-5]\d(\.\d+)?)?)?( ago)?|[-+]?\d+:[0-5]\d(:[0-5]\d(\.\d+)?)?)\s*$`)

// requireInterval is nil for a source that has only intervals.
func requireInterval(source *schema.Type) typemap.Converter {
	if source.Kind == schema.Interval || source.Kind == schema.Time {
		return nil
	}
	return typemap.Checked(intervalText.Match, errors.New("the column holds intervals, and the value isn't one"))
}

// fitInterval marks what the server cuts from a value for a type such as "interval day to minute".
func fitInterval(into *schema.Type) typemap.Converter {
	fits := intervalFields[into.Base[strings.LastIndexByte(into.Base, ' ')+1:]]
	if fits == nil {
		return coerce.Fraction(into.Scale)
	}
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		interval, err := value.ParseInterval(raw)
		return append(dst, raw...), typemap.SubstitutedUnless(err == nil && fits(interval)), nil
	}
}
