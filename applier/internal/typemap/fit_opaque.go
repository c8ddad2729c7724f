package typemap

import (
	"regexp"
	"slices"
	"strings"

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

// faithfulTypes keep all of a value or refuse it. They may spell it otherwise.
var faithfulTypes = []string{"char", "cidr", "citext", "inet", "ltree", "macaddr", "macaddr8", "pg_lsn", "xml"}

// fitOpaque is for a base type that the mapping doesn't know. Such a type reads its own values back.
// It may round any other's, as halfvec does a vector's, so each of those counts as a substitute.
func (f *fitter) fitOpaque(into *schema.Type) Converter {
	wanted := localTypeOf(into.Native)
	// A modifier may alter a value, as one of PostGIS's sets the SRID. A vector's only checks the length.
	isOwn := func(source localType) bool {
		return source.name == wanted.name && (wanted.modifier == "" || wanted.modifier == source.modifier || wanted.name == "vector")
	}
	if slices.Contains(faithfulTypes, wanted.name) || slices.ContainsFunc(f.sources, isOwn) {
		return nil
	}
	f.opaque = into.Native
	return func(dst, raw []byte) ([]byte, Outcome, error) { return append(dst, raw...), Substituted, nil }
}
