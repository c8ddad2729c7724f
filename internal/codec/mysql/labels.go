package mysql

import (
	"math/bits"
	"slices"
	"strconv"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

// RawLabels returns an ENUM's numbers, or a SET's masks.
func (Codec) RawLabels(t *schema.Type) []string {
	raw := make([]string, len(t.Labels))
	for i := range raw {
		n := uint64(i) + 1
		if t.Kind == schema.Set {
			n = 1 << i
		}
		raw[i] = strconv.FormatUint(n, 10)
	}
	return raw
}

// labelDecoder gives the text of an ENUM or a SET. With an empty label, two values have the same text.
// The one that MySQL wouldn't read that text as is then a substitute, and gets the mark at its end.
func labelDecoder(t *schema.Type, mark string) value.Decoder {
	labels := t.Labels
	isSet := t.Kind == schema.Set
	hasEmptyLabel := slices.Contains(labels, "")

	var decoder value.Decoder
	if hasEmptyLabel {
		decoder.Substitute = "the empty label can't be told from no label"
	}
	decoder.Append = func(dst, raw []byte) (out []byte, exact bool, err error) {
		if isSet {
			out, err = AppendSet(dst, raw, labels)
		} else {
			out, err = AppendEnum(dst, raw, labels)
		}
		if err != nil || !hasEmptyLabel {
			return out, true, err
		}
		n, _ := value.ParseUint(raw) // it has just been read without an error
		if isSet && startsWithEmptyLabel(n, labels) || !isSet && n == 0 {
			return append(out, mark...), false, nil
		}
		return out, true, nil
	}
	return decoder
}

func startsWithEmptyLabel(mask uint64, labels []string) bool {
	first := bits.TrailingZeros64(mask)
	return first < len(labels) && labels[first] == ""
}

// AppendEnum appends the label of an ENUM. The invalid value, 0, is the empty text.
func AppendEnum(dst, raw []byte, labels []string) ([]byte, error) {
	n, err := value.ParseUint(raw)
	if err != nil || n > uint64(len(labels)) {
		return dst, value.Malformed("ENUM number")
	}
	if n == 0 {
		return dst, nil
	}
	return append(dst, labels[n-1]...), nil
}

// AppendSet appends the labels of a SET, joined by commas as the server does it: an empty label at the start leaves no trace.
func AppendSet(dst, raw []byte, labels []string) ([]byte, error) {
	mask, err := value.ParseUint(raw)
	if err != nil || bits.Len64(mask) > len(labels) {
		return dst, value.Malformed("SET mask")
	}
	for start := len(dst); mask != 0; mask &= mask - 1 {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(dst, labels[bits.TrailingZeros64(mask)]...)
	}
	return dst, nil
}
