package value

import "bytes"

// Token is a step through an array.
type Token uint8

// The tokens.
const (
	Open    Token = iota // the start of the array, or of an inner dimension
	Close                // its end
	Element              // an element, with its text
	Null                 // a NULL element
)

const maxDimensions = 6 // PostgreSQL's limit

// Delimiter returns what separates the elements of an array whose element type has this Base.
func Delimiter(base string) byte {
	switch base {
	case "box":
		return ';'
	case "geometry", "geography":
		return ':'
	}
	return ','
}

// HasBounds reports whether an array starts at another index than 1, as in [0:1]={a,b}.
func HasBounds(raw []byte) bool { return len(raw) > 0 && raw[0] == '[' }

// WalkArray calls visit for each token of a PostgreSQL array, leaving out its
// bounds. It stops at visit's first error, and returns it.
func WalkArray(raw []byte, delimiter byte, visit func(token Token, text []byte) error) error {
	if HasBounds(raw) {
		_, raw, _ = bytes.Cut(raw, []byte("="))
	}
	s := scanner{rest: raw}
	for depth := 0; ; {
		for depth < maxDimensions && s.accept("{") {
			depth++
			if err := visit(Open, nil); err != nil {
				return err
			}
		}
		if depth == 0 {
			return Malformed("array")
		}
		if string(raw) != "{}" {
			token, text := s.element(delimiter)
			if s.failed {
				return Malformed("array")
			}
			if err := visit(token, text); err != nil {
				return err
			}
		}
		for ; depth > 0 && s.accept("}"); depth-- {
			if err := visit(Close, nil); err != nil {
				return err
			}
		}
		if depth == 0 && s.done() {
			return nil
		}
		if depth == 0 || len(s.rest) == 0 || s.rest[0] != delimiter {
			return Malformed("array")
		}
		s.rest = s.rest[1:]
	}
}

func (s *scanner) element(delimiter byte) (Token, []byte) {
	if s.accept(`"`) {
		return Element, s.quoted()
	}
	end := 0
	for end < len(s.rest) && s.rest[end] != delimiter && s.rest[end] != '}' && s.rest[end] != '{' {
		end++
	}
	text := s.rest[:end:end]
	s.rest = s.rest[end:]
	s.failed = end == 0
	if string(text) == "NULL" {
		return Null, nil
	}
	return Element, text
}

// WalkHstore calls visit for each pair of an hstore.
func WalkHstore(raw []byte, visit func(key, text []byte, null bool)) error {
	s := scanner{rest: raw}
	for more := len(raw) > 0; more; more = s.accept(", ") {
		s.expect(`"`)
		key := s.quoted()
		s.expect("=>")
		var text []byte
		null := s.accept("NULL")
		if !null {
			s.expect(`"`)
			text = s.quoted()
		}
		if !s.failed {
			visit(key, text, null)
		}
	}
	if !s.done() {
		return Malformed("hstore")
	}
	return nil
}
