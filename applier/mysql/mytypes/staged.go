package mytypes

import (
	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// StageKey also allows for the limit on an index's size, and for character sets.
func (s *storage) StageKey(own, adopted typemap.Column, keyIsCut bool) (staged typemap.Column, ok bool) {
	users := storageOf(&adopted)
	longest := typemap.Unbounded - 1
	if adopted.Translated {
		longest = maxIndexBytes / 3 // which leaves space for the key's other parts
	}
	tooLong := users.isString() && users.storedBytes() > longest
	fromString := s.source.Kind == schema.Text || s.source.Kind == schema.Bytes
	bothText := s.kept.Kind == schema.Text && users.kept.Kind == schema.Text
	fitsOwn := !adopted.Translated || fromString && users.isString() || bothText && s.source.Kind != schema.UUID
	switch {
	case !adopted.LooseKey && (!keyIsCut && !tooLong || users.form == ordinalForm):
		// MySQL matches labels and bits by their numbers, which no cast of a string gives.
		return own, false
	case fitsOwn && bothText && s.kept.Charset != users.kept.Charset:
		return own.CheckedBy(adopted), true
	case fitsOwn:
		return own.ConvertedLike(adopted), true
	case adopted.LooseKey, fromString:
		return own.WithSourceText(adopted), true
	case tooLong:
		short := column{adopted, *users}
		short.Name = own.Name
		short.declared = "varbinary(255)"
		short.kept = ParseType(typemap.Existing{Type: short.declared})
		short.form = bytesForm
		return short.done(), true
	}
	return own, false
}

func (s *storage) FromSourceText(column string) string {
	if s.form == numberForm || s.form == ordinalForm {
		// MySQL would compare a number and a text as doubles, store a text's bytes in a BIT, and read '0' as the YEAR 2000.
		return "CAST(" + column + " AS DECIMAL(65,30))"
	}
	return column
}
