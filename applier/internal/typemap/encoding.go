package typemap

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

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

// castType is the type that a value is cast to. An explicit cast to a length would cut it, and a MySQL
// cascade looks for its parent's value, which may be longer than the column. An assignment refuses instead.
func (c *Column) castType() string {
	if c.native {
		return c.cast
	}
	return unboundedText(c.cast)
}

// allowForBytes lifts the limit of a column that would count bytes. A user-defined type
// is shared with others and keeps its limits, so a value that passes one is refused.
func (t Target) allowForBytes(c *Column) {
	if !t.countsBytes() {
		return
	}
	c.Type, c.cast = unboundedText(c.Type), unboundedText(c.cast)
	if c.source.Defined != nil {
		c.Convert = chain(c.Convert, c.fitBytesOf(&c.source))
	}
}

func (c *Column) fitBytesOf(of *schema.Type) Converter {
	if of.Element != nil {
		return fitElements(c.fitBytesOf(of.Element), value.Delimiter(of.Element.Base))
	}
	if of.Kind == schema.Text {
		return fitBytesOfText(of.Length, false)
	}
	at := slices.IndexFunc(c.userTypes, func(u schema.UserType) bool { return of.Defined != nil && u.Name == *of.Defined })
	if at < 0 {
		return nil
	}
	user := c.userTypes[at]
	var fits []Converter
	switch user.Form {
	case schema.DomainForm, schema.MultirangeForm:
		return c.fitBytesOf(user.Of)
	case schema.RangeForm:
		fits = append(fits, c.fitBytesOf(user.Of))
	default:
		for _, field := range user.Fields {
			fits = append(fits, c.fitBytesOf(&field.Type))
		}
	}
	if !slices.ContainsFunc(fits, func(fit Converter) bool { return fit != nil }) {
		return nil
	}
	return fitParts(fits, user.Form == schema.RangeForm)
}

// fitCharacters is for a user's column. It adds to a check of characters that of bytes, where the server counts those.
func (t Target) fitCharacters(fit Converter, into *schema.Type) Converter {
	if !t.countsBytes() {
		return fit
	}
	return chain(fit, fitBytesOfText(into.Length, into.Base == "character"))
}

// fitBytesOfText refuses what the server would cut: all that passes the limit in a cast, and spaces in an assignment.
func fitBytesOfText(limit int, padded bool) Converter {
	if limit == 0 {
		return nil
	}
	return func(dst, raw []byte) ([]byte, Outcome, error) {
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
