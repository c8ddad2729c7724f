package pgtypes

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// textChecks judge a text for the types whose reading of it is known. They may spell it otherwise.
// Package family lists the same types.
var textChecks = map[string]typemap.Converter{
	"ltree":    typemap.Checked(labelPath.Match, errors.New("the value isn't a path of labels")),
	"pg_lsn":   typemap.Checked(regexp.MustCompile(`^[[:xdigit:]]{1,8}/[[:xdigit:]]{1,8}$`).Match, errors.New("the value isn't an LSN")),
	"xml":      typemap.Checked(isXML, errors.New("the value isn't well-formed XML")),
	"tsvector": checkLexemes,
}

var labelPath = regexp.MustCompile(`^([\pL\pN_-]+(\.[\pL\pN_-]+)*)?$`)

func isXML(raw []byte) bool {
	decoder := xml.NewDecoder(bytes.NewReader(raw))
	// The text is in UTF-8 by now, whatever it declares.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	for {
		token, err := decoder.Token()
		_, hasDTD := token.(xml.Directive) // which may define entities, so only the server can tell
		if err != nil || hasDTD {
			return hasDTD || errors.Is(err, io.EOF)
		}
	}
}

var lexeme = regexp.MustCompile(`^'((?:[^'\\]|''|\\\\)+)'(?::(\d{1,5}[ABC]?(?:,\d{1,5}[ABC]?)*))?(?: |$)`)

// checkLexemes marks a text that isn't a tsvector as the type prints it: that would sort its words, and drop repeats.
func checkLexemes(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	const lastPosition, mostPositions = 16383, 256
	var previous string
	for rest := raw; len(rest) > 0; {
		parts := lexeme.FindSubmatch(rest)
		if parts == nil {
			return append(dst, raw...), typemap.Substituted, nil
		}
		word := strings.NewReplacer("''", "'", `\\`, `\`).Replace(string(parts[1]))
		exact := word > previous && bytes.Count(parts[2], []byte(",")) < mostPositions
		last := 0
		for digits := range bytes.FieldsFuncSeq(parts[2], func(r rune) bool { return !unicode.IsDigit(r) }) {
			position, _ := strconv.Atoi(string(digits)) // five digits fit
			exact = exact && position > last && position <= lastPosition
			last = position
		}
		if !exact {
			return append(dst, raw...), typemap.Substituted, nil
		}
		previous = word
		rest = rest[len(parts[0]):]
	}
	return append(dst, raw...), 0, nil
}

// fitOpaque is for a base type that the mapping doesn't know. Such a type reads its own values back.
// It may round any other's, as seg does a number's digits, so each of those counts as a substitute.
func (f *fitter) fitOpaque(into *schema.Type) typemap.Converter {
	wanted := localTypeOf(into.Native)
	// A modifier may alter a value, as one of PostGIS's sets the SRID. A vector's only checks the length.
	isOwn := func(source localType) bool {
		return source.name == wanted.name && (wanted.modifier == "" || wanted.modifier == source.modifier || wanted.name == "vector")
	}
	if slices.ContainsFunc(f.sources, isOwn) {
		return nil
	}
	if check := textChecks[wanted.name]; check != nil {
		return check
	}
	f.opaque = into.Native
	return func(dst, raw []byte) ([]byte, typemap.Outcome, error) {
		return append(dst, raw...), typemap.Substituted, nil
	}
}
