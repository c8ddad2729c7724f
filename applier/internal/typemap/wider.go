package typemap

import (
	"fmt"
	"strings"

	"rowrelay/schema"
)

// integerDigits has the most digits that each type of integer holds.
var integerDigits = map[string]int{"tinyint": 3, "smallint": 5, "mediumint": 8, "int": 10, "integer": 10, "bigint": 20}

// Widening is what differs among the targets in [Adopter.Wider].
type Widening struct {
	// Decimal is the name of the type for exact numbers, and MaxDigits its greatest precision.
	Decimal   string
	MaxDigits int
	// HoldsText reports whether a text type with no declared length holds the values of another.
	HoldsText func(own, theirs schema.Type) bool
}

// Wider returns a type that holds the values of both types, or "".
func (w Widening) Wider(own, theirs schema.Type) string {
	switch {
	case own.Kind == schema.Array && theirs.Kind == schema.Array:
		if element := w.Wider(*own.Element, *theirs.Element); element != "" {
			return element + "[]"
		}
	case holdsIntegers(own, theirs): // unlike a decimal, that may stay an identity or AUTO_INCREMENT
		return own.Native
	case IsExact(own.Kind) && IsExact(theirs.Kind):
		return w.widerDecimal(own, theirs)
	case own.Kind == schema.Text && theirs.Kind == schema.Text && w.holdsText(own, theirs), holdsAll(own, theirs):
		return own.Native
	}
	return ""
}

func holdsIntegers(own, theirs schema.Type) bool {
	isSigned := func(t schema.Type) bool { return !strings.Contains(t.Native, "unsigned") }
	return own.Kind == schema.Int && theirs.Kind == schema.Int && integerDigits[own.Base] > integerDigits[theirs.Base] &&
		(isSigned(own) || !isSigned(theirs))
}

func (w Widening) widerDecimal(types ...schema.Type) string {
	var whole, scale int
	for _, one := range types {
		if one.Kind == schema.Int {
			one.Precision = integerDigits[one.Base]
		}
		if one.Precision == 0 {
			return w.Decimal // which has no limit without a precision
		}
		whole, scale = max(whole, one.Precision-one.Scale), max(scale, one.Scale)
	}
	if whole+scale > w.MaxDigits {
		return ""
	}
	return fmt.Sprintf("%s(%d,%d)", w.Decimal, whole+scale, scale)
}

// holdsAll reports whether one type has an equal for each value of another. In doubt it says no.
func holdsAll(own, theirs schema.Type) bool {
	switch own.Kind {
	case schema.Float64:
		return theirs.Kind == schema.Float32 && own.Precision == 0
	case schema.Time, schema.TimeTZ, schema.Timestamp, schema.TimestampTZ:
		return own.Kind == theirs.Kind && own.Scale >= theirs.Scale || own.Kind == schema.Timestamp && theirs.Kind == schema.Date
	}
	return false
}

func (w Widening) holdsText(own, theirs schema.Type) bool {
	if own.Length > 0 {
		return theirs.Length > 0 && own.Length >= theirs.Length
	}
	return w.HoldsText(own, theirs)
}
