// Package translate takes a source's value to the family of a user's column: bits to bytes, an array to JSON, text to a shape.
// Its results are in the forms of package value, from which each target goes on with its own steps.
package translate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/coerce"
	"rowrelay/applier/internal/typemap/family"
	"rowrelay/internal/codec"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

// ErrNoValue says of a pair of types, rather than of a value, that the column takes nothing of the source's.
var ErrNoValue = errors.New("no value fits")

const fittedSubstitute = "the nearest value that the column holds stands for one that it doesn't"

// Rules are what a translation needs to know of the target.
type Rules struct {
	// Strict says that the target takes no substitute.
	Strict bool
	// IgnoresLengths says that a column holds values past its declared length.
	IgnoresLengths bool
	// ReadsTextAsBits says that the server reads a text for a column of bits as zeros and ones, and not as a number.
	ReadsTextAsBits bool
	// SRID is the one that the column asks of its shapes although its type doesn't say so, or 0.
	SRID int
	// Element returns the conversion of one element for an array column, and the name of the column's element type.
	// Only a target that has arrays sets it.
	Element func(element schema.Type) (each typemap.Column, name string, err error)
	// ElementFamily is the family of an array column's elements.
	ElementFamily family.Set
}

// Source returns a column's source with its family.
func Source(c *typemap.Column) *family.Type {
	return family.OfSource(c.Source.Type, c.Source.UserTypes)
}

// Restart returns a column of Map without rowrelay's own mapping, to make one into the user's type.
func Restart(c *typemap.Column, from, into *family.Type) typemap.Column {
	// Within these, the servers' own casts keep a value that fits.
	const assignable = family.Numbers | family.Texts | family.Binaries | family.Documents | family.Dates | family.Times | family.Intervals
	return typemap.Column{Name: c.Name, Source: c.Source, Translated: from.Family&into.Family&assignable == 0}
}

// Start starts a column's Convert: it gives the source's value in the plain form of the user's type, which is
// UTF-8 text, bytes, zeros and ones, or digits. The error may be [ErrNoValue].
func (r Rules) Start(c *typemap.Column, from, into *family.Type) error {
	if !family.Pairs(from, into) || !r.sizesMeet(c.Source.Codec(), from, into) {
		return ErrNoValue
	}
	if err := c.DecodePlain(); err != nil {
		return err
	}
	if from.Is(family.Booleans) && into.Is(family.Texts) {
		c.Convert = nil
	}
	if from.Is(family.Sets) && into.Is(family.Arrays|family.Documents) {
		c.Convert = setAsArray(from.Labels)
		c.Substitute = ""
		from = family.OfSource(schema.Type{Kind: schema.Array, Element: &schema.Type{Kind: schema.Enum, Labels: from.Labels}}, nil)
	}
	step, err := r.step(from, into)
	if step == nil {
		return err
	}
	c.Convert = typemap.Chain(c.Convert, c.UnlessKey(step))
	if mayAlter(from, into) {
		noteFitting(c)
	}
	return err
}

// Then adds a step, which may be nil, that fits a value to the user's type.
func Then(c *typemap.Column, fit typemap.Converter) {
	if fit == nil {
		return
	}
	if c.Identity {
		c.Convert = nil
	}
	c.Convert = typemap.Chain(c.Convert, c.UnlessKey(fit))
	c.Identity = false
	noteFitting(c)
}

func noteFitting(c *typemap.Column) {
	if c.Substitute == "" {
		c.Substitute = fittedSubstitute
	} else if !strings.HasSuffix(c.Substitute, fittedSubstitute) {
		c.Substitute += "; " + fittedSubstitute
	}
}

// Finish completes a column's Convert. It returns [ErrNoValue] if the source has only a few values, and the column refuses them all.
func (r Rules) Finish(c *typemap.Column, from, into *family.Type) error {
	c.Finish()
	values := fewValues(c.Source.Codec(), from, into)
	if len(values) == 0 {
		return nil
	}
	for _, raw := range values {
		_, outcome, err := c.Convert(nil, []byte(raw))
		if err == nil && (outcome&typemap.Substituted == 0 || !r.Strict) {
			return nil
		}
	}
	return ErrNoValue
}

// fewValues lists the raw values of a source's type that has only a few, and is empty for any other.
func fewValues(source codec.Codec, from, into *family.Type) []string {
	const lists = family.Texts | family.Binaries | family.Arrays | family.Documents
	switch {
	case from.Is(family.Booleans):
		return []string{"t", "f"}
	case from.Is(family.Sets) && into.Is(lists): // which may take no member, or several
		return nil
	}
	return source.RawLabels(&from.Type)
}

