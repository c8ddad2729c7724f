package pgtypes

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/coerce"
	"rowrelay/applier/internal/typemap/family"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

// fitOther is for the types that have no kind of their own.
func (f *fitter) fitOther(source *schema.Type, into *family.Type) typemap.Converter {
	compound := f.compounds[into.Native]
	switch {
	case into.Is(family.Texts) && source == coerce.Untyped:
		return typemap.Checked(oneByte.Match, errors.New("the value is longer than the column's one byte"))
	case into.Is(family.Texts) && (source.Base != "char" || source.Kind == schema.Text):
		return coerce.ByteLength(1)
	case into.Is(family.Opaque), source == coerce.Untyped && into.Is(family.Shapes|family.Vectors|family.Hstores):
		return f.fitOpaque(&into.Type)
	case into.Is(family.Multiranges):
		compound = f.compounds[compound.parts[0]]
	case !into.Is(family.Composites | family.Ranges):
		return nil
	}
	fits := make([]typemap.Converter, len(compound.parts))
	for i, part := range compound.parts {
		fits[i] = f.fit(coerce.Untyped, f.usersType(ParseType(part)))
	}
	var check typemap.Converter
	if source.Kind == schema.Text {
		count := len(fits)
		if into.Is(family.Ranges) {
			count = 2
		}
		check = typemap.Checked(func(raw []byte) bool {
			hasAllParts := into.Is(family.Multiranges) || string(raw) == "empty" || len(splitParts(raw, false)) == count
			return compoundTexts[into.Family].Match(raw) && hasAllParts
		}, errNotCompound)
	}
	if allNil(fits) {
		return check
	}
	return typemap.Chain(check, fitParts(fits, !into.Is(family.Composites)))
}

var (
	// oneByte is the text of a "char", which prints a byte beyond ASCII in octal.
	oneByte = regexp.MustCompile(`^([\x00-\x7f]?|\\[23][0-7][0-7])$`)

	errNotCompound = errors.New("the value isn't the text of a composite or a range such as the column holds")
	compoundTexts  = map[family.Set]*regexp.Regexp{
		family.Composites:  regexp.MustCompile(`(?s)^\(.*\)$`),
		family.Ranges:      regexp.MustCompile(`(?s)^(empty|[(\[].*,.*[)\]])$`),
		family.Multiranges: regexp.MustCompile(`(?s)^\{([(\[].*,.*[)\]])?\}$`),
	}
)

func allNil(fits []typemap.Converter) bool {
	return !slices.ContainsFunc(fits, func(fit typemap.Converter) bool { return fit != nil })
}

var errNotArray = errors.New("the column holds arrays, and the value isn't one")

// fitElements only checks an array's elements, and leaves their rounding to the server.
func fitElements(fit typemap.Converter, delimiter byte) typemap.Converter {
	if fit == nil {
		return nil
	}
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		var all typemap.Outcome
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

// fitParts only checks the fields of a composite, or the bounds of ranges, and leaves their rounding to the server.
func fitParts(fits []typemap.Converter, areBounds bool) typemap.Converter {
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		var all typemap.Outcome
		for i, part := range splitParts(raw, areBounds) {
			fit := fits[i%len(fits)]
			if fit == nil || len(part) == 0 {
				continue
			}
			_, outcome, err := fit(dst, part)
			if err != nil {
				return dst, 0, fmt.Errorf("its part %d: %w", i+1, err)
			}
			all |= outcome
		}
		return append(dst, raw...), all, nil
	}
}

// splitParts unquotes what lies between the commas of (a,b), [a,b) or {[a,b),[c,d)}. NULL is nil.
func splitParts(raw []byte, areBounds bool) [][]byte {
	if len(raw) < 2 || string(raw) == "empty" {
		return nil
	}
	inner := raw[1 : len(raw)-1]
	parts := [][]byte{nil}
	quoted := false
	for i := 0; i < len(inner); i++ {
		b := inner[i]
		last := len(parts) - 1
		switch {
		case i+1 < len(inner) && (b == '\\' || quoted && b == '"' && inner[i+1] == '"'):
			i++
			parts[last] = append(parts[last], inner[i])
		case b == '"':
			quoted = !quoted
			if parts[last] == nil {
				parts[last] = []byte{}
			}
		case !quoted && b == ',':
			parts = append(parts, nil)
		case quoted || !areBounds || strings.IndexByte("()[]", b) < 0: // the brackets of a range are no part of its bounds
			parts[last] = append(parts[last], b)
		}
	}
	return parts
}
