package sqltarget

import (
	"errors"
	"fmt"
	"slices"

	"rowrelay/applier"
	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// A MySQL table has ordinary columns for as long as the server takes it and its rows. Once it finds either too wide, the table gets
// a pack, which package typemap describes. The definitions in its entry then have the columns' slots.

// Packed reports whether the column is a virtual one, whose value is written to the pack.
func (c *Column) Packed() bool { return c.slot > 0 && c.CanPack() }

// Pack returns the quoted name of the layout's pack, or "".
func (l *Layout) Pack() string {
	for i := range l.Columns {
		if l.Columns[i].Packed() {
			return l.Columns[i].pack
		}
	}
	return ""
}

// DeclarePack returns the pack as CREATE TABLE lists it.
func (l *Layout) DeclarePack() string { return l.Pack() + " longblob NULL" + Invisible }

// Invisible ends the declaration of a MySQL column that rowrelay adds for its own use. Older servers show the column.
const Invisible = " /*!80023 INVISIBLE */ /*M! INVISIBLE */ COMMENT '" + Mark + "'"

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
	return typemap.JoinSlots(slots)
}

// assign returns the list after SET.
func (l *Layout) assign(positions []int, operands []string) string {
	return Assign(l.Targets(positions), l.Values(positions, operands))
}

// ClearFreeSlots returns the statement that takes the values of dropped columns out of the pack, so that their slots can be used again.
func (l *Layout) ClearFreeSlots() string {
	return "UPDATE " + l.SQL + " SET " + l.Pack() + " = " + l.packOf(nil) + " WHERE " + l.Pack() + " IS NOT NULL"
}

// withSlots returns a definition whose columns have the slots of their namesakes in another.
func withSlots(definition, laidOut *schema.Table) *schema.Table {
	definition = definition.Clone()
	for p, column := range definition.Columns {
		if was := slices.IndexFunc(laidOut.Columns, func(c schema.Column) bool { return c.Name == column.Name }); was >= 0 {
			definition.Columns[p].Slot = laidOut.Columns[was].Slot
		}
	}
	return definition
}

// packs reports whether the table has a pack, or is due one.
func (e *entry) packs() bool { return e.TooWide || typemap.IsPacked(e.Definition) }

// followPack returns a table's next definition with its slots.
func (s *session) followPack(t *table, definition *schema.Table) (*schema.Table, error) {
	if !t.packs() {
		return definition, nil
	}
	packed, err := s.traits.Types.Pack(definition, t.Definition, t.shape())
	if err != nil {
		return nil, unfit(definition, err)
	}
	return packed, nil
}

// packCopy returns the beginning of a copy with its slots.
func (s *session) packCopy(t *table, record *schema.Record) (*schema.Record, error) {
	if !t.packs() {
		return record, nil
	}
	return s.packRecord(record, t.Definition)
}

func (s *session) packRecord(record *schema.Record, earlier ...*schema.Table) (*schema.Record, error) {
	definition, err := s.traits.Types.Pack(record.Table, earlier...)
	if err != nil {
		return nil, unfit(record.Table, err)
	}
	packed := *record
	packed.Table = definition
	return &packed, nil
}

// createPacked runs what creates a table for a copy, and runs it again with a pack if the table is too wide without one.
func (s *session) createPacked(record *schema.Record, create func(*schema.Record) error) error {
	if err := s.traits.Types.CheckWidth(record.Table); err != nil {
		return unfit(record.Table, err)
	}
	err := create(record)
	// The error may also be that of another table's rows, which were still on their way.
	_, ofCreate := errors.AsType[*statementError](err)
	if !ofCreate || !s.isTooWide(err) || typemap.IsPacked(record.Table) {
		return err
	}
	if s.owner.OlderMayLead {
		return packMustWait(record.Table)
	}
	packed, err := s.packRecord(record)
	if err != nil {
		return err
	}
	return create(packed)
}

// packMustWait is the refusal of a first pack during a rolling upgrade.
func packMustWait(definition *schema.Table) error {
	cause := fmt.Errorf("table %s is too wide for ordinary columns of the target, and an earlier release can't write packed ones", definition.Name)
	return blame(definition.ID, fault.Refused(cause, "it goes on once every node of the cluster is up and runs this release"))
}

func (s *session) isTooWide(err error) bool { return err != nil && s.conn.Classify(err) == TooWide }

// outgrown returns the table that an error says is too wide, if a pack would help it.
func (s *session) outgrown(err error) *table {
	if !s.isTooWide(err) {
		return nil
	}
	var t *table
	if failed, is := errors.AsType[*WriteError](err); is && failed.Write.Layout != nil {
		t = s.tables[failed.Write.Layout.Source.ID]
	} else if blamed, is := errors.AsType[*applier.TableError](err); is {
		t = s.tables[blamed.Table]
	}
	if t == nil || !t.Made && !t.Staged {
		return nil
	}
	// The copy that was asked for may have been lost in a crash.
	if packed, _ := s.followPack(t, t.Definition); t.TooWide && (packed == nil || sameShape(packed, t.Definition)) {
		return nil
	}
	return t
}

// askForPack notes that a table is too wide, and asks for the copy that gives it a pack.
func (s *session) askForPack(id schema.TableID, refusal error) error {
	if s.owner.OlderMayLead {
		return packMustWait(s.tables[id].Definition)
	}
	_ = s.await() // its error is the refusal, or follows from it
	if err := s.abandon(); err != nil {
		return err
	}
	t := s.tables[id]
	if t == nil {
		return refusal
	}
	e := t.entry
	e.TooWide = true
	s.keep(e)
	if err := s.commit(); err != nil {
		return err
	}
	return needsCopy("its rows are too wide for ordinary columns of the target, so some columns will be packed into one", id)
}
