package typemap

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

// Every kind of list goes by way of a PostgreSQL array's text.

var (
	errNotArray  = errors.New("the column holds arrays, and the value isn't one")
	errNotFlat   = errors.New("the column holds a plain list, and the value has a NULL, a list within it, or bounds")
	errNotVector = errors.New("the column holds vectors, and the value isn't one of its length")

	plainText = schema.Type{Kind: schema.Text, Native: "text", Base: "text"}
)

// appendQuoted appends an element of an array, or a key or value of an hstore.
func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, b := range text {
		if b == '"' || b == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, b)
	}
	return append(dst, '"')
}

func setAsArray(labels []string) Converter {
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		mask, err := value.ParseUint(raw)
		if err != nil || bits.Len64(mask) > len(labels) {
			return dst, 0, value.ErrMalformed
		}
		dst = append(dst, '{')
		for ; mask != 0; mask &= mask - 1 {
			dst = append(appendQuoted(dst, []byte(labels[bits.TrailingZeros64(mask)])), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), '}'), 0, nil
	}
}

// flatElements returns those of an array of one dimension that has no NULL.
func flatElements(raw []byte) (elements [][]byte, err error) {
	depth := 0
	err = value.WalkArray(raw, ',', func(token value.Token, text []byte) error {
		if token == value.Open {
			depth++
		}
		if token == value.Null || depth > 1 || value.HasBounds(raw) {
			return errNotFlat
		}
		if token == value.Element {
			elements = append(elements, text)
		}
		return nil
	})
	return elements, err
}

func asSet(from *side) (Converter, error) {
	switch {
	case from.is(documents):
		return chain(jsonAsArray(false), joinLabels), nil
	case !from.is(arrays):
		return nil, nil
	case from.Element.Kind == schema.Text, from.Element.Kind == schema.Enum:
		return joinLabels, nil
	}
	return nil, errNoValue
}

func joinLabels(dst, raw []byte) ([]byte, Outcome, error) {
	labels, err := flatElements(raw)
	for _, label := range labels {
		if len(label) == 0 || bytes.IndexByte(label, ',') >= 0 {
			return dst, 0, errNoLabel
		}
	}
	return append(dst, bytes.Join(labels, []byte(","))...), 0, err
}

// asArray converts each element as a column of its type would be.
func (t Target) asArray(c *Column, from, into *side) (Converter, error) {
	wanted := t.postgresSide(*into.Element)
	var read Converter
	element := from.Element
	switch {
	case from.is(texts):
		return nil, nil
	case from.Kind == schema.Vector:
		read, element = vectorAsArray, &schema.Type{Kind: schema.Float32, Base: "float4"}
	case from.is(vectors):
		read, element = enclose('{', '}'), &schema.Type{Kind: schema.Float32, Base: "float4"}
	case from.is(documents) && wanted.is(documents):
		read, element = jsonAsArray(true), &schema.Type{Kind: schema.JSON, Base: "json"}
	case from.is(documents) && wanted.is(binaries):
		return nil, errNoValue
	case from.is(documents):
		read, element = jsonAsArray(false), &plainText
	}
	each := Column{engine: Postgres, origin: schema.Postgres, source: *element, userTypes: c.userTypes}
	err := t.convertForPostgres(&each, *into.Element)
	if err != nil {
		return nil, err
	}
	before, after := value.Delimiter(element.Base), value.Delimiter(wanted.name)
	if each.Identity && before == after {
		return read, nil
	}
	return chain(read, convertElements(each.Convert, before, after)), nil
}

func convertElements(convert Converter, before, after byte) Converter {
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		if value.HasBounds(raw) {
			dst = append(dst, raw[:bytes.IndexByte(raw, '=')+1]...)
		}
		var all Outcome
		var element []byte
		previous := value.Open
		err := value.WalkArray(raw, before, func(token value.Token, text []byte) (err error) {
			if previous != value.Open && token != value.Close {
				dst = append(dst, after)
			}
			previous = token
			switch token {
			case value.Open:
				dst = append(dst, '{')
			case value.Close:
				dst = append(dst, '}')
			case value.Null:
				dst = append(dst, "NULL"...)
			default:
				var outcome Outcome
				element, outcome, err = convert(element[:0], text)
				dst, all = appendQuoted(dst, element), all|outcome
			}
			return err
		})
		return dst, all, err
	}
}

