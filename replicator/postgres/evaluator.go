package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
)

// The expression of a generated column is qualified, but the bodies of its functions may need the database's own path.

func evaluatorConfig(config *pgx.ConnConfig) *pgx.ConnConfig {
	config = config.Copy()
	config.RuntimeParams["default_transaction_read_only"] = "on"
	delete(config.RuntimeParams, "search_path")
	return config
}

// withEvaluator runs work that computes generated columns. After a refusal the connection has no prepared statements.
func (c *capture) withEvaluator(ctx context.Context, work func(*pgx.Conn) error) (refusal, err error) {
	if err := c.evaluator.fit(ctx); err != nil {
		return nil, err
	}
	if own := c.evaluator.conn; own != nil {
		return sortOut(ctx, own, work(own))
	}
	err = c.watcher.with(func(conn *pgx.Conn) (err error) {
		begin := pgx.TxOptions{BeginQuery: "BEGIN READ ONLY; SELECT set_config('search_path', " + pgdb.Literal(c.watcher.usualPath) + ", true)"}
		refusal, err = sortOut(ctx, conn, pgx.BeginTxFunc(ctx, conn, begin, func(pgx.Tx) error { return work(conn) }))
		return err
	})
	return refusal, err
}

// sortOut tells the server's refusal of an expression from the loss of the connection.
func sortOut(ctx context.Context, conn *pgx.Conn, failure error) (refusal, err error) {
	if pgdb.Code(failure) == "" || conn.IsClosed() {
		return nil, failure
	}
	if err := conn.DeallocateAll(ctx); err != nil {
		return nil, fmt.Errorf("drop the prepared statements: %w", err)
	}
	return failure, nil
}
