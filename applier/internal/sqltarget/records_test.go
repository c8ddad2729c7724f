package sqltarget_test

import (
	"fmt"

	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/schema"
)

// These are short names for what nearly every line of these tests uses.
var (
	postgresTypes = sqltest.PostgresTypes
	mysqlTypes    = sqltest.MySQLTypes
	table         = sqltest.Table
	mysqlTable    = sqltest.MySQLTable
	altered       = sqltest.Altered
	renamed       = sqltest.Renamed
	dropped       = sqltest.Dropped
	row           = sqltest.Row
	record        = sqltest.Record
	define        = sqltest.Define
	beginCopy     = sqltest.BeginCopy
	endCopy       = sqltest.EndCopy
	truncate      = sqltest.Truncate
	read          = sqltest.Read
	insert        = sqltest.Insert
	remove        = sqltest.Delete
	update        = sqltest.Update
)

func (r *rig) copy(t *schema.Table, texts ...string) {
	rows := make([]schema.Row, len(texts))
	for i, text := range texts {
		rows[i] = row(text)
	}
	r.Copy(t, rows...)
}

// many makes a record for each number in [from, to), with the number in a format.
func many(from, to int, t *schema.Table, each func(*schema.Table, string) schema.Record, format string) (records []schema.Record) {
	for n := from; n < to; n++ {
		records = append(records, each(t, fmt.Sprintf(format, n)))
	}
	return records
}
