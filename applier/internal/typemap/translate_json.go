package typemap

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"

	"rowrelay/internal/value"
	"rowrelay/schema"
)

var (
	errNotJSON   = errors.New("the column holds JSON, and the value isn't a document")
	errNotList   = errors.New("the column holds a list, and the value isn't a JSON list of strings, numbers or booleans")
	errNotHstore = errors.New("the column holds an hstore, and the value isn't one, or an object of strings")
)

// asJSON takes text and bytes for a document. Any other value becomes one.
func asJSON(from *side) Converter {
	switch {
	case from.is(documents):
		return nil
	case from.is(booleans):
		return func(dst, raw []byte) ([]byte, Outcome, error) {
			return strconv.AppendBool(dst, string(raw) == "1"), 0, nil
		}
	case from.is(arrays):
		return arrayAsJSON(from.Element)
	case from.Kind == schema.Vector:
		return chain(vectorAsArray, chain(enclose('[', ']'), requireJSON))
	case from.is(hstores):
		return hstoreAsJSON
	case from.is(printed):
		return func(dst, raw []byte) ([]byte, Outcome, error) { return appendJSONString(dst, raw), 0, nil }
	case from.is(binaries):
		return chain(requireUTF8, requireJSON)
	}
	return requireJSON
}

func requireJSON(dst, raw []byte) ([]byte, Outcome, error) {
	if !json.Valid(raw) {
		return dst, 0, errNotJSON
	}
	return append(dst, raw...), 0, nil
}

func appendJSONString(dst, text []byte) []byte {
	quoted, _ := json.Marshal(string(text)) // a string always has a form in JSON
	return append(dst, quoted...)
}

// arrayAsJSON gives nested lists. Bounds have no place in them.
func arrayAsJSON(element *schema.Type) Converter {
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		previous := value.Open
		err := value.WalkArray(raw, value.Delimiter(element.Base), func(token value.Token, text []byte) error {
			if previous != value.Open && token != value.Close {
				dst = append(dst, ',')
			}
			previous = token
			dst = appendJSONToken(dst, token, text, element.Kind)
			return nil
		})
		if err == nil && value.HasBounds(raw) {
			err = errors.New("the column holds JSON, and the array doesn't start at 1")
		}
		return dst, 0, err
	}
}

func appendJSONToken(dst []byte, token value.Token, text []byte, kind schema.Kind) []byte {
	switch {
	case token == value.Open:
		return append(dst, '[')
	case token == value.Close:
		return append(dst, ']')
	case token == value.Null:
		return append(dst, "null"...)
	case kind == schema.Bool:
		return strconv.AppendBool(dst, string(text) == "t")
	case kind == schema.JSON, isNumber(kind) && isNumeral(text):
		return append(dst, text...)
	}
	return appendJSONString(dst, text)
}

// jsonAsArray reads a list. With ofDocuments its elements stay JSON, and may be anything.
func jsonAsArray(ofDocuments bool) Converter {
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		var elements []json.RawMessage
		if json.Unmarshal(raw, &elements) != nil || elements == nil {
			return dst, 0, errNotList
		}
		dst = append(dst, '{')
		for _, element := range elements {
			switch {
			case ofDocuments:
				dst = appendQuoted(dst, element)
			case string(element) == "null":
				dst = append(dst, "NULL"...)
			case element[0] == '[', element[0] == '{':
				return dst, 0, errNotList
			default:
				dst = appendQuoted(dst, []byte(unquoted(element)))
			}
			dst = append(dst, ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), '}'), 0, nil
	}
}

func hstoreAsJSON(dst, raw []byte) ([]byte, Outcome, error) {
	dst = append(dst, '{')
	err := value.WalkHstore(raw, func(key, text []byte, null bool) {
		dst = append(appendJSONString(dst, key), ':')
		if null {
			dst = append(dst, "null,"...)
		} else {
			dst = append(appendJSONString(dst, text), ',')
		}
	})
	return append(bytes.TrimSuffix(dst, []byte(",")), '}'), 0, err
}

func asHstore(from *side) Converter {
	switch {
	case from.is(documents):
		return jsonAsHstore
	case from.is(texts):
		return checkHstore
	}
	return nil
}

func jsonAsHstore(dst, raw []byte) ([]byte, Outcome, error) {
	var members map[string]*string
	if json.Unmarshal(raw, &members) != nil || members == nil {
		return dst, 0, errNotHstore
	}
	for i, key := range slices.Sorted(maps.Keys(members)) {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = append(appendQuoted(dst, []byte(key)), "=>"...)
		if members[key] == nil {
			dst = append(dst, "NULL"...)
		} else {
			dst = appendQuoted(dst, []byte(*members[key]))
		}
	}
	return dst, substitutedUnless(!repeatsKey(raw)), nil
}

// checkHstore marks a text that has a key twice, or isn't spelled as the type prints its values.
func checkHstore(dst, raw []byte) ([]byte, Outcome, error) {
	seen, repeats := map[string]bool{}, false
	err := value.WalkHstore(raw, func(key, _ []byte, _ bool) {
		repeats = repeats || seen[string(key)]
		seen[string(key)] = true
	})
	if err != nil && !bytes.Contains(raw, []byte("=>")) {
		return dst, 0, errNotHstore
	}
	return append(dst, raw...), substitutedUnless(err == nil && !repeats), nil
}
