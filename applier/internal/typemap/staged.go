package typemap

import (
	"cmp"

	"rowrelay/schema"
)

// StagedKey returns how a part of a key is staged on its way to a user's column, given its result of Map.
// With ok false it is staged in the user's type. keyIsCut says that staging indexes only a hash or a prefix of the key.
func (c Column) StagedKey(adopted Column, keyIsCut bool) (staged Column, ok bool) {
	fromString := c.source.Kind == schema.Text || c.source.Kind == schema.Bytes
	longest := unbounded - 1
	if adopted.Translated {
		longest = mysqlIndexBytes / 3 // which leaves room for the key's other parts
	}
	tooLong := c.engine.isMySQL() && adopted.isString() && adopted.storedBytes() > longest
	staysText := c.kept.Kind == schema.Text && adopted.kept.Kind == schema.Text && c.source.Kind != schema.UUID
	fitsOwn := !adopted.Translated || c.engine.isMySQL() && (fromString && adopted.isString() || staysText)
	switch {
	case !adopted.LooseKey && (!keyIsCut && !tooLong || adopted.form == ordinalForm):
		// MySQL matches labels and bits by their numbers, which no cast of a string gives.
		return c, false
	case fitsOwn && c.kept.Kind == schema.Text && adopted.kept.Kind == schema.Text && c.kept.Charset != adopted.kept.Charset:
		return c.CheckedBy(adopted), true
	case fitsOwn:
		c.Convert, c.Identity, c.Substitute = adopted.Convert, adopted.Identity, adopted.Substitute
		return c, true
	case adopted.LooseKey, fromString:
		c.respelled = adopted.LooseKey
		return c.CheckedBy(adopted), true
	case tooLong:
		adopted.Name, adopted.Type, adopted.form = c.Name, "varbinary(255)", bytesForm
		adopted.kept = parseMySQLType(Existing{Type: adopted.Type})
		return adopted, true
	}
	return c, false
}

// DropPrefix indexes a part of the key whole if it is staged in a type that has no prefixes. column is its quoted name.
func (m *Table) DropPrefix(part int, column string, staged *Column) {
	if m.KeyHash == nil && !staged.isString() {
		m.KeyParts[part] = column
	}
}

// KeyHashOf returns the table's KeyHash for other types of its columns.
func (m *Table) KeyHashOf(columns []Column, key []int) *KeyHash {
	retyped := Table{Columns: columns, target: m.target}
	retyped.hashKey(key)
	return retyped.KeyHash
}

// CheckedBy returns a column of Map whose Convert also makes the refusals and remarks of
// one of Adopt. It is for staging a value in rowrelay's own type on its way to the user's.
func (c Column) CheckedBy(adopted Column) Column {
	convert := c.Convert
	c.Identity, c.Substitute = false, cmp.Or(adopted.Substitute, c.Substitute)
	c.Convert = func(dst, raw []byte) ([]byte, Outcome, error) {
		_, remarks, err := adopted.Convert(dst, raw)
		if err != nil {
			return dst, 0, err
		}
		dst, outcome, err := convert(dst, raw)
		return dst, outcome | remarks&Substituted, err
	}
	return c
}

// IsRespelled reports whether a result of StagedKey keeps the source's text, which [Column.FromStaged] has to convert.
// Two such texts may be one value in the user's column.
func (c *Column) IsRespelled() bool { return c.respelled }

// FromStaged returns the expression that gives a staged column's value in the type of a user's.
func (c *Column) FromStaged(staged *Column, column string) string {
	switch {
	case !staged.respelled:
		return column
	case c.engine == Postgres && c.source.Kind == schema.Bytes:
		return c.Cast("pg_catalog.convert_from(" + column + ", 'UTF8')")
	case c.engine == Postgres:
		return c.Cast("CAST(" + column + " AS text)")
	case c.engine == SQLite:
		return column
	case c.form == numberForm, c.form == ordinalForm:
		// MySQL would compare a number and a text as doubles, store a text's bytes in a BIT, and read '0' as the YEAR 2000.
		return "CAST(" + column + " AS DECIMAL(65,30))"
	}
	return column
}
