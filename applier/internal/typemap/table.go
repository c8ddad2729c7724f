package typemap

import (
	"fmt"
	"strings"

	"rowrelay/schema"
)

// Table is how a source's table is kept in a target.
type Table struct {
	// Columns match those of the source's table, by position.
	Columns []Column
	// KeyHash is set if the key is too long for the target's indexes.
	KeyHash *KeyHash
	// KeyParts is the list for PRIMARY KEY: quoted columns, with any prefix length.
	// It is empty with a KeyHash, or without a key.
	KeyParts []string
	// Pack is the name of the invisible column that holds the values of those with a slot, if there are any.
	Pack string

	Limits
}

// Limits answer what depends on the sizes of a table's columns.
type Limits interface {
	// IndexParts returns, for a plain index on these positions, the quoted columns with any prefix lengths.
	// It returns nil if the target can't have the index, or if it could make a write fail.
	IndexParts(positions []int) []string
	// MaxIndexes returns how many plain indexes the table can have besides those of its key.
	MaxIndexes() int
	// IsTooWide reports whether the target would refuse to make the table as it is mapped.
	IsTooWide() bool
	// KeyHashOf returns the table's KeyHash for other types of its columns.
	KeyHashOf(columns []Column, key []int) *KeyHash
}

// KeyHash is an invisible column that the server computes from the key. Its unique index takes
// the primary key's place, so upserts work as ever and no statement names it. Rows are still found by
// the key's own columns, through a plain index. It must be dropped before a column of the key is changed.
type KeyHash struct {
	// Name names both the column and the plain index.
	Name string
	// IsPrimary says that the unique index is the table's primary key.
	IsPrimary bool
	// Clauses define the column and both indexes: each goes in CREATE TABLE's list, or after ADD in one ALTER TABLE.
	Clauses []string
	// Drop are the clauses of one ALTER TABLE that take all three away.
	Drop []string
}

// HasPrimaryKey reports whether the source's key becomes a primary key.
func (m *Table) HasPrimaryKey() bool {
	return len(m.KeyParts) > 0 || m.KeyHash != nil && m.KeyHash.IsPrimary
}

// FreeName returns a name for an invisible column, which none of the table's has.
func (m *Table) FreeName(name string) string {
	for i := range m.Columns {
		if strings.EqualFold(m.Columns[i].Name, name) {
			return m.FreeName(name + "_")
		}
	}
	return name
}

// DropPrefix indexes a part of the key whole if it is staged in a type that has no prefixes. column is its quoted name.
func (m *Table) DropPrefix(part int, column string, staged *Column) {
	if m.KeyHash == nil && !staged.TakesPrefix() {
		m.KeyParts[part] = column
	}
}

// CheckColumnCount refuses a table with more columns than a target allows.
func CheckColumnCount(table *schema.Table, limit int) error {
	if len(table.Columns) > limit {
		return fmt.Errorf("it has %d columns and the target allows %d", len(table.Columns), limit)
	}
	return nil
}

// PlainTable returns the mapping for a target that indexes whole columns, and limits neither keys nor rows.
// canIndex reports whether a plain index on some positions is safe.
func PlainTable(columns []Column, key []int, quote func(string) string, canIndex func(positions []int) bool) *Table {
	limits := plainLimits{canIndex: canIndex}
	for i := range columns {
		limits.quoted = append(limits.quoted, quote(columns[i].Name))
	}
	return &Table{Columns: columns, KeyParts: limits.names(key), Limits: limits}
}

type plainLimits struct {
	quoted   []string
	canIndex func(positions []int) bool
}

func (l plainLimits) names(positions []int) (names []string) {
	for _, position := range positions {
		names = append(names, l.quoted[position])
	}
	return names
}

func (l plainLimits) IndexParts(positions []int) []string {
	if !l.canIndex(positions) {
		return nil
	}
	return l.names(positions)
}

func (plainLimits) MaxIndexes() int { return Unbounded }

func (plainLimits) KeyHashOf([]Column, []int) *KeyHash { return nil }

func (plainLimits) IsTooWide() bool { return false }
