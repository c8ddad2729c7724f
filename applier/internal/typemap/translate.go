package typemap

import (
	"errors"
	"slices"
	"strconv"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

// errNoValue is the verdict on a pair of types, rather than on a value.
var errNoValue = errors.New("no value fits")

// translate starts a column's Convert: it gives the source's value in the plain form of the user's type, which is
// UTF-8 text, bytes, zeros and ones, or digits. The error may be errNoValue.
func (t Target) translate(c *Column, from, into *side) error {
	if !pairs(from, into) || !t.hasRoom(c.origin, from, into) {
		return errNoValue
	}
	err := c.intoSQLite()
	if err != nil {
		return err
	}
	if from.Kind == schema.TimestampTZ || from.is(booleans) && into.is(texts) {
		c.Convert = nil
	}
	if from.is(sets) && into.is(arrays|documents) {
		c.Convert, c.Substitute = setAsArray(from.Labels), ""
		from = sourceSide(schema.Type{Kind: schema.Array, Element: &schema.Type{Kind: schema.Enum, Labels: from.Labels}}, nil)
	}
	step, err := t.translation(c, from, into)
	if step != nil {
		c.Convert = chain(c.Convert, c.unlessKey(step))
	}
	if step != nil && mayAlter(from, into) {
		c.mayBeFitted()
	}
	return err
}

// mayAlter reports whether a translation has substitutes.
func mayAlter(from, into *side) bool {
	return from.name == "varbit" || into.is(shapes|vectors|arrays|hstores|bitStrings)
}

func (t Target) translation(c *Column, from, into *side) (Converter, error) {
	switch into.family {
	case booleans, numbers:
		if from.is(bitStrings) {
			return chain(checkBitCount(&from.Type, 0), bitTextAsNumber), nil
		}
	case texts, enums:
		return asUTF8(from, into)
	case binaries:
		return asBytes(from, into)
	case bitStrings:
		return t.asBits(from, into), nil
	case documents:
		return asJSON(from), nil
	case uuids:
		return asUUID(from), nil
	case addresses:
		return asAddress(from, into)
	case macs:
		return asMAC(from, into), nil
	case shapes:
		return t.asShape(c.Name, from, into)
	case sets:
		return asSet(from)
	case arrays:
		return t.asArray(c, from, into)
	case vectors:
		return asVector(from, into)
	case hstores:
		return asHstore(from), nil
	}
	return nil, nil
}

// asUTF8 is for what isn't text yet.
func asUTF8(from, into *side) (Converter, error) {
	switch {
	case from.Kind == schema.Geometry:
		return nil, errNoValue
	case from.Kind == schema.Vector:
		return chain(vectorAsArray, enclose('[', ']')), nil
	case from.is(binaries):
		return requireUTF8, nil
	case from.is(uuids) && into.Length >= uuidDigits && into.Length < uuidLength:
		return withoutHyphens, nil
	case from.is(numbers|years) && into.is(enums) && !slices.ContainsFunc(into.Labels, from.mayPrint):
		return nil, errNoValue
	}
	return nil, nil
}

// mayPrint reports whether a label is the text of some number of a type's.
func (s *side) mayPrint(label string) bool {
	digits := fractionDigits([]byte(label))
	switch {
	case s.Kind == schema.Year:
		return digits == 0 && (len(label) == len("2000") || label == "0")
	case s.Kind == schema.Money:
		return digits == 2
	case s.Kind == schema.Int, s.Precision > 0 && s.Kind == schema.Decimal:
		return digits == max(s.Scale, 0)
	}
	return digits >= 0
}

func asBytes(from, into *side) (Converter, error) {
	switch {
	case from.is(bitStrings):
		return chain(checkWholeBytes(from), exactly(value.AppendPackedBits)), nil
	case from.is(uuids) && into.Length == uuidLength:
		return nil, nil // such a column is made for the text
	case from.is(uuids):
		return uuidAsBytes, nil
	case from.is(addresses):
		return addressAsBytes, nil
	case from.is(macs):
		return macAsBytes, nil
	case from.is(vectors) && from.Kind != schema.Vector:
		return packFloats, nil
	case from.is(shapes) && spaceOf(from).encoding == postGIS:
		return hexAsBytes, nil
	case from.is(shapes) && spaceOf(from).encoding == geometric:
		return nil, errNoValue
	}
	return nil, nil
}

// eachValue lists the values of a source's type that has only a few, and is nil for any other.
// A SET has each of its members.
func eachValue(origin schema.Engine, from, into *side) []string {
	switch {
	case from.is(booleans):
		return []string{"t", "f"}
	case from.is(enums) && origin == schema.Postgres:
		return from.Labels
	case from.is(sets) && into.is(texts|binaries|arrays|documents): // which may take no member, or several
		return nil
	}
	values := make([]string, len(from.Labels))
	for i := range values {
		n := uint64(i) + 1
		if from.is(sets) {
			n = 1 << i
		}
		values[i] = strconv.FormatUint(n, 10)
	}
	return values
}

// takesNone reports whether a column refuses all of some values. A strict target refuses substitutes too.
func (t Target) takesNone(c *Column, values []string) bool {
	for _, raw := range values {
		_, outcome, err := c.Convert(nil, []byte(raw))
		if err == nil && (outcome&Substituted == 0 || !t.Strict) {
			return false
		}
	}
	return len(values) > 0
}
