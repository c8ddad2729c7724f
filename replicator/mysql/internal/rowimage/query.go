package rowimage

import (
	"fmt"
	"strconv"
	"strings"
	"unsafe"

	"rowrelay/internal/mydb"
	"rowrelay/replicator/mysql/internal/wire"
	"rowrelay/schema"
	"rowrelay/schema/binread"
)

// Session makes a session print values in the forms that [FromQuery] expects.
const Session = "SET character_set_results = NULL, time_zone = '+00:00', sql_mode = ''"

// SelectList names a table's columns for a query whose rows go to [FromQuery].
func SelectList(table *schema.Table) string {
	list := make([]string, len(table.Columns))
	for i, column := range table.Columns {
		list[i] = mydb.Quote(column.Name)
		switch column.Type.Kind {
		case schema.Float32:
			// Left alone, a FLOAT prints six digits. MariaDB prints -0 as 0, so that is read as a number that underflows to it.
			list[i] = fmt.Sprintf("IF(%[1]s = 0 AND atan2(%[1]s, -1) < 0, -1e-50, %[1]s * 1e0)", list[i])
		case schema.Float64:
			// Left alone, a DOUBLE(m,d) prints only d decimals.
			list[i] += " * 1e0"
		case schema.Enum, schema.Set:
			list[i] = "CAST(" + list[i] + " AS UNSIGNED)"
		}
	}
	return strings.Join(list, ", ")
}

// FromQuery appends a query's row to dst, just as a [Decoder] would its image.
func FromQuery(dst schema.Row, row binread.Reader, table *schema.Table) (schema.Row, error) {
	for i := range table.Columns {
		data, null := wire.ReadValue(&row)
		if null {
			dst = dst.AppendNull()
			continue
		}
		var buffer [32]byte
		switch kind := table.Columns[i].Type.Kind; kind {
		case schema.Int, schema.Year, schema.Decimal:
			data = trimZeros(data) // ZEROFILL
		case schema.Float32, schema.Float64:
			number, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(data), len(data)), 64)
			if err != nil {
				return dst, wire.ErrMalformed
			}
			width := 64
			if kind == schema.Float32 {
				width = 32
			}
			data = strconv.AppendFloat(buffer[:0], number, 'g', -1, width)
		}
		dst = dst.AppendData(data)
	}
	return dst, row.Err(wire.ErrMalformed)
}