// fitElements only checks an array's elements, and leaves their rounding to the server.
func fitElements(fit Converter, delimiter byte) Converter {
	if fit == nil {
		return nil
	}
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		var all Outcome
		err := value.WalkArray(bytes.TrimSpace(raw), delimiter, func(token value.Token, text []byte) error {
			if token != value.Element {
				return nil
			}
			_, outcome, err := fit(dst, text)
			all |= outcome
			return err
		})
		if errors.Is(err, value.ErrMalformed) {
			err = errNotArray
		}
		return append(dst, raw...), all, err
	}
}

// enclose replaces the brackets around a list of numbers.
func enclose(open, end byte) Converter {
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		if len(raw) < 2 {
			return dst, 0, value.ErrMalformed
		}
		return append(append(append(dst, open), raw[1:len(raw)-1]...), end), 0, nil
	}
}

// packFloats gives MySQL's form of a vector, for a list of 32-bit floats in any brackets.
func packFloats(dst, raw []byte) ([]byte, Outcome, error) {
	for number := range bytes.SplitSeq(bytes.Trim(raw, "[]{}"), []byte(",")) {
		f, err := strconv.ParseFloat(string(number), 32)
		if err != nil {
			return dst, 0, value.ErrMalformed
		}
		dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f)))
	}
	return dst, 0, nil
}

func asVector(from, into *side) (Converter, error) {
	_, length, _ := splitType(into.Native)
	_, own, _ := splitType(from.Native)
	read := jsonAsArray(false)
	switch {
	case from.is(arrays) && !isNumber(from.Element.Kind):
		return nil, errNoValue
	case from.Kind == schema.Other && from.is(vectors) && length > 0 && own > 0 && (own > length || own < length && into.Kind != schema.Vector):
		return nil, errNoValue
	case from.is(arrays):
		read = nil
	case from.is(binaries), from.Kind == schema.Vector:
		read = vectorAsArray
	}
	fit := chain(read, fitVector(into, length))
	if into.Kind == schema.Vector {
		return chain(fit, packFloats), nil
	}
	return fit, nil
}

// fitVector gives pgvector's text. Its length is exact, and MySQL's a limit.
func fitVector(into *side, length int) Converter {
	narrow := fitFloat(untyped, &schema.Type{Kind: schema.Float32})
	if into.name == "halfvec" {
		narrow = chain(narrow, checkHalf)
	}
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		elements, err := flatElements(raw)
		if err != nil || len(elements) == 0 || length > 0 && (len(elements) > length || len(elements) < length && into.Kind != schema.Vector) {
			return dst, 0, errNotVector
		}
		var all Outcome
		before := byte('[')
		for i, element := range elements {
			if isSpecial(element) {
				return dst, 0, errOutOfRange
			}
			var outcome Outcome
			dst, outcome, err = narrow(append(dst, before), element)
			if err != nil {
				return dst, 0, fmt.Errorf("its element %d: %w", i+1, err)
			}
			all, before = all|outcome, ','
		}
		return append(dst, ']'), all, nil
	}
}

// checkHalf marks a 32-bit float that no 16-bit one equals: those have 11 significant bits, and none below 2^-24.
func checkHalf(dst, raw []byte) ([]byte, Outcome, error) {
	const largest = 65504
	f, err := strconv.ParseFloat(string(raw), 32)
	if err != nil || math.Abs(f) > largest {
		return dst, 0, errOutOfRange
	}
	_, exponent := math.Frexp(f)
	units := math.Ldexp(f, min(11-exponent, 24))
	return append(dst, raw...), substitutedUnless(units == math.Trunc(units)), nil
}
