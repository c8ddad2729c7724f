package sqltarget

import (
	"context"
	"database/sql"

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

// DescribeEach is [Conn.Describe] for a dialect that asks about one table at a time.
func DescribeEach(ctx context.Context, tables []schema.Name, describe func(context.Context, schema.Name) (*Found, error)) (all []*Found, err error) {
	all = make([]*Found, len(tables))
	for i, table := range tables {
		if all[i], err = describe(ctx, table); err != nil {
			return nil, err
		}
	}
	return all, nil
}
