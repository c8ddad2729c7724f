package pgtypes

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"slices"
	"unicode/utf8"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

// canonical is a [Comparison.Canonical].
type canonical = func(dst, data []byte) []byte

// acrossEncodings returns one spelling for what PostgreSQL prints otherwise in another encoding, or nil if a type has nothing such.
// Keys and lexemes are sorted by their bytes, and SQL_ASCII pads to a number of bytes.
func (s *storage) acrossEncodings(of *schema.Type) canonical {
	switch {
	case of.Element != nil:
		return canonicalElements(s.acrossEncodings(of.Element), value.Delimiter(of.Element.Base))
	case of.Kind == schema.Text && of.Base == "bpchar" && of.Length > 0:
		return trimPadding
	case of.Kind == schema.JSON && of.Base == "jsonb":
		return unlessASCII(sortJSONKeys)
	}
	parts, form := s.madeOf(of)
	switch {
	case form == schema.DomainForm:
		return s.acrossEncodings(parts[0])
	case form == schema.CompositeForm:
		fields := make([]canonical, len(parts))
		for i, part := range parts {
			fields[i] = s.acrossEncodings(part)
		}
		return canonicalFields(fields)
	case of.Base == "hstore":
		return unlessASCII(sortPairs)
	case of.Base == "tsvector":
		return unlessASCII(sortLexemes)
	}
	return nil
}

func isBeyondASCII(b byte) bool { return b >= utf8.RuneSelf }

// unlessASCII spares the work for a text that is the same in every encoding.
func unlessASCII(respell canonical) canonical {
	return func(dst, data []byte) []byte {
		if !slices.ContainsFunc(data, isBeyondASCII) {
			return append(dst, data...)
		}
		return respell(dst, data)
	}
}

// appendPart keeps the parts of a value apart by their lengths.
func appendPart(dst, part []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(part))), part...)
}

func canonicalElements(each canonical, delimiter byte) canonical {
	if each == nil {
		return nil
	}
	return func(dst, data []byte) []byte {
		bounds, _, _ := bytes.Cut(data, []byte("{"))
		out := appendPart(dst, bounds)
		var element []byte
		err := value.WalkArray(data, delimiter, func(token value.Token, text []byte) error {
			out = append(out, byte(token))
			if token == value.Element {
				element = each(element[:0], text)
				out = appendPart(out, element)
			}
			return nil
		})
		if err != nil {
			return append(dst, data...)
		}
		return out
	}
}

func canonicalFields(fields []canonical) canonical {
	if !slices.ContainsFunc(fields, func(field canonical) bool { return field != nil }) {
		return nil
	}
	return func(dst, data []byte) []byte {
		for i, part := range splitParts(data, false) {
			if part == nil {
				dst = append(dst, byte(value.Null))
				continue
			}
			if i < len(fields) && fields[i] != nil {
				part = fields[i](nil, part)
			}
			dst = appendPart(append(dst, byte(value.Element)), part)
		}
		return dst
	}
}

// hasKeyBeyondASCII takes a document as jsonb prints it, with each key's colon right after its quote.
func hasKeyBeyondASCII(document []byte) bool {
	quoted := false
	beyond := false
	for i := 0; i < len(document); i++ {
		switch b := document[i]; {
		case b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case quoted:
			beyond = beyond || isBeyondASCII(b)
		case b == ':' && beyond:
			return true
		default:
			beyond = false
		}
	}
	return false
}

func sortJSONKeys(dst, data []byte) []byte {
	if !hasKeyBeyondASCII(data) {
		return append(dst, data...)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var document any
	if err := decoder.Decode(&document); err != nil {
		return append(dst, data...)
	}
	sorted, err := json.Marshal(document)
	if err != nil {
		return append(dst, data...)
	}
	return append(dst, sorted...)
}

func sortPairs(dst, data []byte) []byte {
	var pairs [][]byte
	err := value.WalkHstore(data, func(key, text []byte, null bool) {
		pair := appendPart(nil, key)
		if !null {
			pair = appendPart(pair, text)
		}
		pairs = append(pairs, pair)
	})
	if err != nil {
		return append(dst, data...)
	}
	return appendSorted(dst, pairs)
}

func sortLexemes(dst, data []byte) []byte {
	var lexemes [][]byte
	quoted := false
	start := 0
	for i, b := range data {
		quoted = quoted != (b == '\'')
		if b == ' ' && !quoted {
			lexemes = append(lexemes, data[start:i])
			start = i + 1
		}
	}
	return appendSorted(dst, append(lexemes, data[start:]))
}

func appendSorted(dst []byte, parts [][]byte) []byte {
	slices.SortFunc(parts, bytes.Compare)
	for _, part := range parts {
		dst = appendPart(dst, part)
	}
	return dst
}
