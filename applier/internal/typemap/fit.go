package typemap

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"rowrelay/internal/codec/mysql/charsets"
	"rowrelay/schema"
)

var (
	errNotUTF8 = errors.New("the column holds text, and the value's bytes aren't UTF-8")
	errNoLabel = errors.New("the value isn't among the column's labels")

	errHiddenLabel = errors.New(`the server's catalog shows an emoji in a label as "?", so it doesn't tell whether the column has this one`)
)

// fitLength refuses a text that is too long: both servers cut trailing spaces without a word.
func fitLength(length int, dropsSpaces bool) Converter {
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		if len(raw) > length && utf8.RuneCount(raw) > length {
			return dst, 0, fmt.Errorf("the value is longer than the column's %d characters", length)
		}
		if trimmed := bytes.TrimRight(raw, " "); dropsSpaces && len(trimmed) < len(raw) {
			return append(dst, trimmed...), Substituted, nil
		}
		return append(dst, raw...), 0, nil
	}
}

// fitByteLength refuses what a server would cut without a word: the rest of a name, or spaces at the end of a TEXT.
func fitByteLength(limit int) Converter {
	if limit == 0 {
		return nil
	}
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		if len(raw) > limit {
			return dst, 0, fmt.Errorf("the value is longer than the column's %d bytes", limit)
		}
		return append(dst, raw...), 0, nil
	}
}

var largeTypeBytes = map[string]int{
	"tinytext": 1<<8 - 1, "text": 1<<16 - 1, "mediumtext": 1<<24 - 1,
	"tinyblob": 1<<8 - 1, "blob": 1<<16 - 1, "mediumblob": 1<<24 - 1,
}

func fitMySQLText(source, into *schema.Type) (Converter, error) {
	charset, err := charsets.Named(into.Charset)
	if err != nil {
		return nil, err
	}
	var fit Converter
	if declaredBytes(into, 1) != unbounded {
		fit = fitLength(into.Length, into.Base == "char")
	}
	if source.Base == "bpchar" && into.Base == "char" {
		fit = chain(func(dst, raw []byte) ([]byte, Outcome, error) {
			return append(dst, bytes.TrimRight(raw, " ")...), 0, nil
		}, fit)
	}
	encode := func(dst, raw []byte) ([]byte, Outcome, error) {
		dst, exact := charset.AppendEncoded(dst, raw)
		return dst, substitutedUnless(exact), nil
	}
	return chain(chain(fit, encode), fitByteLength(largeTypeBytes[into.Base])), nil
}

// fitBytes pads for BINARY(n).
func fitBytes(into *schema.Type) Converter {
	length := into.Length
	if into.Base != "binary" {
		return fitByteLength(max(length, largeTypeBytes[into.Base]))
	}
	return chain(fitByteLength(length), func(dst, raw []byte) ([]byte, Outcome, error) {
		return append(append(dst, raw...), make([]byte, max(length-len(raw), 0))...), substitutedUnless(len(raw) >= length), nil
	})
}

// fitLabels gives the number of an ENUM or the mask of a SET. Labels must match exactly.
// A SET has each member once, and in its own order, which alters any list but another SET.
func fitLabels(source, into *schema.Type) Converter {
	numbers, isSet := map[string]uint64{}, into.Kind == schema.Set
	for i, label := range into.Labels {
		if numbers[label] = uint64(i) + 1; isSet {
			numbers[label] = 1 << i
		}
	}
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		n, ok := numbers[string(raw)]
		inOrder := true
		if isSet {
			n, ok = 0, true
			for label := range bytes.SplitSeq(raw, []byte(",")) {
				member, found := numbers[string(label)]
				inOrder = inOrder && (member > n || len(raw) == 0 || source.Kind == schema.Set)
				n, ok = n|member, ok && (found || len(raw) == 0)
			}
		}
		switch {
		case ok:
			return strconv.AppendUint(dst, n, 10), substitutedUnless(inOrder), nil
		case len(raw) == 0:
			return append(dst, '0'), Lenient, nil
		case hidesLabels(into) && bytes.ContainsFunc(raw, isHiddenInLabels):
			return dst, 0, errHiddenLabel
		}
		return dst, 0, errNoLabel
	}
}

// isHiddenInLabels holds for the characters that MySQL's catalog, which is in utf8mb3, shows as "?".
func isHiddenInLabels(r rune) bool { return utf8.RuneLen(r) == utf8.UTFMax }

// hidesLabels reports whether a type from MySQL's catalog may have such a character. A table from a dump really has the "?".
func hidesLabels(of *schema.Type) bool {
	return of.Charset == "utf8mb4" && of.Labels != nil && strings.Contains(of.Native, "?")
}

func requireUTF8(dst, raw []byte) ([]byte, Outcome, error) {
	if !utf8.Valid(raw) {
		return dst, 0, errNotUTF8
	}
	return append(dst, raw...), 0, nil
}
