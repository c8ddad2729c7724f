package mytypes

import (
	"cmp"
	"fmt"
	"strings"

	"rowrelay/applier/internal/typemap"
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
	// blobRowBytes is what a TEXT or BLOB counts towards maxRowBytes.
	blobRowBytes = 12
)

// recordBytes is the most that a row may keep in its page: nearly half of it.
func (i InnoDB) recordBytes() int { return min(cmp.Or(i.PageBytes, defaultPageBytes)/2-66, 16383) }

// indexBytes is the most that an index's columns may take.
func (i InnoDB) indexBytes() int {
	return min(cmp.Or(i.PageBytes, defaultPageBytes)*3/16, maxIndexBytes)
}

// width is what a row, or a part of it, counts towards MySQL's limit on a row and InnoDB's on its share of a page.
type width struct{ row, page int }

// width returns the width of the widest row. A value that may leave the page counts for offPage bytes there.
func (m *table) width(offPage int) width {
	// The bytes of a record's header, and of the columns that InnoDB, the server or rowrelay may add.
	const (
		header       = 18
		rowID        = 6
		invisibleKey = 8
		hash         = 32
	)
	nullable := 0
	total := width{page: header}
	for i := range m.columns {
		c := &m.columns[i]
		part := c.width(offPage)
		if c.source.InKey && m.KeyHash == nil && c.isString() { // it stays whole, or has its prefix beside it
			part.page = min(c.storedBytes(), m.target.InnoDB.indexBytes()) + 2
		}
		if !c.source.InKey {
			nullable++
		}
		total = width{total.row + part.row, total.page + part.page}
	}
	further := (nullable + 7) / 8
	if m.KeyHash != nil {
		further += hash
	}
	if m.getsInvisibleKey() {
		further += invisibleKey
	} else if !m.HasPrimaryKey() {
		total.page += rowID
	}
	return width{total.row + further, total.page + further}
}

func (s *storage) width(offPage int) width {
	size := s.storedBytes()
	// A CHAR of up to 767 bytes is padded within the page, unless its characters vary in size.
	padded := s.kept.Base == "binary" || s.kept.Base == "char" && !strings.HasPrefix(s.kept.Charset, "utf8") && size < 768
	switch {
	case size == typemap.Unbounded:
		return width{blobRowBytes, offPage}
	case !s.isString():
		size = fixedBytes(s.declared)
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
	parsed := ParseType(typemap.Existing{Type: declared})
	// A DECIMAL takes four bytes for nine digits, and one for each two of the rest.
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

// getsInvisibleKey reports whether the server adds a primary key of its own.
func (m *table) getsInvisibleKey() bool { return m.target.InnoDB.AddsKeys && !m.HasPrimaryKey() }

// columnCount includes the invisible columns.
func (m *table) columnCount() int {
	count := len(m.columns)
	for _, has := range []bool{m.KeyHash != nil, m.Pack != "", m.getsInvisibleKey()} {
		if has {
			count++
		}
	}
	return count
}

func (m *table) checkCount() error {
	count := m.columnCount()
	if count > maxColumns {
		return fmt.Errorf("it needs %d columns, with the invisible ones, and the target allows %d", count, maxColumns)
	}
	return nil
}

// CheckWidth also counts the invisible columns.
func (t Target) CheckWidth(table *schema.Table) error {
	m, err := t.mapTable(table)
	if err != nil {
		return err
	}
	if err := m.checkCount(); err != nil {
		return err
	}
	if !m.IsTooWide() {
		return nil
	}
	_, err = t.Pack(table)
	return err
}

// IsTooWide reports whether MySQL would refuse to make the table as it is mapped.
func (m *table) IsTooWide() bool {
	declared := m.width(leftPageBytes)
	if m.target.InnoDB.CountsShortValues {
		declared = m.width(offPageBytes)
	}
	return declared.row > maxRowBytes || declared.page >= m.target.InnoDB.recordBytes()
}
