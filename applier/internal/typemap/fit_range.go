package typemap

import (
	"bytes"
	"errors"
	"math"
	"strconv"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

// The servers refuse what is out of range by themselves. These checks tell it without them, so that `check` can.

// checked makes a converter of a test that changes nothing.
func checked(passes func(raw []byte) bool, otherwise error) Converter {
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		if !passes(raw) {
			return dst, 0, otherwise
		}
		return append(dst, raw...), 0, nil
	}
}

var integerBytes = map[string]int{
	"tinyint": 1, "smallint": 2, "mediumint": 3, "int": 4, "integer": 4, "bigint": 8, "oid": 4, "xid": 4, "cid": 4, "xid8": 8,
}

// fitInteger is nil if the column holds every value of the source's.
func fitInteger(source, into *schema.Type) Converter {
	size := integerBytes[into.Base]
	sameSign, isWider := source.Unsigned == into.Unsigned, source.Length < size
	holdsAll := sameSign && source.Length <= size || source.Unsigned && isWider
	if source.Kind == schema.Bool || source.Kind == schema.Int && source.Length > 0 && holdsAll {
		return nil
	}
	inRange := checked(func(raw []byte) bool {
		_, err := strconv.ParseInt(string(raw), 10, 8*size)
		if into.Unsigned && string(raw) != "-0" {
			_, err = strconv.ParseUint(string(raw), 10, 8*size)
		}
		return err == nil
	}, errOutOfRange)
	if source.Kind == schema.Int {
		return inRange
	}
	return chain(fitScale(0), chain(withoutZerosSign, inRange))
}

func withoutZerosSign(dst, raw []byte) ([]byte, Outcome, error) {
	if string(raw) == "-0" {
		raw = raw[1:]
	}
	return append(dst, raw...), 0, nil
}

// fitDigits rounds to a declared scale, and refuses what then has more digits than the precision. NaN passes.
func fitDigits(into *schema.Type) Converter {
	return chain(fitScale(into.Scale), checked(func(raw []byte) bool {
		if isSpecial(raw) {
			return string(raw) == "NaN"
		}
		whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(raw, []byte("-")), []byte("."))
		digits := len(bytes.TrimLeft(whole, "0"))
		if digits == 0 {
			significant := bytes.TrimLeft(fraction, "0")
			return len(significant) == 0 || len(significant)-len(fraction) <= into.Precision-into.Scale
		}
		return digits <= into.Precision-into.Scale
	}, errOutOfRange))
}

// requireSign refuses a negative number for an UNSIGNED column.
func requireSign(into *schema.Type) Converter {
	if !into.Unsigned {
		return nil
	}
	return checked(func(raw []byte) bool { return !bytes.HasPrefix(raw, []byte("-")) || len(bytes.Trim(raw, "-0.")) == 0 }, errOutOfRange)
}

// requireNumber is nil for a source that has only numbers.
func requireNumber(source *schema.Type) Converter {
	if isNumber(source.Kind) {
		return nil
	}
	return checked(func(raw []byte) bool {
		raw = bytes.TrimSpace(raw)
		return isSpecial(raw) || len(numberText.Find(raw)) == len(raw) && len(raw) > 0
	}, errNotNumber)
}

// requireCents refuses what is past PostgreSQL's money, which counts cents in 64 bits.
var requireCents = checked(func(raw []byte) bool {
	whole, cents, _ := bytes.Cut(raw, []byte("."))
	_, err := strconv.ParseInt(string(whole)+(string(cents) + "00")[:2], 10, 64)
	return err == nil
}, errOutOfRange)

// requireYear refuses what MySQL would read as a two-digit year, or not at all.
var requireYear = checked(func(raw []byte) bool {
	year, err := strconv.Atoi(string(raw))
	return err == nil && (year == 0 || year >= 1901 && year <= 2155)
}, errOutOfRange)

var errNoSuchDay = errors.New("the value is a day that the column doesn't have")

// requireDay leaves to the server a text that it has to interpret.
func (t Target) requireDay(into schema.Kind) Converter {
	last := int64(math.MaxInt32)
	if t.Engine == MariaDB && t.Version >= 110500 {
		last = math.MaxUint32
	}
	return checked(func(raw []byte) bool {
		at, err := value.ParseTimestamp(raw)
		switch {
		case err != nil:
			return true
		case t.Engine == Postgres:
			return at.Infinity != 0 || at.Real() && !bytes.HasPrefix(raw, []byte("0000-"))
		case at.Infinity != 0 || at.Year > 9999 || bytes.HasSuffix(raw, []byte(" BC")):
			return false
		case into != schema.TimestampTZ || at == value.Timestamp{}:
			return true
		}
		return at.Real() && at.Time().Unix() >= 1 && at.Time().Unix() <= last
	}, errNoSuchDay)
}

// requireTime refuses a value that has more to it than a time, which the servers would drop, or is outside these hours.
func requireTime(least, most int64) Converter {
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		micros, err := value.ParseTime(raw)
		if err != nil {
			return dst, 0, errOtherParts
		}
		if micros < least || micros > most {
			return dst, 0, errOutOfRange
		}
		return append(dst, raw...), 0, nil
	}
}
