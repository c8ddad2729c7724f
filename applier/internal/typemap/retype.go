package typemap

import (
	"slices"

	"rowrelay/schema"
)

// Retype compares two results of Map for one column. With Alter, using is what
// PostgreSQL needs after USING, in terms of to.Name, or empty.
func (t Target) Retype(from, to *Column) (how Retype, using string) {
	switch native := from.native && to.native; {
	case !native && !keepsValues(from, to):
		return Recopy, ""
	case native && !onlyGrown(from.userTypes, to.userTypes):
		return Recopy, ""
	case from.Type == to.Type && !isReplaced(from.userTypes, to.userTypes):
		return Unchanged, ""
	case t.Engine == SQLite:
		return Recopy, ""
	case t.Engine != Postgres:
		return Alter, ""
	case native && isMadeByUser(from) && isMadeByUser(to):
		// There is no cast between two such types, as when the source's was renamed.
		return Alter, to.Cast("CAST(" + t.Quote(to.Name) + " AS text)")
	}
	return Alter, to.Cast(t.Quote(to.Name))
}

// KeepsRows reports whether a user's column already has what it would get, once the source has retyped a column and kept
// what its values mean. from and to are results of Map. A text has 1.5 and needs 1.50, where a number needs nothing.
func (t Target) KeepsRows(from, to *Column, existing Existing) bool {
	a, b, into := &from.source, &to.source, t.usersSide(existing)
	switch {
	case a.Kind == schema.Set && b.Kind == schema.Set:
		return into.is(sets) || isSubsequence(a.Labels, b.Labels)
	case (a.Kind == schema.Enum || a.Kind == schema.Set) && b.Kind == schema.Text:
		return !into.is(documents | arrays)
	case a.Kind == schema.Int && b.Kind == schema.Decimal && b.Scale == 0:
		return true
	case a.Kind == b.Kind && (a.Kind != schema.Other || a.Base == b.Base) && (a.Scale == b.Scale || from.origin == schema.Postgres):
		return true
	case t.Engine == SQLite:
		return into.is(numbers) && isNumber(a.Kind)
	}
	return into.is(numerals | dates | times | intervals | addresses)
}

// onlyGrown reports whether the enums and composites that kept their names have at most gained
// labels and fields. Other tables share them, so no other change of theirs is sure to reach this one's rows.
func onlyGrown(from, to []schema.UserType) bool {
	return everyNamesake(from, to, func(a, b schema.UserType) bool {
		sameField := func(x, y schema.Column) bool {
			return x.ID == y.ID && x.Name == y.Name && x.Type.Native == y.Type.Native
		}
		return isSubsequence(a.Labels, b.Labels) && len(a.Fields) <= len(b.Fields) &&
			slices.EqualFunc(a.Fields, b.Fields[:len(a.Fields)], sameField) && (len(from) == 1 || sameMaking(a, b))
	})
}

// isReplaced reports whether a name has passed to another type, which TypeStatements makes anew.
func isReplaced(from, to []schema.UserType) bool { return !everyNamesake(from, to, sameMaking) }

func sameMaking(a, b schema.UserType) bool {
	return a.Form == b.Form && (a.Of == nil || b.Of == nil || a.Of.Native == b.Of.Native)
}

func everyNamesake(from, to []schema.UserType, holds func(a, b schema.UserType) bool) bool {
	for _, a := range from {
		if slices.ContainsFunc(to, func(b schema.UserType) bool { return a.Name == b.Name && !holds(a, b) }) {
			return false
		}
	}
	return true
}

func isMadeByUser(c *Column) bool {
	return slices.ContainsFunc(c.userTypes, func(u schema.UserType) bool { return u.Form != schema.DomainForm })
}

