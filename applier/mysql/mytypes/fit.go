package mytypes

import (
	"bytes"
	"errors"
	"math"
	"strconv"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/coerce"
	"rowrelay/internal/codec/mysql/charsets"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

var errHiddenLabel = errors.New(`the server's catalog shows an emoji in a label as "?", so it doesn't tell whether the column has this one`)

// fit returns what fits a value to a user's type, or nil if the server keeps or refuses every value.
func (t Target) fit(source, into *schema.Type) (typemap.Converter, error) {
	switch into.Kind {
	case schema.Int:
		if source.Kind == schema.Int || source.Kind == schema.Bool {
			return coerce.Integer(source, into), nil
		}
		return typemap.Chain(coerce.Digits(source), zeroForSpecial, coerce.Integer(source, into)), nil
	case schema.Decimal:
		return typemap.Chain(coerce.Digits(source), zeroForSpecial, coerce.Decimal(into), requireSign(into)), nil
	case schema.Year:
		return typemap.Chain(coerce.Digits(source), coerce.Scale(0), requireYear), nil
	case schema.Float32, schema.Float64:
		return typemap.Chain(coerce.Digits(source), t.fitFloat(source, into), requireSign(into)), nil
	case schema.Bits:
		return typemap.Chain(typemap.Exactly(value.AppendPackedBits), bitsAsNumber), nil
	case schema.Text:
		return fitText(source, into)
	case schema.Bytes:
		return fitBytes(into), nil
	case schema.Enum, schema.Set:
		return fitLabels(source, into), nil
	case schema.JSON:
		return typemap.Chain(coerce.JSONKeys(source), checkJSONNumbers, exactJSON), nil
	case schema.Date:
		return typemap.Chain(coerce.Date, t.requireDay(into.Kind)), nil
	case schema.Time, schema.Timestamp, schema.TimestampTZ:
		return t.fitClock(source, into), nil
	}
	return nil, nil
}

func (t Target) fitFloat(source, into *schema.Type) typemap.Converter {
	fit := coerce.Float(source, into)
	if into.Precision > 0 {
		fit = typemap.Chain(coerce.Decimal(into), coerce.Float(&schema.Type{}, into))
	}
	if t.MariaDB && into.Native == "float" {
		return typemap.Chain(fit, finite(math.MaxFloat32, widenFloat), underflowNegativeZero)
	}
	if into.Precision > 0 || t.MariaDB {
		fit = typemap.Chain(fit, dropZerosSign)
	}
	if into.Kind == schema.Float32 {
		return typemap.Chain(fit, finite(math.MaxFloat32, widenFloat))
	}
	return typemap.Chain(fit, finite(math.MaxFloat64, typemap.Copy))
}

// requireSign refuses a negative number for an UNSIGNED column.
func requireSign(into *schema.Type) typemap.Converter {
	if !into.Unsigned {
		return nil
	}
	return typemap.Checked(func(raw []byte) bool {
		isZero := len(bytes.Trim(raw, "-0.")) == 0
		return isZero || !bytes.HasPrefix(raw, []byte("-"))
	}, coerce.ErrOutOfRange)
}

// requireYear refuses what MySQL would read as a two-digit year, or not at all.
var requireYear = typemap.Checked(func(raw []byte) bool {
	year, err := strconv.Atoi(string(raw))
	return err == nil && (year == 0 || year >= 1901 && year <= 2155)
}, coerce.ErrOutOfRange)

func fitText(source, into *schema.Type) (typemap.Converter, error) {
	charset, err := charsets.Named(into.Charset)
	if err != nil {
		return nil, err
	}
	var fit typemap.Converter
	if typemap.DeclaredBytes(into, 1) != typemap.Unbounded {
		fit = coerce.Length(into.Length, into.Base == "char")
	}
	if source.Base == "bpchar" && into.Base == "char" {
		fit = typemap.Chain(func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
			return append(dst, bytes.TrimRight(raw, " ")...), 0, nil
		}, fit)
	}
	encode := func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		dst, exact := charset.AppendEncoded(dst, raw)
		return dst, typemap.SubstitutedUnless(exact), nil
	}
	return typemap.Chain(fit, encode, coerce.ByteLength(largeTypeBytes[into.Base])), nil
}

// fitBytes pads for BINARY(n).
func fitBytes(into *schema.Type) typemap.Converter {
	length := into.Length
	if into.Base != "binary" {
		return coerce.ByteLength(max(length, largeTypeBytes[into.Base]))
	}
	return typemap.Chain(coerce.ByteLength(length), func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		return append(append(dst, raw...), make([]byte, max(length-len(raw), 0))...), typemap.SubstitutedUnless(len(raw) >= length), nil
	})
}

// fitLabels gives the number of an ENUM or the mask of a SET. Labels must match exactly.
// A SET has each member once, and in its own order, which alters any list but another SET.
func fitLabels(source, into *schema.Type) typemap.Converter {
	isSet := into.Kind == schema.Set
	numbers := map[string]uint64{}
	for i, label := range into.Labels {
		numbers[label] = uint64(i) + 1
		if isSet {
			numbers[label] = 1 << i
		}
	}
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		n, ok := numbers[string(raw)]
		inOrder := true
		if isSet {
			n, inOrder, ok = maskOf(raw, numbers)
		}
		switch {
		case ok:
			return strconv.AppendUint(dst, n, 10), typemap.SubstitutedUnless(inOrder || source.Kind == schema.Set), nil
		case len(raw) == 0:
			return append(dst, '0'), typemap.Lenient, nil
		case hidesLabels(into) && bytes.ContainsFunc(raw, isHiddenInLabels):
			return dst, 0, errHiddenLabel
		}
		return dst, 0, coerce.ErrNoLabel
	}
}

// maskOf reads labels with commas between them. It reports whether each comes once and in the SET's order, and whether all are members.
func maskOf(list []byte, members map[string]uint64) (mask uint64, inOrder, ok bool) {
	if len(list) == 0 {
		return members[""], true, true
	}
	inOrder = true
	for label := range bytes.SplitSeq(list, []byte(",")) {
		member, found := members[string(label)]
		if !found {
			return 0, false, false
		}
		inOrder = inOrder && member > mask
		mask |= member
	}
	return mask, inOrder, true
}

// requireDay refuses the years outside 0 to 9999, and for a TIMESTAMP the seconds that it can't count.
func (t Target) requireDay(into schema.Kind) typemap.Converter {
	last := int64(math.MaxInt32)
	if t.MariaDB && t.Version >= 110500 {
		last = math.MaxUint32
	}
	return coerce.Day(func(at value.Timestamp, raw []byte) bool {
		switch {
		case at.Infinity != 0 || at.Year > 9999 || bytes.HasSuffix(raw, []byte(" BC")):
			return false
		case into != schema.TimestampTZ || at == value.Timestamp{}:
			return true
		}
		return at.Real() && at.Time().Unix() >= 1 && at.Time().Unix() <= last
	})
}

// fitClock is for a TIME, a DATETIME or a TIMESTAMP.
func (t Target) fitClock(source, into *schema.Type) typemap.Converter {
	const longestTime = 839*value.Hour - value.Second
	var check typemap.Converter
	switch {
	case into.Kind == schema.Time:
		check = coerce.Time(-longestTime, longestTime)
	case !typemap.IsDated(source.Kind):
		check = typemap.Chain(coerce.Moment(into.Kind), t.requireDay(into.Kind))
	case into.Kind == schema.TimestampTZ:
		check = t.requireDay(into.Kind)
	}
	return typemap.Chain(check, coerce.Fraction(into.Scale))
}
