package typemap

import "rowrelay/schema"

// holding is how a column keeps values, as far as "=" with another column can tell.
type holding struct {
	// class is a type's name, or one for several types that compare alike.
	class     string
	collation string
	// uuid is the form that a UUID has there: text with or without hyphens, or bytes.
	uuid string
	// These are SQLite's, where a column holds any value.
	form       form
	affinity   affinity
	translated bool
}

// Joins reports whether "=" between two columns, whose sources are of one kind, finds the same values. In doubt it says no.
func (c *Column) Joins(other *Column) bool { return c.holding() == other.holding() }

func (c *Column) holding() holding {
	var h holding
	switch c.engine {
	case Postgres:
		h.class = joinClass(parsePostgresType(c.cast), localTypeOf(c.cast).name)
	case SQLite:
		h.form, h.translated = c.form, c.Translated && c.source.Kind != schema.UUID
		if c.form == textForm {
			h.affinity = affinityOf(c.Type)
		}
	default:
		h.class, h.collation = joinClass(c.kept, c.kept.Base), plainUTF8(c.kept.Collation)
	}
	if c.source.Kind == schema.UUID {
		// A column that refuses this one refuses all, and gives nothing.
		sample, _, _ := c.Convert(nil, []byte("00000000-0000-0000-0000-000000000000"))
		h.uuid = string(sample)
	}
	return h
}

func joinClass(of schema.Type, name string) string {
	switch {
	case isExact(of.Kind):
		return "number"
	case of.Kind == schema.Array:
		return name + "[]"
	case of.Kind == schema.Text && name != "bpchar":
		return "text"
	}
	return name
}
