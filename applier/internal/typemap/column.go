package typemap

import "rowrelay/schema"

// Column is how a source's column is kept in a target. It is safe for concurrent use.
type Column struct {
	// Name is the column's name in the target, unquoted.
	Name string
	// Type is the type for DDL, with any character set and collation. It may be empty where a column needs none.
	Type string
	// Convert is never nil. It gives the data for the target's bulk load (which the caller escapes),
	// for a parameter and for AppendLiteral.
	Convert Converter
	// Identity says that Convert only copies, with no remark, and may be skipped.
	Identity bool
	// Substitute says, for a warning, what stands in for which values. It is empty if every value has an equal.
	Substitute string
	// Native says that the type and the values are the source's own.
	Native bool
	// NotNull says that the target allows the column only as NOT NULL.
	NotNull bool
	// LooseKey says that the target may take distinct values for equal ones, as
	// a user's column with a case-blind collation does. Never so in a mapped key.
	LooseKey bool
	// Translated says that the user's column has another form for values than rowrelay's own type, as bytea
	// has for bits. So that type may not hold what Convert gives, and a cast from it may give another value.
	Translated bool
	// Mismatch is set if the user's column takes no value of the source's type. Convert then fails with it.
	Mismatch error

	Source *Source
	Storage
	// Packing is nil unless the column's values pass through a slot unchanged.
	Packing

	// respelled is for [Column.IsRespelled].
	respelled bool
}

// Storage is what only the target knows of a column: how its SQL writes and compares the values.
// An argument named column is the quoted name. Implementations embed [Defaults].
type Storage interface {
	// AppendLiteral appends converted data as SQL. It serves in VALUES, in SET, and by Sought in a search.
	AppendLiteral(dst, data []byte, outcome Outcome) []byte
	// Cast returns the expression that makes the column's value of a text expression, such as a parameter.
	Cast(text string) string
	// DefaultLiteral is for [Column.Default], and takes converted data.
	DefaultLiteral(data []byte) (sql string, ok bool)

	// Match returns a condition that holds if the column has exactly the operand's value, or both are NULL:
	// case, padding, scale, the sign of zero and the storage class all count. The operand is a result of Cast
	// or AppendLiteral, NULL, a column of the same type, or a numbered parameter. It may appear more than once.
	Match(column, operand string) string
	// Sought returns an operand of Match's kinds as "=" finds it by index.
	Sought(operand string) string
	// Exact returns an expression of a column that can be compared, hashed and grouped, and is equal only for the very same values.
	Exact(column string) string
	// Compare is for [Column.Comparison]. It leaves Convert nil if the column's own serves.
	Compare(column string) Comparison
	// JoinClass is equal for columns between which "=" finds the same values.
	JoinClass() string
	// IsAltered reports whether a column that was made by a result of Map has another type by now.
	IsAltered(existing Existing) bool

	// Carried returns what INSERT selects for a column of the same type, in another table.
	Carried(column string) string
	// NegativeZero returns the condition that a column is -0, and what to assign to make it so, if a
	// copy from another table may lose that sign. Both are empty for any other column.
	NegativeZero(column string) (condition, literal string)
	// StageKey is for [Column.StagedKey].
	StageKey(own, adopted Column, keyIsCut bool) (staged Column, ok bool)
	// FromSourceText is for [Column.FromStaged]. It takes a staged column that has the source's text.
	FromSourceText(column string) string
	// TakesPrefix reports whether an index may be on the start of the column's values.
	TakesPrefix() bool
}

// Packing is how a column is kept in a slot of a [Table.Pack].
type Packing interface {
	// Slot returns the expression that makes a slot of an operand of Match's kinds, or of a variable with its bytes.
	Slot(operand string) string
	// SlotBytes returns what a value of some size takes in the pack.
	SlotBytes(size int) int
	// Unpacked returns the expression that reads the column from its slot.
	Unpacked(pack string, slot int) string
}

// CanPack reports whether the column can have a slot.
func (c *Column) CanPack() bool { return c.Packing != nil }

// Default returns what follows DEFAULT in DDL for a source's value, to fill old rows with when the column
// is added. If ok is false the target has no such default: add the column as nullable, and UPDATE it.
func (c *Column) Default(raw []byte) (sql string, ok bool) {
	data, outcome, err := c.Convert(nil, raw)
	if err != nil || outcome&(Expression|Lenient) != 0 {
		return "", false
	}
	return c.DefaultLiteral(data)
}

// Joins reports whether "=" between two columns, whose sources are of one kind, finds the same values. In doubt it says no.
func (c *Column) Joins(other *Column) bool {
	return c.JoinClass() == other.JoinClass() && c.sampleUUID() == other.sampleUUID()
}

// sampleUUID shows the form that a UUID has in the column: text with or without hyphens, or bytes.
func (c *Column) sampleUUID() string {
	if c.Source.Kind != schema.UUID {
		return ""
	}
	// A column that refuses this one refuses all, and gives nothing.
	sample, _, _ := c.Convert(nil, []byte("00000000-0000-0000-0000-000000000000"))
	return string(sample)
}

// JoinClass returns a type's name, or one name for all the types that compare alike.
func JoinClass(of schema.Type, name string) string {
	switch {
	case IsExact(of.Kind):
		return "number"
	case of.Kind == schema.Array:
		return name + "[]"
	case of.Kind == schema.Text && name != "bpchar":
		return "text"
	}
	return name
}
