package typemap

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rowrelay/internal/codec/mysql/charsets"
	"rowrelay/schema"
)

// The limits of MySQL, and of InnoDB's DYNAMIC rows in pages of 16 KiB.
const (
	mysqlIndexBytes   = 3072
	mysqlIndexColumns = 16
	mysqlRowBytes     = 65535
	innoDBRowBytes    = 8126
	// A string that may be longer than inlineBytes can leave the page, and then takes offPageBytes.
	inlineBytes  = 255
	offPageBytes = 41
	// mysqlPrefixBytes is how much of a long string a plain index holds.
	mysqlPrefixBytes = 1020
)

// keyHashName is the name of a [KeyHash], unless the table has a column of that name.
const keyHashName = "rowrelay_key"

// unit is the most bytes that one of a string's characters takes.
func (c *Column) unit() int {
	if charset, err := charsets.Named(c.kept.Charset); err == nil && c.kept.Kind == schema.Text {
		return charset.MaxBytes()
	}
	return 1
}

func (c *Column) isString() bool { return c.kept.Kind == schema.Text || c.kept.Kind == schema.Bytes }

// storedBytes bounds the size of the column's value in MySQL.
func (c *Column) storedBytes() int {
	switch c.kept.Kind {
	case schema.Text, schema.Bytes:
		return declaredBytes(&c.kept, c.unit())
	case schema.JSON, schema.Geometry, schema.Vector:
		return unbounded
	case schema.Int:
		return cmp.Or(c.kept.Length, 8)
	case schema.Decimal:
		return c.kept.Precision/2 + 2
	case schema.Money, schema.UUID, schema.Other:
		return 16
	}
	return 8
}

// fitKey finds how the key can be unique: by the source's own prefixes, whole, or by its hash.
func (m *Table) fitKey(table *schema.Table) {
	for i := range m.Columns {
		c := &m.Columns[i]
		if c.indexBytes = c.storedBytes(); c.indexBytes == 0 || c.indexBytes == unbounded && !c.isString() {
			c.indexBytes = unindexable
		}
	}
	switch {
	case len(table.Key) == 0:
	case len(table.Key) > mysqlIndexColumns:
		m.hashKey(table.Key)
	case m.takesPrefixes(table):
		for i, position := range table.Key {
			part := m.target.Quote(m.Columns[position].Name)
			if prefix := table.KeyPrefixes[i]; prefix > 0 {
				part += fmt.Sprintf("(%d)", prefix)
			}
			m.KeyParts = append(m.KeyParts, part)
		}
	case !m.needsPrefix(table.Key):
		for _, position := range table.Key {
			m.KeyParts = append(m.KeyParts, m.target.Quote(m.Columns[position].Name))
		}
	default:
		m.hashKey(table.Key)
	}
}

// takesPrefixes reports whether the source's key is on prefixes that mean the same here, and that fit.
func (m *Table) takesPrefixes(table *schema.Table) bool {
	if len(table.KeyPrefixes) != len(table.Key) {
		return false
	}
	total := 0
	for i, position := range table.Key {
		switch c := &m.Columns[position]; {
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

func (m *Table) needsPrefix(positions []int) bool {
	total := 0
	for _, position := range positions {
		total += min(m.Columns[position].storedBytes(), 1<<16)
	}
	return total > m.target.InnoDB.indexBytes()
}

func (m *Table) hashKey(key []int) {
	name := m.FreeName(keyHashName)
	var hashes []string
	for _, position := range key {
		c := &m.Columns[position]
		column := m.target.Quote(c.Name)
		if m.target.Engine == MariaDB && c.kept.Base == "char" {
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
	unique, dropUnique := "PRIMARY KEY ("+quoted+")", "DROP PRIMARY KEY"
	if m.target.Engine == MariaDB {
		// Its primary keys can't be computed.
		index := m.target.Quote(name + "_unique")
		unique, dropUnique = "UNIQUE KEY "+index+" ("+quoted+")", "DROP KEY "+index
	} else {
		column += " NOT NULL"
	}
	if m.target.Engine == MariaDB || m.target.Version >= 80023 {
		column += " INVISIBLE"
	}
	lookup := m.prefixedParts(key[:min(len(key), mysqlIndexColumns)], mysqlPrefixBytes)
	m.KeyHash = &KeyHash{
		Name:    name,
		Clauses: []string{column, unique, "KEY " + quoted + " (" + strings.Join(lookup, ", ") + ")"},
		Drop:    []string{"DROP KEY " + quoted, dropUnique, "DROP COLUMN " + quoted},
	}
}

// prefixedParts lists an index's columns. If they don't fit whole, the strings share the room evenly.
func (m *Table) prefixedParts(positions []int, longestPrefix int) []string {
	if len(positions) > mysqlIndexColumns {
		return nil
	}
	room, stringParts := m.target.InnoDB.indexBytes(), 0
	for _, position := range positions {
		if c := &m.Columns[position]; c.isString() {
			stringParts++
		} else {
			room -= c.storedBytes()
		}
	}
	cut := m.needsPrefix(positions)
	parts := make([]string, len(positions))
	for i, position := range positions {
		c := &m.Columns[position]
		parts[i] = m.target.Quote(c.Name)
		if !cut || !c.isString() {
			continue
		}
		share := min(room/stringParts, longestPrefix)
		if strings.HasPrefix(c.kept.Base, "tiny") {
			share = min(share, inlineBytes)
		}
		if c.storedBytes() > share {
			parts[i] += fmt.Sprintf("(%d)", share/c.unit())
		}
	}
	return parts
}

// fitRow turns VARCHARs of rowrelay's own choosing into LONGTEXT, the longest first, until a row fits.
// Tables that exist were made by its result, so that must not change. What it leaves too wide is for [Target.Pack].
func (m *Table) fitRow() {
	const overhead, pointerBytes = 100, 12
	inRow := func(size int) int {
		if size == unbounded {
			return pointerBytes
		}
		return size + 2
	}
	inPage := func(size int) int {
		if size > inlineBytes {
			return offPageBytes
		}
		return size + 1
	}
	for _, limit := range []struct {
		bytes int
		share func(size int) int
	}{{mysqlRowBytes, inRow}, {innoDBRowBytes, inPage}} {
		total := overhead + len(m.Columns)/8
		var movable []*Column
		for i := range m.Columns {
			c := &m.Columns[i]
			total += limit.share(c.storedBytes())
			wholeInKey := c.key && c.storedBytes() <= mysqlIndexBytes
			if !c.native && !wholeInKey && c.kept.Kind == schema.Text && limit.share(c.storedBytes()) > limit.share(unbounded) {
				movable = append(movable, c)
			}
		}
		slices.SortStableFunc(movable, func(a, b *Column) int { return a.storedBytes() - b.storedBytes() })
		for _, c := range slices.Backward(movable) {
			if total <= limit.bytes {
				break
			}
			total -= limit.share(c.storedBytes()) - limit.share(unbounded)
			m.target.asText(c, 0)
			c.indexBytes = unbounded
		}
	}
}
