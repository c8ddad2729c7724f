package typemap

import (
	"cmp"
	"strings"

	"rowrelay/schema"
)

// InnoDB is what a MySQL server's settings say of the tables that it can hold. The zero value has the defaults of MariaDB.
type InnoDB struct {
	// PageBytes is innodb_page_size.
	PageBytes int
	// CountsShortValues says that CREATE TABLE is refused unless a row of short values fits, as by MySQL's innodb_strict_mode.
	CountsShortValues bool
	// AddsKeys says that a table without a primary key gets an invisible one.
	AddsKeys bool
}

const (
	defaultPageBytes = 16 << 10
	// leftPageBytes is what a value takes that has left the page. One of up to 40 bytes never does.
	leftPageBytes = 21
	// blobRowBytes is what a TEXT or BLOB counts towards mysqlRowBytes.
	blobRowBytes = 12
)

// recordBytes is the most that a row may keep in its page: nearly half of it.
func (i InnoDB) recordBytes() int { return min(cmp.Or(i.PageBytes, defaultPageBytes)/2-66, 16383) }

// indexBytes is the most that an index's columns may take.
func (i InnoDB) indexBytes() int {
	return min(cmp.Or(i.PageBytes, defaultPageBytes)*3/16, mysqlIndexBytes)
}

// width is what a row, or a part of it, counts towards MySQL's limit on a row and InnoDB's on its share of a page.
type width struct{ row, page int }

// width returns that of the widest row. A value that may leave the page counts for offPage bytes there.
func (m *Table) width(offPage int) width {
	const header, rowID, invisibleKey, hash = 18, 6, 8, 32
	nullable, total := 0, width{page: header}
	for i := range m.Columns {
		c := &m.Columns[i]
		part := c.width(offPage)
		if c.key && m.KeyHash == nil && c.isString() { // it stays whole, or has its prefix beside it
			part.page = min(c.storedBytes(), m.target.InnoDB.indexBytes()) + 2
		}
		if !c.key {
			nullable++
		}
		total = width{total.row + part.row, total.page + part.page}
	}
	further := (nullable + 7) / 8
	if m.KeyHash != nil {
		further += hash
	}
	switch {
	case m.HasPrimaryKey():
	case m.target.InnoDB.AddsKeys:
		further += invisibleKey
	default:
		total.page += rowID
	}
	return width{total.row + further, total.page + further}
}

func (c *Column) width(offPage int) width {
	size := c.storedBytes()
	// A CHAR of up to 767 bytes is padded within the page, unless its characters vary in size.
	padded := c.kept.Base == "binary" || c.kept.Base == "char" && !strings.HasPrefix(c.kept.Charset, "utf8") && size < 768
	switch {
	case size == unbounded:
		return width{blobRowBytes, offPage}
	case !c.isString():
		size = fixedBytes(c.Type)
		return width{size, size}
	case padded:
		return width{size, size}
	case size > inlineBytes:
		return width{size + 2, offPage}
	}
	return width{size + 1, size + 1}
}

var baseBytes = map[string]int{
	"tinyint": 1, "smallint": 2, "mediumint": 3, "int": 4, "bigint": 8, "float": 4, "double": 8,
	"year": 1, "date": 3, "time": 3, "timestamp": 4, "datetime": 5, "inet4": 4, "inet6": 16, "uuid": 16,
}

// fixedBytes is the size of a type that is no string.
func fixedBytes(declared string) int {
	parsed := parseMySQLType(Existing{Type: declared})
	digits := func(n int) int { return n/9*4 + (n%9+1)/2 }
	switch parsed.Kind {
	case schema.Decimal:
		return digits(parsed.Precision-parsed.Scale) + digits(parsed.Scale)
	case schema.Bits:
		return (parsed.Length + 7) / 8
	case schema.Enum:
		return min(1+len(parsed.Labels)/256, 2)
	case schema.Set:
		if len(parsed.Labels) > 32 {
			return 8
		}
		return (len(parsed.Labels) + 7) / 8
	case schema.Time, schema.Timestamp, schema.TimestampTZ:
		return baseBytes[parsed.Base] + (parsed.Scale+1)/2
	}
	return baseBytes[parsed.Base]
}

// HasPrimaryKey reports whether the source's key becomes a primary key. MariaDB's can't be a [KeyHash].
func (m *Table) HasPrimaryKey() bool {
	return len(m.KeyParts) > 0 || m.KeyHash != nil && m.target.Engine == MySQL
}

// columnCount includes the invisible columns.
func (m *Table) columnCount() int {
	count := len(m.Columns)
	for _, has := range []bool{m.KeyHash != nil, m.Pack != "", m.target.InnoDB.AddsKeys && !m.HasPrimaryKey()} {
		if has {
			count++
		}
	}
	return count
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

// MaxIndexes returns how many plain indexes the table can have besides those of its key.
func (m *Table) MaxIndexes() int {
	const mysqlIndexes = 64
	if !m.target.Engine.isMySQL() {
		return unbounded
	}
	left := mysqlIndexes
	if m.KeyHash != nil {
		left -= 2
	}
	if len(m.KeyParts) > 0 || m.target.InnoDB.AddsKeys && !m.HasPrimaryKey() {
		left--
	}
	return left
}
