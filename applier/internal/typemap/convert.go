package typemap

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"rowrelay/internal/codec/mysql/charsets"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

var errKeyHasNoEqual = errors.New("the target has no equal for this value, and a substitute could be another row's key")

func copyValue(dst, raw []byte) ([]byte, Outcome, error) { return append(dst, raw...), 0, nil }

// exactly makes a converter of a function that never substitutes.
func exactly(convert func(dst, raw []byte) ([]byte, error)) Converter {
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		dst, err := convert(dst, raw)
		return dst, 0, err
	}
}

func substitutedUnless(exact bool) Outcome {
	if exact {
		return 0
	}
	return Substituted
}

// chain feeds first's result to second, using the end of dst as scratch space. Either may be nil.
func chain(first, second Converter) Converter {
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

// unlessKey returns a converter whose substitutes may be real values too. In a key it refuses them.
func (c *Column) unlessKey(convert Converter) Converter {
	if !c.key {
		return convert
	}
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		out, outcome, err := convert(dst, raw)
		if err == nil && outcome&Substituted != 0 {
			return dst, 0, errKeyHasNoEqual
		}
		return out, outcome, err
	}
}

// decodeText converts a MySQL column's text to UTF-8.
func (c *Column) decodeText(charsetName string) error {
	charset, err := charsets.Named(charsetName)
	if err != nil {
		return err
	}
	decode := charset.AppendUTF8
	c.Substitute = "U+FFFD stands for a character that the target can't hold"
	if c.key {
		decode = charset.AppendDistinct
		c.Substitute = "U+FFFF and two hex digits stand for each byte of a character that the target can't hold or tell from another"
	}
	c.Convert = func(dst, raw []byte) ([]byte, Outcome, error) {
		dst, exact := decode(dst, raw)
		return dst, substitutedUnless(exact), nil
	}
	return nil
}

// withoutNUL replaces the NULs in what a converter gives, since PostgreSQL's text has none.
func (c *Column) withoutNUL(convert Converter) Converter {
	replacement := []byte("\uFFFD")
	if c.key {
		replacement = []byte("\uFFFF00")
	}
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		start := len(dst)
		dst, outcome, err := convert(dst, raw)
		if err != nil || bytes.IndexByte(dst[start:], 0) < 0 {
			return dst, outcome, err
		}
		return append(dst[:start], bytes.ReplaceAll(dst[start:], []byte{0}, replacement)...), outcome | Substituted, nil
	}
}

// labelText converts a MySQL ENUM or SET to its text. Where that is the empty text
// for two values, the one that isn't MySQL's own reading of it is a substitute.
func (c *Column) labelText() {
	labels, key, isSet := c.source.Labels, c.key, c.source.Kind == schema.Set
	text := value.AppendEnum
	if isSet {
		text = value.AppendSet
	}
	c.Convert = exactly(func(dst, raw []byte) ([]byte, error) { return text(dst, raw, labels) })
	if !slices.Contains(labels, "") {
		return
	}
	source := c.source
	c.Substitute = "the empty label can't be told from no label"
	c.Convert = func(dst, raw []byte) ([]byte, Outcome, error) {
		dst, err := text(dst, raw, labels)
		if err != nil || !value.HidesLabel(raw, source) {
			return dst, 0, err
		}
		if key {
			dst = append(dst, "\uFFFF"...)
		}
		return dst, Substituted, nil
	}
}

func boolAsNumber(dst, raw []byte) ([]byte, Outcome, error) {
	switch string(raw) {
	case "t":
		return append(dst, '1'), 0, nil
	case "f":
		return append(dst, '0'), 0, nil
	}
	return dst, 0, value.ErrMalformed
}

func bitsAsText(length int) Converter {
	return exactly(func(dst, raw []byte) ([]byte, error) { return value.AppendBitText(dst, raw, length) })
}

func bitsAsNumber(dst, raw []byte) ([]byte, Outcome, error) {
	if len(raw) > 8 {
		return dst, 0, value.ErrMalformed
	}
	var n uint64
	for _, b := range raw {
		n = n<<8 | uint64(b)
	}
	return strconv.AppendUint(dst, n, 10), 0, nil
}

// isSpecial reports whether PostgreSQL's number is NaN or an infinity.
func isSpecial(raw []byte) bool {
	return string(raw) == "NaN" || string(raw) == "Infinity" || string(raw) == "-Infinity"
}
