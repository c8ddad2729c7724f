package scan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// sortableKinds are those whose values a literal gives exactly.
var sortableKinds = []schema.Kind{
	schema.Int, schema.Decimal, schema.Year, schema.Text, schema.Bytes, schema.Enum, schema.UUID,
	schema.Date, schema.Time, schema.Timestamp, schema.TimestampTZ,
}

// HasSortableKey reports whether a table can be read in spans. That takes a key which an index holds whole, of sortable kinds.
func HasSortableKey(table *schema.Table) bool {
	if len(table.Key) == 0 || table.KeyPrefixes != nil || table.WithholdsKey() {
		return false
	}
	return !slices.ContainsFunc(table.Key, func(at int) bool { return !slices.Contains(sortableKinds, table.Columns[at].Type.Kind) })
}

// OrderByKey returns the clause, with a space in front.
func OrderByKey(table *schema.Table) string {
	var names []string
	for _, at := range table.Key {
		names = append(names, mydb.Quote(table.Columns[at].Name))
	}
	return " ORDER BY " + strings.Join(names, ", ")
}

// spanSQL returns the clauses that select a span.
func spanSQL(table *schema.Table, span replicator.Span) (sql string) {
	var alternatives []string
	for _, key := range span.Keys {
		alternatives = append(alternatives, strings.Join(equalities(table, key), " AND "))
	}
	// The optimizer makes no range of a comparison of rows, so (a, b) > (1, 2) is spelled a > 1 OR a = 1 AND b > 2.
	equal := equalities(table, span.After)
	for i, v := range span.After.Values(nil) {
		conditions := slices.Concat(equal[:i], []string{greater(&table.Columns[table.Key[i]], v.Data)})
		alternatives = append(alternatives, strings.Join(conditions, " AND "))
	}
	if alternatives != nil {
		sql = " WHERE " + strings.Join(alternatives, " OR ")
	}
	if span.Limit > 0 {
		sql += fmt.Sprint(OrderByKey(table), " LIMIT ", span.Limit)
	}
	return sql
}

func equalities(table *schema.Table, key schema.Row) (conditions []string) {
	for i, v := range key.Values(nil) {
		column := &table.Columns[table.Key[i]]
		conditions = append(conditions, mydb.Quote(column.Name)+" = "+literal(column.Type, v.Data))
	}
	return conditions
}

// greater lists an ENUM's later values, since an index serves no other comparison of them.
func greater(column *schema.Column, data []byte) string {
	if column.Type.Kind != schema.Enum {
		return mydb.Quote(column.Name) + " > " + literal(column.Type, data)
	}
	later := []string{"NULL"}
	for n, _ := strconv.Atoi(string(data)); n < len(column.Type.Labels); n++ {
		later = append(later, strconv.Itoa(n+1))
	}
	return mydb.Quote(column.Name) + " IN (" + strings.Join(later, ", ") + ")"
}

func literal(of schema.Type, data []byte) string {
	switch of.Kind {
	case schema.Int, schema.Decimal, schema.Year, schema.Enum:
		return string(data)
	case schema.Text:
		return fmt.Sprintf("_%s X'%x'", of.Charset, data)
	case schema.Bytes:
		return fmt.Sprintf("X'%x'", data)
	}
	return fmt.Sprintf("_utf8mb4 X'%x'", data)
}
