package typemap

import (
	"cmp"

	"rowrelay/schema"
)

// StagedKey returns how a part of a key is staged on its way to a user's column, given its result of Map.
// With ok false it is staged in the user's type. keyIsCut says that staging indexes only a hash or a prefix of the key.
func (c Column) StagedKey(adopted Column, keyIsCut bool) (staged Column, ok bool) {
	return c.StageKey(c, adopted, keyIsCut)
}

// StageKey uses rowrelay's own type wherever the user's might merge two keys.
func (Defaults) StageKey(own, adopted Column, keyIsCut bool) (staged Column, ok bool) {
	switch {
	case !adopted.LooseKey && !keyIsCut:
		return own, false
	case !adopted.Translated:
		return own.ConvertedLike(adopted), true
	case adopted.LooseKey, own.Source.Kind == schema.Text, own.Source.Kind == schema.Bytes:
		return own.WithSourceText(adopted), true
	}
	return own, false
}

// ConvertedLike returns a column of Map that holds the values of one of Adopt.
func (c Column) ConvertedLike(adopted Column) Column {
	c.Convert = adopted.Convert
	c.Identity = adopted.Identity
	c.Substitute = adopted.Substitute
	return c
}

// WithSourceText is CheckedBy for a key, whose values the server converts only as they leave the staging table.
func (c Column) WithSourceText(adopted Column) Column {
	c.respelled = adopted.LooseKey
	return c.CheckedBy(adopted)
}

// CheckedBy returns a column of Map whose Convert also makes the refusals and remarks of
// one of Adopt. It is for staging a value in rowrelay's own type on its way to the user's.
func (c Column) CheckedBy(adopted Column) Column {
	convert := c.Convert
	c.Identity = false
	c.Substitute = cmp.Or(adopted.Substitute, c.Substitute)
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
	if !staged.respelled {
		return column
	}
	return c.FromSourceText(column)
}
