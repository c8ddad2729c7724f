package mytypes

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// InnoDB keeps every value of up to 40 bytes in the row's page, so no choice of types lets 250 such values into one row.
// A table that wide has a pack: an invisible BLOB, which can leave the page, with a slot for each column that doesn't fit.
// Those columns are virtual ones that read their slots, so readers see them as any other.
//
// The pack is its slots with the byte FF between them. A slot has the byte FE for NULL, or UTF-8, or a number's digits, or any
// other string in base 64. None of these has either byte. The last slot is always NULL, and any slot past it reads as that one.
const (
	packName      = "rowrelay_pack"
	packSeparator = "0xff"
	packedNull    = "0xfe"
)

// canPack reports whether the column's values pass through a slot unchanged.
func (s *storage) canPack() bool { return s.isString() || s.form == numberForm }

func (s *storage) packsAsBase64() bool { return s.isString() && s.kept.Charset != "utf8mb4" }

// Slot returns the expression that makes a slot of an operand of Match's kinds, or of a variable with its bytes.
func (s *storage) Slot(operand string) string {
	slot := "CAST(" + operand + " AS BINARY)"
	if s.packsAsBase64() {
		slot = "CAST(TO_BASE64(" + slot + ") AS BINARY)"
	}
	return "IFNULL(" + slot + ", " + packedNull + ")"
}

// SlotBytes returns what a value of some size takes in the pack, with its separator. Base 64 has a newline after each 76 bytes.
func (s *storage) SlotBytes(size int) int {
	if s.packsAsBase64() {
		size = base64.StdEncoding.EncodedLen(size)
		size += size / 76
	}
	return size + 1
}

// JoinSlots ends the pack with a NULL slot.
func (Target) JoinSlots(slots []string) string {
	parts := []string{packSeparator}
	for _, slot := range slots {
		parts = append(parts, cmp.Or(slot, packedNull))
	}
	return "CONCAT_WS(" + strings.Join(append(parts, packedNull), ", ") + ")"
}

// Unpacked returns the expression that reads the column from its slot. It is short, since MariaDB has 64 kB for all of a table's.
func (s *storage) Unpacked(pack string, slot int) string {
	read := fmt.Sprintf("nullif(substring_index(substring_index(%s,%s,%d),%[2]s,-1),%[4]s)", pack, packSeparator, slot, packedNull)
	if s.packsAsBase64() {
		return "from_base64(" + read + ")"
	}
	return read
}

// intoSlot changes the mapping of a column that has a slot. Even a virtual VARCHAR would count in full towards maxRowBytes.
func (c *column) intoSlot() {
	switch c.kept.Kind {
	case schema.Text:
		c.kept.Base = "longtext"
		c.kept.Native = "longtext"
		c.kept.Length = 0
		c.spellText()
	case schema.Bytes:
		c.declared = "longblob"
		c.kept = schema.Type{Kind: schema.Bytes, Base: "longblob"}
	default:
		return
	}
	if !c.packsAsBase64() {
		c.Convert = typemap.Chain(c.Convert, onlyUTF8)
		c.Identity = false
	}
}

// onlyUTF8 refuses what the server would in an ordinary column. In a pack it could end its slot early.
func onlyUTF8(dst, raw []byte) ([]byte, typemap.Outcome, error) {
	if !utf8.Valid(raw) {
		return dst, 0, errors.New("the text isn't UTF-8")
	}
	return append(dst, raw...), 0, nil
}

// fillSlots applies the slots that [Target.Pack] has given out.
func (m *table) fillSlots(table *schema.Table) {
	for i, column := range table.Columns {
		if column.Slot > 0 {
			m.columns[i].intoSlot()
			m.Pack = cmp.Or(m.Pack, m.freeName(packName))
		}
	}
}

