package mysql

import (
	"slices"
	"strings"

	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/sqltext"
)

// Digest hashes each value by itself, since a row's may be too long together.
func (c *conn) Digest(values []string) string {
	hashes := make([]string, len(values))
	for i, value := range values {
		hashes[i] = "IFNULL(SHA2(CAST(" + value + " AS BINARY), 256), '-')"
	}
	return "CAST(SHA2(CONCAT(" + sqltext.List(hashes) + "), 256) AS BINARY)"
}

func (c *conn) UpdateFrom(table, other string, columns, values []string, condition string) string {
	return "UPDATE " + table + " AS t, " + other + " AS s SET " + sqltext.Assign(sqltext.Qualify("t", columns), values) + " WHERE " +
		condition
}

func (c *conn) DeleteFrom(table string) string { return "DELETE t FROM " + table + " AS t" }

// KeyOperand compares by bytes where the visible key's collation would take distinct staged keys for one.
func (c *conn) KeyOperand(visible, staged *layout.Column, operand string) string {
	charset := visible.Existing.Charset
	if visible.Type == staged.Type || !visible.LooseKey || charset == "" && staged.IsRespelled() {
		return operand
	}
	if charset != "" {
		operand = "CONVERT(" + operand + " USING " + charset + ")"
	}
	return "CAST(" + operand + " AS BINARY)"
}

func (c *conn) HasCollation(column *layout.Column, collation string) bool {
	declared := strings.Fields(strings.ReplaceAll(column.Type, "`", ""))
	return slices.Contains(declared, collation) || column.Existing.Collation == collation && !column.Translated
}

// BlockWriters locks every row, and the gaps between them. LOCK TABLES would commit.
func (c *conn) BlockWriters(table string) []string {
	return []string{"SELECT count(*) FROM " + table + " USE INDEX () FOR UPDATE"}
}
