package typemap

import "rowrelay/schema"

// Defaults has the methods of [Storage] for which most targets need nothing special.
type Defaults struct{}

// Cast leaves the conversion to the server.
func (Defaults) Cast(text string) string { return text }

// Sought returns the operand.
func (Defaults) Sought(operand string) string { return operand }

// Carried returns the column.
func (Defaults) Carried(column string) string { return column }

// NegativeZero says that a copy keeps the sign.
func (Defaults) NegativeZero(string) (condition, literal string) { return "", "" }

// FromSourceText leaves the conversion to the server.
func (Defaults) FromSourceText(column string) string { return column }

// TakesPrefix is false.
func (Defaults) TakesPrefix() bool { return false }

// NoUserTypes is the [TypeCreator] of a target that keeps the values of user-defined types in its own types.
type NoUserTypes struct{}

// TypeNames returns none.
func (NoUserTypes) TypeNames(*schema.Table) []schema.Name { return nil }

// TypesQuery asks nothing.
func (NoUserTypes) TypesQuery(*schema.Table) string { return "" }

// TypeStatements returns none.
func (NoUserTypes) TypeStatements(_, _ *schema.Table, _ []byte) ([]TypeStatement, error) {
	return nil, nil
}

// NoWidthLimit is the [WidthLimiter] of a target that takes rows of any width.
type NoWidthLimit struct{}

// CheckWidth passes every table.
func (NoWidthLimit) CheckWidth(*schema.Table) error { return nil }

// Pack gives out no slot.
func (NoWidthLimit) Pack(table *schema.Table, _ ...*schema.Table) (*schema.Table, error) {
	return table, nil
}

// JoinSlots has nothing to join.
func (NoWidthLimit) JoinSlots([]string) string { return "" }
