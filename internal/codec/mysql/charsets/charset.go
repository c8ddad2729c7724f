// Package charsets converts text between UTF-8 and the character sets of MySQL and MariaDB, as the servers do.
package charsets

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

// noRune is what a code stands for if Unicode has no equal for it.
const noRune = -1

// Charset is one of MySQL's character sets. It is safe for concurrent use.
type Charset struct {
	maxBytes int
	// keepsASCII says that text of ASCII's bytes alone is the same in UTF-8.
	keepsASCII bool
	isUTF8     bool
	coder      func() coder
}

// coder converts one character at a time.
type coder interface {
	// decode reads the first character, or the first bytes that aren't one, of a text that isn't empty.
	decode(text []byte) (r rune, width int)
	encode(dst []byte, r rune) (out []byte, ok bool)
}

// Named returns the character set that MySQL or MariaDB calls so.
func Named(name string) (*Charset, error) {
	charset, ok := known[name]
	if !ok {
		return nil, fmt.Errorf("unknown character set %q", name)
	}
	if _, byTable := legacySets[name]; byTable {
		if _, err := differences(); err != nil {
			return nil, err
		}
	}
	return charset, nil
}

// MaxBytes returns the length of the longest character.
func (c *Charset) MaxBytes() int { return c.maxBytes }

// AppendUTF8 appends text as the server converts it to UTF-8. Each character that
// has no equal in Unicode becomes U+FFFD, and makes exact false.
func (c *Charset) AppendUTF8(dst, text []byte) (out []byte, exact bool) {
	if c.isUTF8 && utf8.Valid(text) || c.keepsASCII && isASCII(text) {
		return append(dst, text...), true
	}
	exact = true
	for coder := c.coder(); len(text) > 0; {
		r, width := coder.decode(text)
		if r == noRune {
			r = utf8.RuneError
			exact = false
		}
		dst = utf8.AppendRune(dst, r)
		text = text[width:]
	}
	return dst, exact
}

// AppendDistinct is AppendUTF8 for keys: different texts give different results.
// Each byte of U+FFFF, and of any character that wouldn't convert back to the same
// bytes, becomes U+FFFF and two upper-case hex digits, and makes exact false.
func (c *Charset) AppendDistinct(dst, text []byte) (out []byte, exact bool) {
	const escape, digits = "\uFFFF", "0123456789ABCDEF"
	if c.isUTF8 && utf8.Valid(text) && !bytes.Contains(text, []byte(escape)) || c.keepsASCII && isASCII(text) {
		return append(dst, text...), true
	}
	exact = true
	for coder := c.coder(); len(text) > 0; {
		r, width := coder.decode(text)
		code := text[:width]
		text = text[width:]
		if r != noRune && r != 0xFFFF {
			// The end of dst is scratch space for the way back.
			end := len(dst)
			back, ok := coder.encode(dst, r)
			dst = back[:end]
			if ok && bytes.Equal(back[end:], code) {
				dst = utf8.AppendRune(dst, r)
				continue
			}
		}
		for _, b := range code {
			dst = append(append(dst, escape...), digits[b>>4], digits[b&15])
			exact = false
		}
	}
	return dst, exact
}

// AppendEncoded appends UTF-8 text as the server converts it to this set. Each
// character that the set lacks becomes a question mark, and makes exact false.
func (c *Charset) AppendEncoded(dst, text []byte) (out []byte, exact bool) {
	if c.isUTF8 && c.maxBytes == 4 && utf8.Valid(text) || c.keepsASCII && isASCII(text) {
		return append(dst, text...), true
	}
	exact = true
	for coder := c.coder(); len(text) > 0; {
		r, width := utf8Coder{}.decode(text)
		ok := r != noRune
		if ok {
			dst, ok = coder.encode(dst, r)
		}
		text = text[width:]
		if !ok {
			dst, _ = coder.encode(dst, '?')
			exact = false
		}
	}
	return dst, exact
}

func isASCII(text []byte) bool {
	var seen uint64
	for ; len(text) >= 8; text = text[8:] {
		seen |= binary.LittleEndian.Uint64(text)
	}
	for _, b := range text {
		seen |= uint64(b)
	}
	return seen&0x8080808080808080 == 0
}

const lastOfBMP = 0xFFFF

type utf8Coder struct{ onlyBMP bool }

func (utf8Coder) decode(text []byte) (rune, int) {
	r, width := utf8.DecodeRune(text)
	switch {
	case r != utf8.RuneError || width > 1:
		return r, width
	case len(text) >= 3 && text[0] == 0xED && text[1]&0xE0 == 0xA0 && text[2]&0xC0 == 0x80:
		return noRune, 3 // half of a surrogate pair, which MySQL stores
	}
	return noRune, 1
}

func (c utf8Coder) encode(dst []byte, r rune) ([]byte, bool) {
	if c.onlyBMP && r > lastOfBMP {
		return dst, false
	}
	return utf8.AppendRune(dst, r), true
}

type utf16Coder struct {
	order interface {
		binary.ByteOrder
		binary.AppendByteOrder
	}
	onlyBMP bool
}

func (c utf16Coder) decode(text []byte) (rune, int) {
	if len(text) < 2 {
		return noRune, len(text)
	}
	first := rune(c.order.Uint16(text))
	if !utf16.IsSurrogate(first) {
		return first, 2
	}
	if !c.onlyBMP && len(text) >= 4 {
		if r := utf16.DecodeRune(first, rune(c.order.Uint16(text[2:]))); r != utf8.RuneError {
			return r, 4
		}
	}
	return noRune, 2
}

func (c utf16Coder) encode(dst []byte, r rune) ([]byte, bool) {
	if r <= lastOfBMP {
		return c.order.AppendUint16(dst, uint16(r)), true
	}
	if c.onlyBMP {
		return dst, false
	}
	first, second := utf16.EncodeRune(r)
	return c.order.AppendUint16(c.order.AppendUint16(dst, uint16(first)), uint16(second)), true
}

type utf32Coder struct{}

func (utf32Coder) decode(text []byte) (rune, int) {
	if len(text) < 4 {
		return noRune, len(text)
	}
	if r := rune(binary.BigEndian.Uint32(text)); utf8.ValidRune(r) {
		return r, 4
	}
	return noRune, 4
}

func (utf32Coder) encode(dst []byte, r rune) ([]byte, bool) {
	return binary.BigEndian.AppendUint32(dst, uint32(r)), true
}
