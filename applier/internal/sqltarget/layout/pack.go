package layout

import (
	"slices"

	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/schema"
)

// A table has ordinary columns for as long as the server takes it and its rows. Once it finds either too wide, as MySQL may, the
// table gets a pack: one invisible column, in which each packed column has a slot. The definitions in its entry then have the slots.

// Packed reports whether the column is a virtual one, whose value is written to the pack.
func (c *Column) Packed() bool { return c.slot > 0 && c.CanPack() }

// SharesSlot reports whether a column's values stay where they are in the pack, or outside of it, when it becomes another.
func (c *Column) SharesSlot(other *Column) bool {
	return c.slot == other.slot && (c.slot == 0 || c.pack == other.pack)
}

// Pack returns the quoted name of the layout's pack, or "".
func (l *Layout) Pack() string {
	for i := range l.Columns {
		if l.Columns[i].Packed() {
			return l.Columns[i].pack
		}
	}
	return ""
}

// Targets returns the quoted columns that take the values of these positions.
func (l *Layout) Targets(positions []int) []string {
	ordinary := slices.DeleteFunc(slices.Clone(positions), func(p int) bool { return l.Columns[p].Packed() })
	if len(ordinary) == len(positions) {
		return l.Names(positions)
	}
	return append(l.Names(ordinary), l.Pack())
}

// Values returns what goes into the [Layout.Targets] of some positions, given an operand for each. Other packed columns keep their values.
func (l *Layout) Values(positions []int, operands []string) []string {
	var values []string
	packed := map[int]string{}
	for n, position := range positions {
		if l.Columns[position].Packed() {
			packed[position] = operands[n]
		} else {
			values = append(values, operands[n])
		}
	}
	if len(packed) == 0 {
		return values
	}
	return append(values, l.packOf(packed))
}

func (l *Layout) packOf(operands map[int]string) string {
	var slots []string
	for position := range l.Columns {
		column := &l.Columns[position]
		if !column.Packed() {
			continue
		}
		operand, given := operands[position]
		if !given {
			operand = column.SQL
		}
		slots = append(slots, make([]string, max(column.slot-len(slots), 0))...)
		slots[column.slot-1] = column.Slot(operand)
	}
	return l.types.JoinSlots(slots)
}

// ClearFreeSlots returns the statement that takes the values of dropped columns out of the pack, so that their slots can be used again.
func (l *Layout) ClearFreeSlots() string {
	return "UPDATE " + l.SQL + " SET " + l.Pack() + " = " + l.packOf(nil) + " WHERE " + l.Pack() + " IS NOT NULL"
}

// WithSlots returns a definition whose columns have the slots of their namesakes in another.
func WithSlots(definition, laidOut *schema.Table) *schema.Table {
	definition = definition.Clone()
	for p, column := range definition.Columns {
		was := slices.IndexFunc(laidOut.Columns, func(c schema.Column) bool { return c.Name == column.Name })
		if was >= 0 {
			definition.Columns[p].Slot = laidOut.Columns[was].Slot
		}
	}
	return definition
}

// Pack returns a definition with slots, which keep those of any earlier ones.
func (m *Mapper) Pack(definition *schema.Table, earlier ...*schema.Table) (*schema.Table, error) {
	packed, err := m.syntax.Types.Pack(definition, earlier...)
	if err != nil {
		return nil, failure.Unfit(definition, err)
	}
	return packed, nil
}

// CheckWidth refuses a table that is too wide even for a pack.
func (m *Mapper) CheckWidth(definition *schema.Table) error {
	if err := m.syntax.Types.CheckWidth(definition); err != nil {
		return failure.Unfit(definition, err)
	}
	return nil
}
