// Package scan reads a table's rows with COPY: whole, in chunks beside the stream, or in pages for a check.
package scan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/schema"
)

// Table is a table to read. Its definition says which columns, and the catalog says where and which rows.
type Table struct {
	Def *schema.Table
	*catalog.Table
}

// ambiguousEncodings have texts that come back from UTF-8 in other codes, which sort elsewhere. EUC_JP has two for № and for Ⅰ.
var ambiguousEncodings = []string{"EUC_JP", "EUC_JIS_2004", "EUC_TW"}

var kindsWithText = []schema.Kind{schema.Text, schema.Enum, schema.JSON, schema.Array, schema.Other}

// Order says which tables of a database can be read in the order of their keys.
type Order struct {
	// Encoding is the database's.
	Encoding string
}

// Sorts is as in [replicator.Chunker]. It leaves out keys of an extension's type, whose operators
// aren't on the search path, and keys that may sort elsewhere when they are sent back.
func (o Order) Sorts(def *schema.Table) bool {
	if len(def.Key) == 0 || def.InsertsOnly || def.WithholdsKey() {
		return false
	}
	ambiguous := slices.Contains(ambiguousEncodings, o.Encoding)
	return !slices.ContainsFunc(def.Key, func(at int) bool {
		t := def.Columns[at].Type
		return mayBeOfExtension(def, t) || ambiguous && slices.Contains(kindsWithText, t.Kind)
	})
}

func mayBeOfExtension(def *schema.Table, t schema.Type) bool {
	isItsBase := func(u schema.UserType) bool { return u.Form == schema.ExtensionForm && u.Name.Local == t.Base }
	return t.Defined != nil && (t.Kind == schema.Other || t.Kind == schema.Array || slices.ContainsFunc(def.Types, isItsBase))
}

// forPages returns the configuration of a connection that reads a table in many small queries.
func forPages(config *pgx.ConnConfig) *pgx.ConnConfig {
	config = config.Copy()
	// Without statistics the planner may sort the whole table for each query.
	config.RuntimeParams["enable_sort"] = "off"
	config.RuntimeParams["lock_timeout"] = "2s"
	return config
}

// LockSQL returns a query that reads no row, and keeps the table from being altered for the rest of the transaction.
func (t Table) LockSQL() string { return "SELECT FROM " + t.from() + " LIMIT 0" }

// Read emits all rows, in the order of their storage. It may reuse a row after emit.
func (t Table) Read(ctx context.Context, conn *pgx.Conn, emit func(schema.Row) error) error {
	return t.copyRows(ctx, conn, t.copySQL("", ""), emit)
}

// ReadSorted is [Table.Read] in the order of the key.
func (t Table) ReadSorted(ctx context.Context, conn *pgx.Conn, emit func(schema.Row) error) error {
	return t.copyRows(ctx, conn, t.copySQL("", " ORDER BY "+t.keyList()), emit)
}

func (t Table) copyRows(ctx context.Context, conn *pgx.Conn, sql string, emit func(schema.Row) error) error {
	_, err := conn.PgConn().CopyTo(ctx, &copyDecoder{def: t.Def, emit: emit}, sql)
	if pgdb.IsBadText(err) {
		return fault.Refused(fmt.Errorf("it has text with no form in UTF-8: %w", err), "correct the value, or exclude its column")
	}
	return err
}

// from names the table in a query, without the children of an inheritance parent.
func (t Table) from() string {
	if t.Partitioned {
		return pgdb.QuoteName(t.Name)
	}
	return "ONLY " + pgdb.QuoteName(t.Name)
}

func (t Table) keyList() string {
	var names []string
	for _, at := range t.Def.Key {
		names = append(names, pgdb.Quote(t.Def.Columns[at].Name))
	}
	return strings.Join(names, ", ")
}

// copySQL takes a condition and the end of a query, each of which may be empty.
func (t Table) copySQL(condition, order string) string {
	var names []string
	for _, column := range t.Def.Columns {
		names = append(names, pgdb.Quote(column.Name))
	}
	columns := strings.Join(names, ", ")
	hasGenerated := slices.ContainsFunc(t.Attributes, func(a catalog.Attribute) bool { return a.IsGenerated() })
	conditions := slices.DeleteFunc([]string{t.Published.Filter, condition}, func(c string) bool { return c == "" })
	switch {
	case len(conditions) > 0:
		return fmt.Sprintf("COPY (SELECT %s FROM %s WHERE (%s)%s) TO STDOUT", columns, t.from(), strings.Join(conditions, ") AND ("), order)
	case t.Partitioned || hasGenerated || names == nil || order != "":
		return fmt.Sprintf("COPY (SELECT %s FROM %s%s) TO STDOUT", columns, t.from(), order)
	}
	return fmt.Sprintf("COPY %s (%s) TO STDOUT", pgdb.QuoteName(t.Name), columns)
}

func (t Table) spanSQL(span replicator.Span) string {
	key := "(" + t.keyList() + ")"
	var condition, order string
	if span.Limit > 0 {
		order = fmt.Sprint(" ORDER BY ", t.keyList(), " LIMIT ", span.Limit)
	}
	if span.After != nil {
		condition = key + " > " + tupleSQL(span.After)
	} else if span.Keys != nil {
		var each []string
		for _, row := range span.Keys {
			each = append(each, key+" = "+tupleSQL(row))
		}
		condition = strings.Join(each, " OR ")
	}
	return t.copySQL(condition, order)
}

func tupleSQL(row schema.Row) string {
	var values []string
	for _, v := range row.Values(nil) {
		values = append(values, pgdb.Literal(string(v.Data)))
	}
	return "(" + strings.Join(values, ", ") + ")"
}

// Estimate tells about how many rows each of the tables has.
func Estimate(ctx context.Context, conn *pgx.Conn, tables []Table, tell func(id schema.TableID, rows int64)) error {
	var ids, members []uint32
	for _, t := range tables {
		for _, member := range t.Members {
			ids = append(ids, uint32(t.Def.ID))
			members = append(members, member.OID)
		}
	}
	rows, _ := conn.Query(ctx, `SELECT id, sum(greatest(reltuples, pg_stat_get_live_tuples(member)))::int8
		FROM unnest($1::oid[], $2::oid[]) t (id, member) JOIN pg_class c ON c.oid = member AND relkind = 'r' GROUP BY id`, ids, members)
	var id uint32
	var count int64
	_, err := pgx.ForEachRow(rows, []any{&id, &count}, func() error {
		tell(schema.TableID(id), count)
		return nil
	})
	return err
}
