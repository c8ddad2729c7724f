package charsets

import (
	"encoding/binary"
	"sync"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// legacySet describes a character set that is converted by table.
type legacySet struct {
	// nearest is the standard encoding that differences.txt corrects.
	nearest  encoding.Encoding
	maxBytes int
	// width measures the code at the start of a text of two bytes or more. Without a well-formed one it is 1.
	width func(text []byte) int
}

var legacySets = map[string]legacySet{
	"armscii8": {charmap.ISO8859_1, 1, nil},
	"ascii":    {charmap.ISO8859_1, 1, nil},
	"cp1250":   {charmap.Windows1250, 1, nil},
	"cp1251":   {charmap.Windows1251, 1, nil},
	"cp1256":   {charmap.Windows1256, 1, nil},
	"cp1257":   {charmap.Windows1257, 1, nil},
	"cp850":    {charmap.CodePage850, 1, nil},
	"cp852":    {charmap.CodePage852, 1, nil},
	"cp866":    {charmap.CodePage866, 1, nil},
	"dec8":     {charmap.ISO8859_1, 1, nil},
	"geostd8":  {charmap.Windows1252, 1, nil},
	"greek":    {charmap.ISO8859_7, 1, nil},
	"hebrew":   {charmap.ISO8859_8, 1, nil},
	"hp8":      {charmap.ISO8859_1, 1, nil},
	"keybcs2":  {charmap.CodePage437, 1, nil},
	"koi8r":    {charmap.KOI8R, 1, nil},
	"koi8u":    {charmap.KOI8U, 1, nil},
	"latin1":   {charmap.Windows1252, 1, nil},
	"latin2":   {charmap.ISO8859_2, 1, nil},
	"latin5":   {charmap.ISO8859_9, 1, nil},
	"latin7":   {charmap.ISO8859_13, 1, nil},
	"macce":    {charmap.Macintosh, 1, nil},
	"macroman": {charmap.Macintosh, 1, nil},
	"swe7":     {charmap.ISO8859_1, 1, nil},
	"tis620":   {charmap.Windows874, 1, nil},

	"big5":    {traditionalchinese.Big5, 2, pairs("\xA1\xF9", "\x40\x7E\xA1\xFE")},
	"cp932":   {japanese.ShiftJIS, 2, shiftJISWidth},
	"eucjpms": {japanese.EUCJP, 3, eucJPWidth},
	"euckr":   {korean.EUCKR, 2, pairs("\x81\xFE", "\x41\x5A\x61\x7A\x81\xFE")},
	"gb18030": {simplifiedchinese.GB18030, 4, gb18030Width},
	"gb2312":  {simplifiedchinese.GBK, 2, pairs("\xA1\xF7", "\xA1\xFE")},
	"gbk":     {simplifiedchinese.GBK, 2, gbkWidth},
	"sjis":    {japanese.ShiftJIS, 2, shiftJISWidth},
	"ujis":    {japanese.EUCJP, 3, eucJPWidth},
}

var known = func() map[string]*Charset {
	unicode := func(maxBytes int, c coder) *Charset {
		_, isUTF8 := c.(utf8Coder)
		return &Charset{maxBytes: maxBytes, isUTF8: isUTF8, keepsASCII: isUTF8, coder: func() coder { return c }}
	}
	all := map[string]*Charset{
		"utf8mb4": unicode(4, utf8Coder{}),
		"utf8mb3": unicode(3, utf8Coder{onlyBMP: true}),
		"utf8":    unicode(3, utf8Coder{onlyBMP: true}),
		"binary":  unicode(1, utf8Coder{}), // the server takes bytes for text as they are
		"ucs2":    unicode(2, utf16Coder{order: binary.BigEndian, onlyBMP: true}),
		"utf16":   unicode(4, utf16Coder{order: binary.BigEndian}),
		"utf16le": unicode(4, utf16Coder{order: binary.LittleEndian}),
		"utf32":   unicode(4, utf32Coder{}),
	}
	for name, set := range legacySets {
		all[name] = &Charset{
			maxBytes: set.maxBytes,
			// swe7 has letters in place of brackets, and sjis has two codes for the backslash.
			keepsASCII: name != "swe7" && name != "sjis",
			coder:      sync.OnceValue(func() coder { return newTableCoder(name, set) }),
		}
	}
	return all
}()

// within reports whether b is in one of the ranges, each given as its first and last byte.
func within(b byte, ranges string) bool {
	for i := 0; i < len(ranges); i += 2 {
		if ranges[i] <= b && b <= ranges[i+1] {
			return true
		}
	}
	return false
}

func pairs(leads, trails string) func([]byte) int {
	return func(text []byte) int {
		if within(text[0], leads) && within(text[1], trails) {
			return 2
		}
		return 1
	}
}

var (
	shiftJISWidth = pairs("\x81\x9F\xE0\xFC", "\x40\x7E\x80\xFC")
	gbkWidth      = pairs("\x81\xFE", "\x40\x7E\x80\xFE")
)

func eucJPWidth(text []byte) int {
	const high = "\xA1\xFE"
	switch {
	case within(text[0], high) && within(text[1], high), text[0] == 0x8E && within(text[1], "\xA0\xDF"):
		return 2
	case text[0] == 0x8F && len(text) >= 3 && within(text[1], high) && within(text[2], high):
		return 3
	}
	return 1
}

func gb18030Width(text []byte) int {
	if len(text) >= 4 && within(text[0], "\x81\xFE") && isDigit(text[1]) && within(text[2], "\x81\xFE") && isDigit(text[3]) {
		return 4
	}
	return gbkWidth(text)
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
