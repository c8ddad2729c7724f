package cascade

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"
)

// equality is what is known of two values. Of several, the highest holds.
type equality int

const (
	equal equality = iota
	unequal
	undecided
)

// collation is what is known of how the server compares a column's values. With no field set, that is nothing
// but that equal bytes are equal. The tests hold all of it against the servers' own weights.
type collation struct {
	// bytewise says that values are equal only if their bytes are, and padded that trailing spaces don't count.
	bytewise, padded bool
	// ascii says that printable ASCII characters are all distinct, but for their case if caseless is set.
	ascii, caseless bool
	// unicode says that the text is UTF-8, of whose scripts the same is known, and accentless that é equals e.
	unicode, accentless bool
	// general says that a character never counts as two.
	general bool

	collator *collate.Collator
	weights  map[rune][]byte
}

var (
	bytewiseName = regexp.MustCompile(`^[a-z0-9]+_(nopad_|0900_)?bin$`)
	wideName     = regexp.MustCompile(`^(ucs2|utf16|utf32)`)
	unicodeName  = regexp.MustCompile(`^utf8(mb[34])?_(general|unicode|unicode_520|0900|uca1400)(_nopad)?(_ai|_as)?_c[is]$`)
	asciiName    = regexp.MustCompile(`^(ascii_general|latin1_general|latin1_swedish)(_nopad)?_c[is]$`)
	unpaddedName = regexp.MustCompile(`_nopad_|_0900_`)
	accentedName = regexp.MustCompile(`_as_|_cs$`)
)

func collationNamed(name string) *collation {
	if wideName.MatchString(name) { // whose space has several bytes
		return &collation{}
	}
	c := &collation{bytewise: bytewiseName.MatchString(name), padded: !unpaddedName.MatchString(name)}
	c.unicode = unicodeName.MatchString(name)
	c.ascii = c.unicode || asciiName.MatchString(name)
	c.caseless = c.ascii && strings.HasSuffix(name, "_ci")
	c.accentless = c.unicode && !accentedName.MatchString(name)
	c.general = strings.Contains(name, "_general_")
	return c
}

// version changes whenever the stored buckets would. A change to fold or to scripts has to raise its number.
func (c *collation) version() string {
	if c.unicode {
		return fmt.Sprintf("1 unicode=%s padded=%t general=%t", collate.UnicodeVersion, c.padded, c.general)
	}
	return fmt.Sprintf("1 bytewise=%t padded=%t ascii=%t", c.bytewise, c.padded, c.ascii)
}

// scripts are the characters that no collation without a language takes for equal unless their weights here are.
var scripts = &unicode.RangeTable{R16: []unicode.Range16{
	{Lo: 0x0020, Hi: 0x007e, Stride: 1}, // ASCII
	{Lo: 0x00c0, Hi: 0x017e, Stride: 1}, // Latin
	{Lo: 0x01a0, Hi: 0x01a1, Stride: 1},
	{Lo: 0x01af, Hi: 0x01b0, Stride: 1},
	{Lo: 0x0218, Hi: 0x021b, Stride: 1},
	{Lo: 0x0388, Hi: 0x038a, Stride: 1}, // Greek
	{Lo: 0x0391, Hi: 0x03a1, Stride: 1},
	{Lo: 0x03a3, Hi: 0x03ce, Stride: 1},
	{Lo: 0x0400, Hi: 0x045f, Stride: 1}, // Cyrillic
	{Lo: 0x05d0, Hi: 0x05ea, Stride: 1}, // Hebrew
	{Lo: 0x0627, Hi: 0x063a, Stride: 1}, // Arabic
	{Lo: 0x0641, Hi: 0x064a, Stride: 1},
	{Lo: 0x1ea0, Hi: 0x1ef9, Stride: 1}, // Vietnamese
	{Lo: 0x3041, Hi: 0x3094, Stride: 1}, // kana
	{Lo: 0x30a1, Hi: 0x30f6, Stride: 1},
	{Lo: 0x30fc, Hi: 0x30fc, Stride: 1},
	{Lo: 0x4e00, Hi: 0x9fa5, Stride: 1}, // Han
	{Lo: 0xac00, Hi: 0xd7a3, Stride: 1}, // Hangul
}}

// fold returns bytes that are the same for any two known values that the server takes for equal.
func (c *collation) fold(value []byte) (folded []byte, known bool) {
	value = c.trim(value)
	switch {
	case c.bytewise:
		return value, true
	case !c.unicode:
		return bytes.ToLower(value), c.ascii && isASCII(value)
	}
	for _, r := range string(value) {
		if !unicode.Is(scripts, r) {
			return nil, false
		}
		folded = append(folded, c.weight(r)...)
	}
	return folded, true
}

// weight returns a character's first level in Unicode's collation.
func (c *collation) weight(r rune) []byte {
	if c.collator == nil {
		c.collator = collate.New(language.Und, collate.Loose)
		c.weights = map[rune][]byte{}
	}
	weight, cached := c.weights[r]
	if !cached {
		weight = bytes.Clone(c.collator.KeyFromString(new(collate.Buffer), string(c.base(r))))
		c.weights[r] = weight
	}
	return weight
}

// base returns the letter that the server may count a character as, where Unicode 6 has a weight of its own for that.
func (c *collation) base(r rune) rune {
	switch {
	case r == 'ı':
		return 'i'
	case r == 'ß' && c.general:
		return 's'
	case unicode.Is(unicode.Cyrillic, r):
		return unaccented(r)
	}
	return r
}

func unaccented(r rune) rune {
	letter, _ := utf8.DecodeRuneInString(norm.NFD.String(string(r)))
	return letter
}

func (c *collation) trim(value []byte) []byte {
	if c.padded {
		return bytes.TrimRight(value, " ")
	}
	return value
}

func isASCII(value []byte) bool {
	return !bytes.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
}

// simplify returns a value that the server takes for equal to a known one: without case and accents, where they surely don't count.
func (c *collation) simplify(value []byte) []byte {
	return bytes.Map(func(r rune) rune {
		if c.accentless && r >= 0xc0 && r <= 0x17e {
			r = unaccented(r)
		}
		if c.caseless && (r < utf8.RuneSelf || r >= 'А' && r <= 'Я') {
			return unicode.ToLower(r)
		}
		return r
	}, value)
}

func (c *collation) compare(a, b []byte) equality {
	a, b = c.trim(a), c.trim(b)
	switch {
	case bytes.Equal(a, b):
		return equal
	case c.bytewise:
		return unequal
	}
	first, firstKnown := c.fold(a)
	second, secondKnown := c.fold(b)
	if !firstKnown || !secondKnown {
		return undecided
	}
	a, b = c.simplify(a), c.simplify(b)
	switch {
	case bytes.Equal(a, b):
		return equal
	case !bytes.Equal(first, second), isASCII(a) && isASCII(b):
		return unequal
	}
	return undecided
}
