package pgtypes

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

// countsBytes holds for a database that knows no characters, so that its varchar(6) doesn't hold "Zürich".
func (t Target) countsBytes() bool { return t.Encoding == "SQL_ASCII" }

// Recodes reports whether PostgreSQL converts text to an encoding that lacks some characters.
func (t Target) Recodes() bool { return t.Encoding != "" && t.Encoding != "UTF8" && !t.countsBytes() }

// unboundedText returns a PostgreSQL type without its limit on characters, if it has one.
func unboundedText(spelling string) string {
	base, limit, bounded := strings.Cut(spelling, "(")
	_, dimensions, _ := strings.Cut(limit, ")")
	switch {
	case bounded && base == "character varying":
		return base + dimensions
	case bounded && base == "character":
		return "bpchar" + dimensions
	}
	return spelling
}

// allowForBytes lifts the limit of a column that would count bytes. A user-defined type is shared with others and
// keeps its limits, so a value that passes one is refused. So is a name that takes more bytes than at the source.
func (t Target) allowForBytes(c *column) {
	if t.countsBytes() {
		c.Type = unboundedText(c.Type)
		c.cast = unboundedText(c.cast)
	}
	keepsLimits := t.countsBytes() && c.source.Defined != nil
	c.Convert = typemap.Chain(c.Convert, c.fitEachText(&c.source.Type, func(text *schema.Type) typemap.Converter {
		switch {
		case text.Base == "name":
			return t.fitName()
		case keepsLimits:
			return fitBytesOfText(text.Length, false)
		}
		return nil
	}))
}

// fitEachText checks the texts that a value of the source is made of, at any depth.
func (s *storage) fitEachText(of *schema.Type, fitText func(*schema.Type) typemap.Converter) typemap.Converter {
	if of.Element != nil {
		return fitElements(s.fitEachText(of.Element, fitText), value.Delimiter(of.Element.Base))
	}
	if of.Kind == schema.Text {
		return fitText(of)
	}
	parts, form := s.madeOf(of)
	if form == schema.DomainForm || form == schema.MultirangeForm {
		return s.fitEachText(parts[0], fitText)
	}
	fits := make([]typemap.Converter, len(parts))
	for i, part := range parts {
		fits[i] = s.fitEachText(part, fitText)
	}
	if allNil(fits) {
		return nil
	}
	return fitParts(fits, form == schema.RangeForm)
}

// widestCharacters has the most bytes that a character takes in each encoding with more than one, but for UTF8.
var widestCharacters = map[string]int{"EUC_CN": 2, "EUC_KR": 2, "EUC_JP": 3, "EUC_JIS_2004": 3, "EUC_TW": 4}

// mostBytes bounds the size of a text in the target's encoding.
func (t Target) mostBytes(text []byte) (size int) {
	if !t.Recodes() {
		return len(text)
	}
	widest := max(1, widestCharacters[t.Encoding])
	for _, r := range string(text) {
		if r < utf8.RuneSelf {
			size++
		} else {
			size += widest
		}
	}
	return size
}

// fitName refuses what the type name would cut silently.
func (t Target) fitName() typemap.Converter {
	tooLong := fmt.Errorf("the value is longer than the column's %d bytes, where text holds any number", nameBytes)
	if widestCharacters[t.Encoding] > 2 {
		tooLong = fmt.Errorf("in %s the value may be longer than the column's %d bytes, where text holds any number",
			t.Encoding, nameBytes)
	}
	return typemap.Checked(func(raw []byte) bool { return t.mostBytes(raw) <= nameBytes }, tooLong)
}

// fitCharacters is for a user's column. It adds to a check of characters that of bytes, where the server counts those.
func (t Target) fitCharacters(fit typemap.Converter, into *schema.Type) typemap.Converter {
	if !t.countsBytes() {
		return fit
	}
	return typemap.Chain(fit, fitBytesOfText(into.Length, into.Base == "character"))
}

// fitBytesOfText refuses what the server would cut: all that passes the limit in a cast, and spaces in an assignment.
func fitBytesOfText(limit int, padded bool) typemap.Converter {
	if limit == 0 {
		return nil
	}
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		size := len(raw)
		if padded {
			size = len(bytes.TrimRight(raw, " "))
		}
		if size > limit {
			return dst, 0, fmt.Errorf("the value is too long: it has %d bytes, and in the target's encoding, SQL_ASCII, "+
				"the type holds %d, where text holds any number", size, limit)
		}
		return append(dst, raw...), 0, nil
	}
}
