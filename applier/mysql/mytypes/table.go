package mytypes

import (
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// The limits of MySQL, and of InnoDB's DYNAMIC rows in pages of 16 KiB.
const (
	maxColumns      = 1017
	maxIndexes      = 64
	maxIndexBytes   = 3072
	maxIndexColumns = 16
	maxRowBytes     = 65535
	innoDBRowBytes  = 8126
	// A string that may be longer than inlineBytes can leave the page, and then takes offPageBytes.
	inlineBytes  = 255
	offPageBytes = 41
	// maxPrefixBytes is how much of a long string a plain index holds.
	maxPrefixBytes = 1020
)

// keyHashName is the name of a [typemap.KeyHash], unless the table has a column of that name.
const keyHashName = "rowrelay_key"

// table is a table's mapping with the sizes of its columns. It implements [typemap.Limits].
type table struct {
	// Table has the key and the pack. Map adds the finished columns to a copy.
	typemap.Table
	target  Target
	columns []column
}

// Map keeps MySQL's own types, maps those of other engines by their kinds, and fits the key and the row to InnoDB.
func (t Target) Map(definition *schema.Table) (*typemap.Table, error) {
	m, err := t.mapTable(definition)
	if err != nil {
		return nil, err
	}
	mapped := m.Table
	mapped.Limits = m
	for position, c := range m.columns {
		c.NotNull = isDocumentID(definition, position)
		mapped.Columns = append(mapped.Columns, c.done())
	}
	return &mapped, nil
}

func (t Target) mapTable(definition *schema.Table) (*table, error) {
	if err := typemap.CheckColumnCount(definition, maxColumns); err != nil {
		return nil, err
	}
	m := &table{target: t}
	for position, name := range columnNames(definition) {
		c, err := t.mapColumn(definition, position, name)
		if err != nil {
			return nil, err
		}
		m.columns = append(m.columns, c)
	}
	m.fitKey(definition)
	m.fitRow()
	m.fillSlots(definition)
	return m, nil
}

// freeName returns a name for an invisible column, which none of the table's has.
func (m *table) freeName(name string) string {
	for slices.ContainsFunc(m.columns, func(c column) bool { return strings.EqualFold(c.Name, name) }) {
		name += "_"
	}
	return name
}

// fitKey finds how the key can be unique: by the source's own prefixes, whole, or by its hash.
func (m *table) fitKey(definition *schema.Table) {
	key := definition.Key
	if len(key) == 0 {
		return
	}
	byPrefixes := m.takesPrefixes(definition)
	if len(key) > maxIndexColumns || !byPrefixes && m.needsPrefix(key) {
		m.KeyHash = m.hashKey(key)
		return
	}
	for i, position := range key {
		part := m.target.Quote(m.columns[position].Name)
		if byPrefixes && definition.KeyPrefixes[i] > 0 {
			part += fmt.Sprintf("(%d)", definition.KeyPrefixes[i])
		}
		m.KeyParts = append(m.KeyParts, part)
	}
}

// takesPrefixes reports whether the source's key is on prefixes that mean the same here, and that fit.
func (m *table) takesPrefixes(table *schema.Table) bool {
	if len(table.KeyPrefixes) != len(table.Key) {
		return false
	}
	total := 0
	for i, position := range table.Key {
		c := &m.columns[position]
		switch {
		case table.KeyPrefixes[i] == 0:
			total += min(c.storedBytes(), 1<<16)
		case c.native && c.isString():
			total += table.KeyPrefixes[i] * c.unit()
		default:
			return false
		}
	}
	return total <= m.target.InnoDB.indexBytes()
}

func (m *table) needsPrefix(positions []int) bool {
	total := 0
	for _, position := range positions {
		total += min(m.columns[position].storedBytes(), 1<<16)
	}
	return total > m.target.InnoDB.indexBytes()
}

func (m *table) hashKey(key []int) *typemap.KeyHash {
	name := m.freeName(keyHashName)
	var hashes []string
	for _, position := range key {
		c := &m.columns[position]
		column := m.target.Quote(c.Name)
		if m.target.MariaDB && c.kept.Base == "char" {
			column = "RTRIM(" + column + ")" // it stores nothing that PAD_CHAR_TO_FULL_LENGTH could change
		}
		hashes = append(hashes, "SHA2("+c.Exact(column)+", 256)")
	}
	hash := hashes[0]
	if len(hashes) > 1 {
		hash = "SHA2(CONCAT(" + strings.Join(hashes, ", ") + "), 256)"
	}
	quoted := m.target.Quote(name)
	column := quoted + " binary(32) AS (UNHEX(" + hash + ")) STORED"
	unique := "PRIMARY KEY (" + quoted + ")"
	dropUnique := "DROP PRIMARY KEY"
	if m.target.MariaDB {
		// Its primary keys can't be computed.
		index := m.target.Quote(name + "_unique")
		unique = "UNIQUE KEY " + index + " (" + quoted + ")"
		dropUnique = "DROP KEY " + index
	} else {
		column += " NOT NULL"
	}
	if m.target.MariaDB || m.target.Version >= 80023 {
		column += " INVISIBLE"
	}
	lookup := m.prefixedParts(key[:min(len(key), maxIndexColumns)])
	return &typemap.KeyHash{
		Name:      name,
		IsPrimary: !m.target.MariaDB,
		Clauses:   []string{column, unique, "KEY " + quoted + " (" + strings.Join(lookup, ", ") + ")"},
		Drop:      []string{"DROP KEY " + quoted, dropUnique, "DROP COLUMN " + quoted},
	}
}

func (m *table) KeyHashOf(columns []typemap.Column, key []int) *typemap.KeyHash {
	retyped := table{target: m.target}
	for i := range columns {
		retyped.columns = append(retyped.columns, column{columns[i], *storageOf(&columns[i])})
	}
	return retyped.hashKey(key)
}

func (m *table) IndexParts(positions []int) []string {
	for _, position := range positions {
		c := &m.columns[position]
		if size := c.storedBytes(); size == 0 || size == typemap.Unbounded && !c.isString() {
			return nil
		}
	}
	return m.prefixedParts(positions)
}

// prefixedParts lists an index's columns. If they don't fit whole, the strings share what is left evenly.
func (m *table) prefixedParts(positions []int) []string {
	if len(positions) > maxIndexColumns {
		return nil
	}
	left := m.target.InnoDB.indexBytes()
	stringParts := 0
	for _, position := range positions {
		if c := &m.columns[position]; c.isString() {
			stringParts++
		} else {
			left -= c.storedBytes()
		}
	}
	cut := m.needsPrefix(positions)
	parts := make([]string, len(positions))
	for i, position := range positions {
		c := &m.columns[position]
		parts[i] = m.target.Quote(c.Name)
		if !cut || !c.isString() {
			continue
		}
		share := min(left/stringParts, maxPrefixBytes)
		if strings.HasPrefix(c.kept.Base, "tiny") {
			share = min(share, inlineBytes)
		}
		if c.storedBytes() > share {
			parts[i] += fmt.Sprintf("(%d)", share/c.unit())
		}
	}
	return parts
}

// MaxIndexes returns how many plain indexes the table can have besides those of its key.
func (m *table) MaxIndexes() int {
	left := maxIndexes
	if m.KeyHash != nil {
		left -= 2
	}
	if len(m.KeyParts) > 0 || m.getsInvisibleKey() {
		left--
	}
	return left
}

// fitRow turns VARCHARs of rowrelay's own choosing into LONGTEXT, the longest first, until a row fits.
// Tables that exist were made by its result, so that must not change. What it leaves too wide is for [Target.Pack].
func (m *table) fitRow() {
	const pointerBytes = 12
	m.shrinkTo(maxRowBytes, func(size int) int {
		if size == typemap.Unbounded {
			return pointerBytes
		}
		return size + 2
	})
	m.shrinkTo(innoDBRowBytes, func(size int) int {
		if size > inlineBytes {
			return offPageBytes
		}
		return size + 1
	})
}

// shrinkTo is fitRow for one limit. share returns what a value of some size counts towards it.
func (m *table) shrinkTo(limit int, share func(size int) int) {
	const overhead = 100
	saving := func(c *column) int { return share(c.storedBytes()) - share(typemap.Unbounded) }
	total := overhead + len(m.columns)/8
	var movable []*column
	for i := range m.columns {
		c := &m.columns[i]
		total += share(c.storedBytes())
		wholeInKey := c.source.InKey && c.storedBytes() <= maxIndexBytes
		if !c.native && !wholeInKey && c.kept.Kind == schema.Text && saving(c) > 0 {
			movable = append(movable, c)
		}
	}
	slices.SortStableFunc(movable, func(a, b *column) int { return a.storedBytes() - b.storedBytes() })
	for _, c := range slices.Backward(movable) {
		if total <= limit {
			break
		}
		total -= saving(c)
		m.target.asText(c, 0)
	}
}