// keepsValues reports whether what one mapping wrote is, once cast by the target,
// what the other would write after the source's own cast. In doubt it says no.
func keepsValues(from, to *Column) bool {
	if from.Substitute != "" && from.Substitute != to.Substitute && from.source.Kind != schema.Enum {
		return false
	}
	if !keepsUserTypes(from.userTypes, to.userTypes) && (from.source.Kind != schema.Enum || to.source.Kind != schema.Text) {
		return false
	}
	a, b := &from.source, &to.source
	asText := from.form == textForm && from.engine != Postgres
	if a.Kind != b.Kind {
		switch {
		case a.Kind == schema.Int && b.Kind == schema.Decimal:
			return b.Scale >= 0 && (to.engine == Postgres || to.form == numberForm)
		case (a.Kind == schema.Enum || a.Kind == schema.Set) && b.Kind == schema.Text:
			return from.Substitute == "" && keepsCharacters(a, b) && b.Base != "bpchar" && (b.Length == 0 || b.Length >= longestText(a))
		case a.Kind == schema.Float32 && b.Kind == schema.Float64:
			return to.engine == Postgres
		}
		return false
	}
	switch a.Kind {
	case schema.Int:
		return true
	case schema.Decimal:
		if b.Precision == 0 {
			return asText
		}
		return a.Precision > 0 && (a.Scale == b.Scale || a.Scale < b.Scale && !asText && to.form == from.form)
	case schema.Text, schema.Bytes:
		return keepsStrings(a, b)
	case schema.Enum:
		return from.Substitute == to.Substitute && keepsLabels(a, b)
	case schema.Set:
		return isSubsequence(a.Labels, b.Labels)
	case schema.Time, schema.Timestamp, schema.TimestampTZ:
		// As text, MySQL's values have all the digits of their scale.
		return a.Scale == b.Scale || a.Scale < b.Scale && (!asText || from.origin == schema.Postgres)
	}
	return a.Base == b.Base && (a.Native == b.Native || sameSize(a, b) && len(from.userTypes) > 0)
}

func sameSize(a, b *schema.Type) bool {
	return a.Length == b.Length && a.Precision == b.Precision && a.Scale == b.Scale && a.Element == nil
}

func keepsCharacters(a, b *schema.Type) bool { return a.Charset == b.Charset || b.Charset == "utf8mb4" }

func keepsStrings(a, b *schema.Type) bool {
	if !keepsCharacters(a, b) {
		return false
	}
	if a.Base == b.Base && a.Length == b.Length {
		return true
	}
	switch {
	case a.Base == "bpchar", b.Base == "bpchar", b.Base == "binary", b.Base == "name":
		return false // padded, or cut
	case b.Base == "char":
		return a.Base == "char" && b.Length >= a.Length
	case b.Base == "varchar" && b.Length > 0, b.Base == "varbinary":
		return declaredBytes(a, 1) != unbounded && a.Length > 0 && b.Length >= a.Length
	}
	return true
}

// keepsLabels holds if no label was renamed. MySQL may reorder them; in PostgreSQL a new order is a rename.
func keepsLabels(a, b *schema.Type) bool {
	if a.Charset == "" {
		return isSubsequence(a.Labels, b.Labels)
	}
	return !slices.ContainsFunc(a.Labels, func(label string) bool { return !slices.Contains(b.Labels, label) })
}

// keepsUserTypes reports whether the text of values is the same under both sets of definitions.
func keepsUserTypes(from, to []schema.UserType) bool {
	isDomain := func(u schema.UserType) bool { return u.Form == schema.DomainForm }
	from, to = slices.DeleteFunc(slices.Clone(from), isDomain), slices.DeleteFunc(slices.Clone(to), isDomain)
	return slices.EqualFunc(from, to, func(a, b schema.UserType) bool {
		sameField := func(x, y schema.Column) bool { return x.ID == y.ID && x.Type.Base == y.Type.Base }
		return a.Form == b.Form && isSubsequence(a.Labels, b.Labels) && slices.EqualFunc(a.Fields, b.Fields, sameField)
	})
}

func isSubsequence(part, whole []string) bool {
	for _, label := range whole {
		if len(part) > 0 && part[0] == label {
			part = part[1:]
		}
	}
	return len(part) == 0
}
