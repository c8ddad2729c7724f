package coerce

import (
	"bytes"
	"errors"
	"regexp"

	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

// Date drops the time of day.
func Date(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	at, err := value.ParseTimestamp(raw)
	if err != nil {
		return dst, 0, errors.New("the column holds dates, and the value isn't one")
	}
	date, _, _ := bytes.Cut(raw, []byte(" "))
	dst = append(dst, date...)
	if bytes.HasSuffix(raw, []byte(" BC")) {
		dst = append(dst, " BC"...)
	}
	return dst, typemap.SubstitutedUnless(at.Micros == 0), nil
}

// Time refuses a value that has more to it than a time, which the servers would drop, or is outside these hours.
func Time(least, most int64) typemap.Converter {
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		micros, err := value.ParseTime(raw)
		if err != nil {
			return dst, 0, ErrOtherParts
		}
		if micros < least || micros > most {
			return dst, 0, ErrOutOfRange
		}
		return append(dst, raw...), 0, nil
	}
}

// isoMoment has a group for the digits of the zone.
var isoMoment = regexp.MustCompile(`^\d{4}-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):\d\d(?::[0-5]\d(?:\.\d+)?)?(?:Z|[+-]([\d:]+))?)?$`)

// Moment marks text that a server has to interpret: it reads "now" and "10:11:12" as dates, and may drop a zone.
func Moment(into schema.Kind) typemap.Converter {
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		dst = append(dst, raw...)
		if _, err := value.ParseTimestamp(raw); err == nil {
			return dst, 0, nil
		}
		parts := isoMoment.FindSubmatch(raw)
		keepsZone := parts != nil && (into == schema.TimestampTZ || len(bytes.Trim(parts[1], "0:")) == 0)
		return dst, typemap.SubstitutedUnless(keepsZone), nil
	}
}

// Fraction cuts the fraction of a second. Rounding, as the servers do, could change the day.
func Fraction(scale int) typemap.Converter {
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		whole, rest, found := bytes.Cut(raw, []byte("."))
		digits := len(rest) - len(bytes.TrimLeft(rest, "0123456789"))
		if !found || digits <= scale {
			return append(dst, raw...), 0, nil
		}
		dst = append(dst, whole...)
		if scale > 0 {
			dst = append(append(dst, '.'), rest[:scale]...)
		}
		cutsOnlyZeros := len(bytes.Trim(rest[scale:digits], "0")) == 0
		return append(dst, rest[digits:]...), typemap.SubstitutedUnless(cutsOnlyZeros), nil
	}
}

// Day refuses a date for which hasDay is false. It leaves to the server a text that it has to interpret.
func Day(hasDay func(at value.Timestamp, raw []byte) bool) typemap.Converter {
	return typemap.Checked(func(raw []byte) bool {
		at, err := value.ParseTimestamp(raw)
		return err != nil || hasDay(at, raw)
	}, errNoSuchDay)
}

var errNoSuchDay = errors.New("the value is a day that the column doesn't have")
