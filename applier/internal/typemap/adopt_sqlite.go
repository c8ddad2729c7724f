package typemap

import (
	"regexp"
	"strings"

	"rowrelay/schema"
)

var binaryName = regexp.MustCompile(`BLOB|BINARY|BYTEA`)

// sqliteSide goes by what a declared type says that the column is for. Its affinity says only what the engine does to a value.
func sqliteSide(declared string) *side {
	name, length, _ := splitType(strings.ToUpper(declared))
	of := schema.Type{Kind: schema.Decimal, Length: max(length, 0)}
	switch {
	case binaryName.MatchString(name):
		of.Kind = schema.Bytes
	case strings.Contains(name, "JSON"):
		of.Kind = schema.JSON
	case affinityOf(name) == textAffinity:
		of.Kind = schema.Text
	case name == "" || name == "ANY":
		of.Kind = schema.Other
	}
	return newSide(of, "")
}

// sqliteTranslates has the sources whose text isn't their value in a column of some family.
// Any other value is stored as in a column that rowrelay makes, since SQLite's columns hold all.
var sqliteTranslates = map[family]family{
	numbers:   bitStrings,
	texts:     uuids,
	binaries:  bitStrings | uuids | addresses | macs | vectors | shapes,
	documents: booleans | bitStrings | sets | arrays | hstores,
}

func (t Target) adoptInSQLite(c *Column, from *side, declared string) error {
	into, affinity := sqliteSide(declared), affinityOf(declared)
	if t.strictTable && into.is(opaque) {
		return nil
	}
	keepsText := from.is(shapes) && spaceOf(from).encoding == geometric
	if from.is(sqliteTranslates[into.family]) && !keepsText || t.strictTable {
		c.Convert, c.Substitute = nil, ""
		err := t.translateForSQLite(c, from, into)
		if err != nil {
			return err
		}
	}
	kind := c.source.Kind
	if from.is(bitStrings) && into.is(numbers) || from.is(numbers) && kind == schema.Other {
		kind = schema.Int
	}
	switch {
	case c.form == bytesForm || affinity == noAffinity:
	case affinity == textAffinity:
		// SQLite would print a REAL with 15 digits.
		c.form = textForm
	case t.strictTable && affinity == numericAffinity:
		c.form, c.LooseKey = numberForm, from.is(texts)
		c.then(chain(checkDigits(&c.source), fitInteger(&c.source, &schema.Type{Base: "bigint"})))
	case affinity == numericAffinity && c.Type == "INTEGER":
	default:
		if t.strictTable {
			c.then(chain(requireNumber(untyped), checked(isNotNaN, errNotNumber)))
		}
		c.then(fitAffinity(affinity, kind))
		// The JSON of a list or a boolean never reads as a number.
		becomesJSON := into.is(documents) && c.Translated
		c.LooseKey = !isNumber(kind) && !becomesJSON
		if affinity == realAffinity && !c.LooseKey {
			c.form = floatForm
		}
	}
	c.finish()
	if t.takesNone(c, eachValue(c.origin, from, into)) {
		return errNoValue
	}
	return nil
}

func isNotNaN(raw []byte) bool { return string(raw) != "NaN" }

func (t Target) translateForSQLite(c *Column, from, into *side) error {
	if into.is(texts) && !from.is(uuids|binaries) && from.Kind != schema.Geometry && from.Kind != schema.Vector {
		return c.intoSQLite()
	}
	c.Identity = false
	err := t.translate(c, from, into)
	c.Translated = from.family != into.family
	switch {
	case into.is(binaries) && (!from.is(uuids) || into.Length != uuidLength || t.strictTable):
		c.form = bytesForm
	case into.is(numbers) && from.is(bitStrings):
		c.form = numberForm
	case into.is(texts | documents):
		c.form = textForm
	}
	return err
}
