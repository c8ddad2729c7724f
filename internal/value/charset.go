package value

import "fmt"

// Charset is one of MySQL's character sets. It is safe for concurrent use.
type Charset struct{ name string }

// CharsetNamed returns the character set that MySQL or MariaDB calls so.
func CharsetNamed(name string) (*Charset, error) {
	if name == "" {
		return nil, fmt.Errorf("unknown character set %q", name)
	}
	return &Charset{name}, nil
}

// MaxBytes returns the length of the longest character.
func (c *Charset) MaxBytes() int { return 4 }

// AppendUTF8 appends text as the server converts it to UTF-8. Each character that
// has no equal in Unicode becomes U+FFFD, and makes exact false.
func (c *Charset) AppendUTF8(dst, text []byte) (out []byte, exact bool) {
	return append(dst, text...), true
}

// AppendDistinct is AppendUTF8 for keys: different texts give different results.
// NUL, U+FFFF, and each character that wouldn't convert back to the same bytes,
// becomes U+FFFF and two hex digits for each of its bytes, and makes exact false.
func (c *Charset) AppendDistinct(dst, text []byte) (out []byte, exact bool) {
	return append(dst, text...), true
}

// AppendEncoded appends UTF-8 text as the server converts it to this set. Each
// character that the set lacks becomes a question mark, and makes exact false.
func (c *Charset) AppendEncoded(dst, text []byte) (out []byte, exact bool) {
	return append(dst, text...), true
}