// Result returns the result of [typemap.Adopter.Adopt], given the column and the error of its translation.
func Result(c typemap.Column, existing typemap.Existing, err error) (typemap.Column, error) {
	source := c.Source.Native
	if errors.Is(err, ErrNoValue) {
		mismatch := fmt.Errorf("the column %s is %s, which takes no value of the source's %s", existing.Name, existing.Type, source)
		c.Mismatch = mismatch
		c.Identity = false
		c.Substitute = ""
		c.Convert = func(dst, _ []byte) ([]byte, typemap.Outcome, error) { return dst, 0, mismatch }
		return c, nil
	}
	if err != nil {
		return typemap.Column{}, fmt.Errorf("column %s is %s, and the source's is %s: %w", existing.Name, existing.Type, source, err)
	}
	return c, nil
}

// Respells reports whether a column may read two texts as one value, as it does 7 and 7.0, or a UUID in upper and lower case.
func Respells(from, into *family.Type) bool {
	return from.Is(family.Texts) && !into.Is(family.Texts|family.Enums|family.Sets|family.Binaries)
}

// mayAlter reports whether a translation has substitutes.
func mayAlter(from, into *family.Type) bool {
	return from.Name == "varbit" || into.Is(family.Shapes|family.Vectors|family.Arrays|family.Hstores|family.BitStrings)
}

// step returns the translation between two families that pair, or nil if the plain form serves as it is.
func (r Rules) step(from, into *family.Type) (typemap.Converter, error) {
	switch into.Family {
	case family.Booleans, family.Numbers:
		if from.Is(family.BitStrings) {
			return typemap.Chain(checkBitCount(&from.Type, 0), bitTextAsNumber), nil
		}
	case family.Texts, family.Enums:
		return asUTF8(from, into)
	case family.Binaries:
		return asBytes(from, into)
	case family.BitStrings:
		return r.asBits(from, into), nil
	case family.Documents:
		return asJSON(from), nil
	case family.UUIDs:
		return asUUID(from), nil
	case family.Addresses:
		return asAddress(from, into)
	case family.MACs:
		return asMAC(from, into), nil
	case family.Shapes:
		return r.asShape(from, into)
	case family.Sets:
		return asSet(from)
	case family.Arrays:
		return r.asArray(from)
	case family.Vectors:
		return asVector(from, into)
	case family.Hstores:
		return asHstore(from), nil
	}
	return nil, nil
}

// asUTF8 is for what isn't text yet.
func asUTF8(from, into *family.Type) (typemap.Converter, error) {
	switch {
	case from.Kind == schema.Geometry:
		return nil, ErrNoValue
	case from.Kind == schema.Vector:
		return typemap.Chain(VectorAsArray, enclose('[', ']')), nil
	case from.Is(family.Binaries):
		return coerce.UTF8, nil
	case from.Is(family.UUIDs) && into.Length >= uuidDigits && into.Length < UUIDLength:
		return withoutHyphens, nil
	case from.Is(family.Numbers|family.Years) && into.Is(family.Enums) && !mayPrintAny(from, into.Labels):
		return nil, ErrNoValue
	}
	return nil, nil
}

// mayPrintAny reports whether some label is the text of a number of a type's.
func mayPrintAny(of *family.Type, labels []string) bool {
	return slices.ContainsFunc(labels, func(label string) bool { return mayPrint(of, label) })
}

func mayPrint(of *family.Type, label string) bool {
	digits := coerce.FractionDigits([]byte(label))
	switch {
	case of.Kind == schema.Year:
		return digits == 0 && (len(label) == len("2000") || label == "0")
	case of.Kind == schema.Money:
		return digits == 2
	case of.Kind == schema.Int, of.Precision > 0 && of.Kind == schema.Decimal:
		return digits == max(of.Scale, 0)
	}
	return digits >= 0
}

func asBytes(from, into *family.Type) (typemap.Converter, error) {
	switch {
	case from.Is(family.BitStrings):
		return typemap.Chain(checkWholeBytes(from), typemap.Exactly(value.AppendPackedBits)), nil
	case from.Is(family.UUIDs) && into.Length == UUIDLength:
		return nil, nil // such a column is made for the text
	case from.Is(family.UUIDs):
		return uuidAsBytes, nil
	case from.Is(family.Addresses):
		return addressAsBytes, nil
	case from.Is(family.MACs):
		return macAsBytes, nil
	case from.Is(family.Vectors) && from.Kind != schema.Vector:
		return packFloats, nil
	case from.Is(family.Shapes) && spaceOf(from).encoding == postGIS:
		return hexAsBytes, nil
	case from.Is(family.Shapes) && spaceOf(from).encoding == geometric:
		return nil, ErrNoValue
	}
	return nil, nil
}
