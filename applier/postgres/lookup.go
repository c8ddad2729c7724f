package postgres

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// lookUp runs a query that takes a table's schema and name, and gives JSON or NULL, for each of some tables. It is planned once for all.
func (c *conn) lookUp(ctx context.Context, sql string, tables []schema.Name) ([]*catalog.Table, error) {
	name, err := c.keepPlan(ctx, sql)
	if err != nil {
		return nil, err
	}
	results, err := c.session.Run(ctx, func(batch *pgconn.Batch) {
		for i, table := range tables {
			parameters := [][]byte{[]byte(table.Namespace), []byte(table.Local)}
			if name == "" && i == 0 {
				batch.ExecParams(sql, parameters, nil, nil, nil)
			} else {
				batch.ExecPrepared(name, parameters, nil, nil)
			}
		}
	})
	if pgdb.IsBadText(err) {
		problem := encodingError{c.types.Encoding, "lacks a character of the name"}
		return nil, fault.Refused(problem, "use such a database, or rename or exclude the table")
	}
	if err != nil {
		return nil, err
	}
	found := make([]*catalog.Table, len(tables))
	for i, result := range results {
		value := result.Rows[0][0]
		if value == nil {
			continue
		}
		if err := json.Unmarshal(value, &found[i]); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// keepPlan returns the name of a prepared statement, which is empty if the backend isn't the session's own.
func (c *conn) keepPlan(ctx context.Context, sql string) (string, error) {
	name, known := c.plans[sql]
	if known || c.session.Pooled {
		return name, nil
	}
	name = c.nextName()
	if _, err := c.session.Rows(ctx, "PREPARE "+name+" AS "+sql); err != nil {
		return "", err
	}
	c.plans[sql] = name
	return name, nil
}