// Pack gives out as few slots as it can, and last of all to columns that have an index.
func (t Target) Pack(table *schema.Table, earlier ...*schema.Table) (*schema.Table, error) {
	table = table.Clone()
	for i := range table.Columns {
		table.Columns[i].Slot = 0
	}
	plain, err := t.mapTable(table)
	if err != nil {
		return nil, err
	}
	p := packer{table: table, plain: plain, used: plain.width(offPageBytes), taken: map[int]bool{}}
	for _, definition := range earlier {
		for _, column := range definition.Columns {
			p.taken[column.Slot] = true
		}
	}
	// What is left free is for the user's columns, and for new ones that can't be packed.
	limit := width{maxRowBytes, t.InnoDB.recordBytes()}
	goal := width{limit.row - limit.row/64, limit.page - limit.page/16}
	if len(earlier) > 0 && typemap.IsPacked(earlier[0]) {
		if err := p.keepSlots(earlier[0]); err != nil {
			return nil, err
		}
		p.reach(goal, func(c schema.Column) bool {
			was := earlier[0].Position(c.ID)
			return was < 0 || earlier[0].Columns[was].Slot > 0
		})
		if p.fits(limit) {
			return table, t.checkPacked(table)
		}
	}
	indexed := func(c schema.Column) bool {
		return slices.ContainsFunc(table.Indexes, func(index schema.Index) bool { return slices.Contains(index.Columns, c.ID) })
	}
	p.reach(goal, func(c schema.Column) bool { return !indexed(c) })
	p.reach(goal, indexed)
	if !p.fits(limit) {
		return nil, fmt.Errorf("a row may take %d bytes of an InnoDB page, where %d are allowed, and %d bytes in all, where %d are",
			p.used.page, limit.page, p.used.row, limit.row)
	}
	return table, t.checkPacked(table)
}

// packer gives out a table's slots.
type packer struct {
	table *schema.Table
	// plain is the mapping without slots, and used the width with those that are given out.
	plain *table
	used  width
	taken map[int]bool
}

func (p *packer) fits(limit width) bool { return p.used.row <= limit.row && p.used.page <= limit.page }

// gain returns by how much a slot for a column makes the row narrower.
func (p *packer) gain(position int) width {
	c := &p.plain.columns[position]
	if c.source.InKey || !c.canPack() || p.table.Columns[position].Slot > 0 {
		return width{}
	}
	own := c.width(offPageBytes)
	if c.isString() {
		return width{own.row - blobRowBytes, own.page}
	}
	return width{0, own.page}
}

func (p *packer) give(position, slot int) {
	gain := p.gain(position)
	if !typemap.IsPacked(p.table) { // the first slot pays for the pack itself
		gain = width{gain.row - blobRowBytes - 1, gain.page - offPageBytes - 1}
	}
	p.used = width{p.used.row - gain.row, p.used.page - gain.page}
	p.table.Columns[position].Slot = slot
	p.taken[slot] = true
}

// keepSlots gives their old slots to the columns whose bytes there still mean the same.
func (p *packer) keepSlots(earlier *schema.Table) error {
	target := p.plain.target
	old, err := target.Map(earlier)
	if err != nil {
		return err
	}
	for position, column := range p.table.Columns {
		was := earlier.Position(column.ID)
		if was < 0 || earlier.Columns[was].Slot == 0 || p.gain(position) == (width{}) {
			continue
		}
		packed := p.plain.columns[position]
		packed.intoSlot()
		if how, _ := target.Retype(&old.Columns[was], new(packed.done())); how == typemap.Unchanged {
			p.give(position, earlier.Columns[was].Slot)
		}
	}
	return nil
}

// reach gives slots to eligible columns until the row is within a limit: first to those that gain most, and of those to the last.
func (p *packer) reach(limit width, eligible func(schema.Column) bool) {
	var candidates []int
	gains := make([]width, len(p.table.Columns))
	for position, column := range p.table.Columns {
		if eligible(column) {
			candidates = append(candidates, position)
			gains[position] = p.gain(position)
		}
	}
	slot := 1
	inRow := func(w width) int { return w.row }
	inPage := func(w width) int { return w.page }
	for _, part := range []func(width) int{inRow, inPage} {
		slices.SortFunc(candidates, func(a, b int) int { return cmp.Or(part(gains[b])-part(gains[a]), b-a) })
		for _, position := range candidates {
			if part(p.used) <= part(limit) || part(p.gain(position)) <= 0 {
				continue
			}
			for p.taken[slot] {
				slot++
			}
			p.give(position, slot)
		}
	}
}

// checkPacked refuses a table whose pack is one column too many, or whose virtual columns are.
func (t Target) checkPacked(table *schema.Table) error {
	m, err := t.mapTable(table)
	if err != nil {
		return err
	}
	if err := m.checkCount(); err != nil {
		return err
	}
	// MariaDB's limit on a table's definition, and the bytes that its parts take besides their names and expressions.
	const (
		definitionBytes = 65535
		perTable        = 400
		perColumn       = 18
		perExpression   = 6
	)
	size := perTable
	for i := range m.columns {
		c := &m.columns[i]
		size += perColumn + len(c.Name)
		if slot := table.Columns[i].Slot; slot > 0 {
			size += perExpression + len(c.Name) + len(c.Unpacked(t.Quote(m.Pack), slot))
		}
	}
	if t.MariaDB && size > definitionBytes {
		return fmt.Errorf("its %d columns need a definition of %d bytes, and MariaDB allows %d", len(m.columns), size, definitionBytes)
	}
	return nil
}
