package translate

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/internal/typemap/coerce"
	"rowrelay/applier/internal/typemap/family"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

var (
	errNotJSON   = errors.New("the column holds JSON, and the value isn't a document")
	errNotList   = errors.New("the column holds a list, and the value isn't a JSON list of strings, numbers or booleans")
	errNotHstore = errors.New("the column holds an hstore, and the value isn't one, or an object of strings")
)

// asJSON takes text and bytes for a document. Any other value becomes one.
func asJSON(from *family.Type) typemap.Converter {
	switch {
	case from.Is(family.Documents):
		return nil
	case from.Is(family.Booleans):
		return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
			return strconv.AppendBool(dst, string(raw) == "1"), 0, nil
		}
	case from.Is(family.Arrays):
		return arrayAsJSON(from.Element)
	case from.Kind == schema.Vector:
		return typemap.Chain(VectorAsArray, enclose('[', ']'), requireJSON)
	case from.Is(family.Hstores):
		return hstoreAsJSON
	case from.Is(family.Printed):
		return func(dst, raw []byte) ([]byte, typemap.Outcome, error) { return appendJSONString(dst, raw), 0, nil }
	case from.Is(family.Binaries):
		return typemap.Chain(coerce.UTF8, requireJSON)
	}
	return requireJSON
}

func requireJSON(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	if !json.Valid(raw) {
		return dst, 0, errNotJSON
	}
	return append(dst, raw...), 0, nil
}

func appendJSONString(dst, text []byte) []byte {
	quoted, _ := json.Marshal(string(text)) // a string always has a form in JSON
	return append(dst, quoted...)
}

// arrayAsJSON gives nested lists. They can't hold an array's bounds.
func arrayAsJSON(element *schema.Type) typemap.Converter {
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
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
	case kind == schema.JSON, typemap.IsNumber(kind) && typemap.IsNumeral(text):
		return append(dst, text...)
	}
	return appendJSONString(dst, text)
}

// jsonAsArray reads a list. With ofDocuments its elements stay JSON, and may be anything.
func jsonAsArray(ofDocuments bool) typemap.Converter {
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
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
				dst = appendQuoted(dst, []byte(coerce.Unquoted(element)))
			}
			dst = append(dst, ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), '}'), 0, nil
	}
}

func hstoreAsJSON(dst, raw []byte) ([]byte, typemap.Outcome, error) {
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

func asHstore(from *family.Type) typemap.Converter {
	switch {
	case from.Is(family.Documents):
		return jsonAsHstore
	case from.Is(family.Texts):
		return checkHstore
	}
	return nil
}

func jsonAsHstore(dst, raw []byte) ([]byte, typemap.Outcome, error) {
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
	return dst, typemap.SubstitutedUnless(!coerce.RepeatsKey(raw)), nil
}

// checkHstore marks a text that has a key twice, or isn't spelled as the type prints its values.
func checkHstore(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	seen := map[string]bool{}
	repeats := false
	err := value.WalkHstore(raw, func(key, _ []byte, _ bool) {
		repeats = repeats || seen[string(key)]
		seen[string(key)] = true
	})
	if err != nil && !bytes.Contains(raw, []byte("=>")) {
		return dst, 0, errNotHstore
	}
	return append(dst, raw...), typemap.SubstitutedUnless(err == nil && !repeats), nil
}
