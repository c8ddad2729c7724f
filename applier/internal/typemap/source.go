package typemap

import (
	"slices"

	"rowrelay/internal/codec"
	"rowrelay/internal/value"
	"rowrelay/schema"
)

// Source is a source's column, as far as its mapping depends on it. It is never modified.
type Source struct {
	schema.Type
	Engine schema.Engine
	// InKey says that substitutes must keep values distinct.
	InKey bool
	// UserTypes are the user-defined types that the type is made of.
	UserTypes []schema.UserType
}

// SourceOf describes one of a table's columns.
func SourceOf(table *schema.Table, position int) *Source {
	of := &table.Columns[position].Type
	return &Source{Type: *of, Engine: table.Engine, InKey: slices.Contains(table.Key, position), UserTypes: neededTypes(nil, table, of)}
}

// Codec returns the codec of the source's engine.
func (s *Source) Codec() codec.Codec { return codec.For(s.Engine) }

// neededTypes appends the user-defined types that a type is made of, each once.
func neededTypes(found []schema.UserType, table *schema.Table, of *schema.Type) []schema.UserType {
	if of == nil || of.Defined == nil {
		return found
	}
	named := func(u schema.UserType) bool { return u.Name == *of.Defined }
	i := slices.IndexFunc(table.Types, named)
	if i < 0 || slices.ContainsFunc(found, named) {
		return found
	}
	user := table.Types[i]
	found = neededTypes(append(found, user), table, user.Of)
	for _, field := range user.Fields {
		found = neededTypes(found, table, &field.Type)
	}
	return found
}

// Decode starts Convert with the step that gives the source's values in the forms of package value.
// It leaves Convert as it is if the raw values have those forms already.
func (c *Column) Decode() error {
	decoder, err := c.Source.decoder()
	if err != nil || decoder.Append == nil {
		return err
	}
	decode := decoder.Append
	c.Substitute = decoder.Substitute
	c.Convert = func(dst, raw []byte) ([]byte, Outcome, error) {
		dst, exact, err := decode(dst, raw)
		return dst, SubstitutedUnless(exact), err
	}
	return nil
}

func (s *Source) decoder() (value.Decoder, error) {
	switch {
	case s.Kind == schema.Bytes:
		return s.Codec().BytesDecoder(&s.Type), nil
	case s.InKey:
		return s.Codec().KeyDecoder(&s.Type)
	}
	return s.Codec().TextDecoder(&s.Type)
}

// DecodePlain is Decode for a column that has no booleans, which become 0 and 1, and takes JSON without a look at its characters.
func (c *Column) DecodePlain() error {
	switch c.Source.Kind {
	case schema.Bool:
		c.Convert = boolAsNumber
		return nil
	case schema.JSON:
		return nil
	}
	return c.Decode()
}

func boolAsNumber(dst, raw []byte) ([]byte, Outcome, error) {
	switch string(raw) {
	case "t":
		return append(dst, '1'), 0, nil
	case "f":
		return append(dst, '0'), 0, nil
	}
	return dst, 0, value.ErrMalformed
}
