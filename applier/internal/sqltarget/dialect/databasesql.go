package dialect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strconv"

	"rowrelay/schema"
)

// Query is [Conn.Query] for a dialect that uses database/sql.
func Query(ctx context.Context, conn *sql.Conn, query string) (all [][]string, err error) {
	rows, err := conn.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values, into := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range values {
		into[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = value.String
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// Scan is [Conn.Scan] for an engine that uses database/sql, whose own conversions would take most of the time.
func Scan(ctx context.Context, conn *sql.Conn, query string, emit func([]schema.Value) error) error {
	return conn.Raw(func(raw any) error {
		rows, err := raw.(driver.QueryerContext).QueryContext(ctx, query, nil)
		if err != nil {
			return err
		}
		defer rows.Close()
		return scanRows(ctx, rows, emit)
	})
}

func scanRows(ctx context.Context, rows driver.Rows, emit func([]schema.Value) error) error {
	cells := make([]driver.Value, len(rows.Columns()))
	values := make([]schema.Value, len(cells))
	buffers := make([][]byte, len(cells))
	for {
		err := rows.Next(cells)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for i, cell := range cells {
			if cell == nil {
				values[i] = schema.Value{State: schema.Null}
				continue
			}
			buffers[i], err = appendCell(buffers[i][:0], cell)
			if err != nil {
				return err
			}
			values[i] = schema.Value{Data: buffers[i]}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := emit(values); err != nil {
			return err
		}
	}
}

func appendCell(dst []byte, cell driver.Value) ([]byte, error) {
	switch v := cell.(type) {
	case []byte:
		return append(dst, v...), nil
	case string:
		return append(dst, v...), nil
	case int64:
		return strconv.AppendInt(dst, v, 10), nil
	case uint64:
		return strconv.AppendUint(dst, v, 10), nil
	case float64:
		return strconv.AppendFloat(dst, v, 'g', -1, 64), nil
	}
	return dst, fmt.Errorf("the driver gave a value of the type %T", cell)
}
