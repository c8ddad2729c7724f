package translate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/coerce"
	"rowrelay/applier/internal/typemap/family"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

// Every kind of list goes by way of an array's text.

var (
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

func setAsArray(labels []string) typemap.Converter {
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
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

// VectorAsArray gives an array's text for a Vector.
func VectorAsArray(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	if len(raw)%4 != 0 {
		return dst, 0, value.ErrMalformed
	}
	dst = append(dst, '{')
	for i := 0; i < len(raw); i += 4 {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = strconv.AppendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(raw[i:]))), 'g', -1, 32)
	}
	return append(dst, '}'), 0, nil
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

func asSet(from *family.Type) (typemap.Converter, error) {
	switch {
	case from.Is(family.Documents):
		return typemap.Chain(jsonAsArray(false), joinLabels), nil
	case !from.Is(family.Arrays):
		return nil, nil
	case from.Element.Kind == schema.Text, from.Element.Kind == schema.Enum:
		return joinLabels, nil
	}
	return nil, ErrNoValue
}

func joinLabels(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	labels, err := flatElements(raw)
	for _, label := range labels {
		if len(label) == 0 || bytes.IndexByte(label, ',') >= 0 {
			return dst, 0, coerce.ErrNoLabel
		}
	}
	return append(dst, bytes.Join(labels, []byte(","))...), 0, err
}

// asArray converts each element as a column of its type would be.
func (r Rules) asArray(from *family.Type) (typemap.Converter, error) {
	var read typemap.Converter
	element := from.Element
	switch {
	case from.Is(family.Texts):
		return nil, nil
	case from.Kind == schema.Vector:
		read = VectorAsArray
		element = &schema.Type{Kind: schema.Float32, Base: "float4"}
	case from.Is(family.Vectors):
		read = enclose('{', '}')
		element = &schema.Type{Kind: schema.Float32, Base: "float4"}
	case from.Is(family.Documents) && r.ElementFamily == family.Documents:
		read = jsonAsArray(true)
		element = &schema.Type{Kind: schema.JSON, Base: "json"}
	case from.Is(family.Documents) && r.ElementFamily == family.Binaries:
		return nil, ErrNoValue
	case from.Is(family.Documents):
		read = jsonAsArray(false)
		element = &plainText
	}
	each, name, err := r.Element(*element)
	if err != nil {
		return nil, err
	}
	before, after := value.Delimiter(element.Base), value.Delimiter(name)
	if each.Identity && before == after {
		return read, nil
	}
	return typemap.Chain(read, convertElements(each.Convert, before, after)), nil
}

func convertElements(convert typemap.Converter, before, after byte) typemap.Converter {
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		if value.HasBounds(raw) {
			dst = append(dst, raw[:bytes.IndexByte(raw, '=')+1]...)
		}
		var all typemap.Outcome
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
				var outcome typemap.Outcome
				element, outcome, err = convert(element[:0], text)
				dst = appendQuoted(dst, element)
				all |= outcome
			}
			return err
		})
		return dst, all, err
	}
}

// enclose replaces the brackets around a list of numbers.
func enclose(open, end byte) typemap.Converter {
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		if len(raw) < 2 {
			return dst, 0, value.ErrMalformed
		}
		dst = append(dst, open)
		dst = append(dst, raw[1:len(raw)-1]...)
		return append(dst, end), 0, nil
	}
}

// packFloats gives MySQL's form of a vector, for a list of 32-bit floats in any brackets.
func packFloats(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	for number := range bytes.SplitSeq(bytes.Trim(raw, "[]{}"), []byte(",")) {
		f, err := strconv.ParseFloat(string(number), 32)
		if err != nil {
			return dst, 0, value.ErrMalformed
		}
		dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f)))
	}
	return dst, 0, nil
}

func asVector(from, into *family.Type) (typemap.Converter, error) {
	_, length, _ := typemap.SplitType(into.Native)
	_, own, _ := typemap.SplitType(from.Native)
	read := jsonAsArray(false)
	switch {
	case from.Is(family.Arrays) && !typemap.IsNumber(from.Element.Kind):
		return nil, ErrNoValue
	case from.Kind == schema.Other && from.Is(family.Vectors) && own > 0 && !holdsDimensions(into, length, own):
		return nil, ErrNoValue
	case from.Is(family.Arrays):
		read = nil
	case from.Is(family.Binaries), from.Kind == schema.Vector:
		read = VectorAsArray
	}
	fit := typemap.Chain(read, fitVector(into, length))
	if into.Kind == schema.Vector {
		return typemap.Chain(fit, packFloats), nil
	}
	return fit, nil
}

// holdsDimensions reports whether a column of a declared length takes a vector of so many numbers.
// The length of the kind Vector is a limit, and that of any other type is exact.
func holdsDimensions(into *family.Type, length, count int) bool {
	return length <= 0 || count == length || count < length && into.Kind == schema.Vector
}

// fitVector gives a vector's text, such as [1,2.5].
func fitVector(into *family.Type, length int) typemap.Converter {
	narrow := coerce.Float(coerce.Untyped, &schema.Type{Kind: schema.Float32})
	if into.Name == "halfvec" {
		narrow = typemap.Chain(narrow, checkHalf)
	}
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		elements, err := flatElements(raw)
		if err != nil || len(elements) == 0 || !holdsDimensions(into, length, len(elements)) {
			return dst, 0, errNotVector
		}
		var all typemap.Outcome
		before := byte('[')
		for i, element := range elements {
			if coerce.IsSpecial(element) {
				return dst, 0, coerce.ErrOutOfRange
			}
			var outcome typemap.Outcome
			dst, outcome, err = narrow(append(dst, before), element)
			if err != nil {
				return dst, 0, fmt.Errorf("its element %d: %w", i+1, err)
			}
			all |= outcome
			before = ','
		}
		return append(dst, ']'), all, nil
	}
}

// checkHalf marks a 32-bit float that no 16-bit one equals: those have 11 significant bits, and none below 2^-24.
func checkHalf(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	const largest = 65504
	f, err := strconv.ParseFloat(string(raw), 32)
	if err != nil || math.Abs(f) > largest {
		return dst, 0, coerce.ErrOutOfRange
	}
	_, exponent := math.Frexp(f)
	units := math.Ldexp(f, min(11-exponent, 24))
	return append(dst, raw...), typemap.SubstitutedUnless(units == math.Trunc(units)), nil
}
