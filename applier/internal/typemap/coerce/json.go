package coerce

import (
	"bytes"
	"encoding/json"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// JSONKeys marks a document of which a binary JSON type would drop a member. It is nil for a source of jsonb, which has none such.
func JSONKeys(source *schema.Type) typemap.Converter {
	if source.Base == "jsonb" {
		return nil
	}
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		return append(dst, raw...), typemap.SubstitutedUnless(!RepeatsKey(raw)), nil
	}
}

// RepeatsKey reports whether some object has a key twice. It leaves what is no JSON to the server.
func RepeatsKey(document []byte) bool {
	type member struct {
		object int
		key    string
	}
	seen := map[member]bool{}
	// An object is known by the length of the text from its brace on.
	var open []int
	var lastString []byte
	for len(document) > 0 {
		token := document[:JSONTokenLength(document)]
		switch {
		case token[0] == '"':
			lastString = token
		case token[0] == '{':
			open = append(open, len(document))
		case token[0] == '}' && len(open) > 0:
			open = open[:len(open)-1]
		case token[0] == ':' && len(open) > 0:
			m := member{open[len(open)-1], Unquoted(lastString)}
			if seen[m] {
				return true
			}
			seen[m] = true
		}
		document = document[len(token):]
	}
	return false
}

// Unquoted returns the text of a JSON string, and any other token as it is.
func Unquoted(token []byte) string {
	var text string
	if bytes.IndexByte(token, '\\') < 0 || json.Unmarshal(token, &text) != nil {
		return string(bytes.Trim(token, `"`))
	}
	return text
}

// JSONTokenLength measures the string, number, word or single byte at the start of text.
func JSONTokenLength(text []byte) int {
	i := 1
	switch {
	case text[0] == '"':
		for ; i < len(text) && text[i] != '"'; i++ {
			if text[i] == '\\' {
				i++
			}
		}
		return min(i+1, len(text))
	case isWordByte(text[0]):
		for i < len(text) && isWordByte(text[i]) {
			i++
		}
	}
	return i
}

func isWordByte(b byte) bool {
	return '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || b == '-' || b == '+' || b == '.' || b == 'E'
}
