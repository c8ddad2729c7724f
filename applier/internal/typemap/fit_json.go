package typemap

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"

	"rowrelay/schema"
)

// checkJSONNumbers marks a document with a number that MySQL's JSON holds only as the nearest double.
func checkJSONNumbers(dst, raw []byte) ([]byte, Outcome, error) {
	var outcome Outcome
	for rest := raw; len(rest) > 0; {
		token := rest[:jsonTokenLength(rest)]
		rest = rest[len(token):]
		switch {
		case !isJSONNumber(token):
		case bytes.ContainsAny(token, "eE"):
			f, _ := strconv.ParseFloat(string(token), 64)
			outcome |= substitutedUnless(sameNumber(token, strconv.AppendFloat(nil, f, 'g', -1, 64)))
		case len(token) > maxDecimalDigits+len("-."):
			return dst, 0, errOutOfRange
		}
	}
	return append(dst, raw...), outcome, nil
}

// checkJSONKeys marks a document of which jsonb and MySQL's JSON would drop a member. It is nil for a source of jsonb.
func checkJSONKeys(source *schema.Type) Converter {
	if source.Base == "jsonb" {
		return nil
	}
	return func(dst, raw []byte) ([]byte, Outcome, error) {
		return append(dst, raw...), substitutedUnless(!repeatsKey(raw)), nil
	}
}

// repeatsKey reports whether some object has a key twice. It leaves what is no JSON to the server.
func repeatsKey(document []byte) bool {
	type member struct {
		object int
		key    string
	}
	seen := map[member]bool{}
	// An object is known by the length of the text from its brace on.
	var open []int
	var lastString []byte
	for len(document) > 0 {
		token := document[:jsonTokenLength(document)]
		switch {
		case token[0] == '"':
			lastString = token
		case token[0] == '{':
			open = append(open, len(document))
		case len(open) == 0:
		case token[0] == '}':
			open = open[:len(open)-1]
		case token[0] == ':':
			m := member{open[len(open)-1], unquoted(lastString)}
			if seen[m] {
				return true
			}
			seen[m] = true
		}
		document = document[len(token):]
	}
	return false
}

func unquoted(token []byte) string {
	var text string
	if bytes.IndexByte(token, '\\') < 0 || json.Unmarshal(token, &text) != nil {
		return string(bytes.Trim(token, `"`))
	}
	return text
}

// refuseEscapedNUL is for jsonb, whose strings are PostgreSQL's text.
var refuseEscapedNUL = checked(func(raw []byte) bool {
	const escape = `\u0000`
	return !bytes.Contains(raw, []byte(escape)) || !bytes.Contains(bytes.ReplaceAll(raw, []byte(`\\`), []byte("  ")), []byte(escape))
}, errors.New("the column is jsonb, which has no NUL in its strings"))
