package typemap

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

	"rowrelay/schema"
)

// fitter finds what fits the values of one column to a user's type in PostgreSQL.
type fitter struct {
	Target
	// sources are the types that the source's is made of, without their schemas.
	sources []localType
	// opaque is set to a type that may alter a value in a way that rowrelay can't foresee.
	opaque string
}

func (t Target) newFitter(c *Column) *fitter {
	f := &fitter{Target: t}
	if c.origin != schema.Postgres {
		return f
	}
	f.sources = []localType{localTypeOf(c.source.Native)}
	for _, user := range c.userTypes {
		if user.Of != nil {
			f.sources = append(f.sources, localTypeOf(user.Of.Native))
		}
		for _, field := range user.Fields {
			f.sources = append(f.sources, localTypeOf(field.Type.Native))
		}
	}
	return f
}

// localType is a PostgreSQL type without its schema, which may be another in the target.
type localType struct {
	name, modifier string
	isArray        bool
}

var spellingPattern = regexp.MustCompile(`(?s)^(?:(?:"(?:[^"]|"")*"|[^".(]+)\.)?("(?:[^"]|"")*"|[^"(]+)(.*)$`)

func localTypeOf(spelling string) localType {
	spelling, isArray := strings.CutSuffix(spelling, "[]")
	parts := spellingPattern.FindStringSubmatch(spelling)
	if parts == nil {
		return localType{name: spelling, isArray: isArray}
	}
	return localType{name: strings.Trim(parts[1], `"`), modifier: parts[2], isArray: isArray}
}

// textChecks judge a text for the types whose reading of it is known. They may spell it otherwise.
var textChecks = map[string]Converter{
	"ltree":    checked(regexp.MustCompile(`^([\pL\pN_-]+(\.[\pL\pN_-]+)*)?$`).Match, errors.New("the value isn't a path of labels")),
	"pg_lsn":   checked(regexp.MustCompile(`^[[:xdigit:]]{1,8}/[[:xdigit:]]{1,8}$`).Match, errors.New("the value isn't an LSN")),
	"xml":      checked(isXML, errors.New("the value isn't well-formed XML")),
	"tsvector": checkLexemes,
}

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
func checkLexemes(dst, raw []byte) ([]byte, Outcome, error) {
	const lastPosition, mostPositions = 16383, 256
	var previous string
	for rest := raw; len(rest) > 0; {
		parts := lexeme.FindSubmatch(rest)
		if parts == nil {
			return append(dst, raw...), Substituted, nil
		}
		word := strings.NewReplacer("''", "'", `\\`, `\`).Replace(string(parts[1]))
		exact, last := word > previous && bytes.Count(parts[2], []byte(",")) < mostPositions, 0
		for digits := range bytes.FieldsFuncSeq(parts[2], func(r rune) bool { return !unicode.IsDigit(r) }) {
			position, _ := strconv.Atoi(string(digits)) // five digits fit
			exact, last = exact && position > last && position <= lastPosition, position
		}
		if !exact {
			return append(dst, raw...), Substituted, nil
		}
		previous, rest = word, rest[len(parts[0]):]
	}
	return append(dst, raw...), 0, nil
}

// fitOpaque is for a base type that the mapping doesn't know. Such a type reads its own values back.
// It may round any other's, as seg does a number's digits, so each of those counts as a substitute.
func (f *fitter) fitOpaque(into *schema.Type) Converter {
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
	return func(dst, raw []byte) ([]byte, Outcome, error) { return append(dst, raw...), Substituted, nil }
}
