package typemap

import (
	"errors"
	"slices"
)

// Converter appends to dst the target's form of a source's value, which is not NULL. An error is a value
// that can't be carried: it says why, and leaves it to the caller to name the table, the column and the key.
type Converter func(dst, raw []byte) ([]byte, Outcome, error)

// Outcome is a set of remarks on a converted value. It is nearly always empty.
type Outcome uint8

// The remarks.
const (
	// Substituted marks the documented stand-in for a value that has no equal.
	Substituted Outcome = 1 << iota
	// Expression marks data that is SQL. It can't go by a bulk load.
	Expression
	// Lenient marks a value that the server takes only in a lenient mode, and with a warning,
	// such as the invalid value of MySQL's ENUM. It can't go by a bulk load.
	Lenient
)

// ErrKeyHasNoEqual is the error for a value in a key that could only have an ambiguous substitute.
var ErrKeyHasNoEqual = errors.New("the target has no equal for this value, and a substitute could be another row's key")

// Copy is the converter that changes nothing.
func Copy(dst, raw []byte) ([]byte, Outcome, error) { return append(dst, raw...), 0, nil }

// Exactly makes a converter of a function that never substitutes.
func Exactly(convert func(dst, raw []byte) ([]byte, error)) Converter {
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		dst, err := convert(dst, raw)
		return dst, 0, err
	}
}

// Checked makes a converter of a test that changes nothing.
func Checked(passes func(raw []byte) bool, otherwise error) Converter {
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		if !passes(raw) {
			return dst, 0, otherwise
		}
		return append(dst, raw...), 0, nil
	}
}

// SubstitutedUnless returns the outcome of a conversion that may be inexact.
func SubstitutedUnless(exact bool) Outcome {
	if exact {
		return 0
	}
	return Substituted
}

// Chain feeds each converter's result to the next. It skips those that are nil, and is nil if all are.
func Chain(steps ...Converter) Converter {
	var rest Converter
	for _, step := range slices.Backward(steps) {
		rest = pipe(step, rest)
	}
	return rest
}

// pipe feeds first's result to second, using the end of dst as scratch space. Either may be nil.
func pipe(first, second Converter) Converter {
	if first == nil {
		return second
	}
	if second == nil {
		return first
	}
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		start := len(dst)
		dst, outcome, err := first(dst, raw)
		if err != nil {
			return dst[:start], 0, err
		}
		middle := len(dst)
		dst, more, err := second(dst, dst[start:middle])
		if err != nil {
			return dst[:start], 0, err
		}
		return append(dst[:start], dst[middle:]...), outcome | more, nil
	}
}

// UnlessKey returns a converter whose substitutes may be real values too. In a key it refuses them.
func (c *Column) UnlessKey(convert Converter) Converter {
	if !c.Source.InKey {
		return convert
	}
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		out, outcome, err := convert(dst, raw)
		if err == nil && outcome&Substituted != 0 {
			return dst, 0, ErrKeyHasNoEqual
		}
		return out, outcome, err
	}
}

// Finish gives a column that needs no conversion the converter that copies.
func (c *Column) Finish() {
	if c.Convert == nil {
		c.Convert = Copy
		c.Identity = true
	}
}
