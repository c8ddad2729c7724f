package typemap

import (
	"bytes"
	"errors"
	"regexp"
	"strings"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

var errOtherParts = errors.New("the column would drop the value's date, zone or days")

// fitDate drops the time of day.
func fitDate(dst, raw []byte) ([]byte, Outcome, error) {
	at, err := value.ParseTimestamp(raw)
	if err != nil {
		return dst, 0, errors.New("the column holds dates, and the value isn't one")
	}
	date, _, _ := bytes.Cut(raw, []byte(" "))
	dst = append(dst, date...)
	if bytes.HasSuffix(raw, []byte(" BC")) {
		dst = append(dst, " BC"...)
	}
	return dst, substitutedUnless(at.Micros == 0), nil
}

// fitClock is for a column that holds a time of day, with or without a date, or an interval.
func (t Target) fitClock(source, into *schema.Type) Converter {
	const longestInMySQL = 839*value.Hour - value.Second
	var check Converter
	switch {
	case into.Kind == schema.Time && t.Engine != Postgres:
		check = requireTime(-longestInMySQL, longestInMySQL)
	case into.Kind == schema.Time, into.Kind == schema.TimeTZ && source.Kind == schema.Time:
		check = requireTime(0, value.Day)
	case into.Kind == schema.TimeTZ:
		check = checked(zonedTime.Match, errOtherParts)
	case !isDated(source.Kind):
		check = chain(checkMoment(into.Kind), t.requireDay(into.Kind))
	case into.Kind == schema.TimestampTZ && t.Engine != Postgres:
		check = t.requireDay(into.Kind)
	}
	return chain(check, fitFraction(into.Scale))
}

var zonedTime = regexp.MustCompile(`^([01]?\d|2[0-4]):[0-5]\d(:[0-5]\d(\.\d+)?)? ?(Z|[+-][\d:]+)? *$`)

// isoMoment has a group for the digits of the zone.
var isoMoment = regexp.MustCompile(`^\d{4}-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):\d\d(?::[0-5]\d(?:\.\d+)?)?(?:Z|[+-]([\d:]+))?)?$`)

// checkMoment marks text that a server has to interpret: it reads "now" and "10:11:12" as dates, and may drop a zone.
func checkMoment(into schema.Kind) Converter {
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		dst = append(dst, raw...)
		if _, err := value.ParseTimestamp(raw); err == nil {
			return dst, 0, nil
		}
		parts := isoMoment.FindSubmatch(raw)
		keepsZone := parts != nil && (into == schema.TimestampTZ || len(bytes.Trim(parts[1], "0:")) == 0)
		return dst, substitutedUnless(keepsZone), nil
	}
}

// fitFraction cuts the fraction of a second. Rounding, as the servers do, could change the day.
func fitFraction(scale int) Converter {
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		whole, rest, found := bytes.Cut(raw, []byte("."))
		digits := len(rest) - len(bytes.TrimLeft(rest, "0123456789"))
		if !found || digits <= scale {
			return append(dst, raw...), 0, nil
		}
		dst = append(dst, whole...)
		if scale > 0 {
			dst = append(append(dst, '.'), rest[:scale]...)
		}
		return append(dst, rest[digits:]...), substitutedUnless(len(bytes.Trim(rest[scale:digits], "0")) == 0), nil
	}
}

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
func requireInterval(source *schema.Type) Converter {
	if source.Kind == schema.Interval || source.Kind == schema.Time {
		return nil
	}
	return checked(intervalText.Match, errors.New("the column holds intervals, and the value isn't one"))
}

// fitInterval marks what the server cuts from a value for a type such as "interval day to minute".
func fitInterval(into *schema.Type) Converter {
	fits := intervalFields[into.Base[strings.LastIndexByte(into.Base, ' ')+1:]]
	if fits == nil {
		return fitFraction(into.Scale)
	}
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		interval, err := value.ParseInterval(raw)
		return append(dst, raw...), substitutedUnless(err == nil && fits(interval)), nil
	}
}
