package rows

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/internal/readers"
	"rowrelay/replicator/postgres/internal/session"
	"rowrelay/schema"
)

// Query computes one value of a generated column. A nil parameter is NULL.
type Query struct {
	SQL    string
	Params [][]byte
	Result *schema.Value
}

// Evaluator runs queries for a [Writer].
type Evaluator interface {
	// Evaluate sets each query's result, or returns the server's refusal of any. An error means that the connection is lost.
	Evaluate(ctx context.Context, queries []Query) (refusal, err error)
}

// SourceEvaluator runs the queries in the source, read-only and with the database's usual search path.
// The expression of a generated column is qualified, but the bodies of its functions may not be.
type SourceEvaluator struct {
	conn      *session.Extra
	usualPath string
}

// NewSourceEvaluator connects only when it is used.
func NewSourceEvaluator(config *pgx.ConnConfig, shared *session.Shared, pool *readers.Pool) *SourceEvaluator {
	config = config.Copy()
	config.RuntimeParams["default_transaction_read_only"] = "on"
	delete(config.RuntimeParams, "search_path")
	return &SourceEvaluator{conn: session.NewExtra(config, shared, pool), usualPath: shared.UsualPath()}
}

// CloseIfScarce closes its connection if the source no longer has that to spare.
func (e *SourceEvaluator) CloseIfScarce() { e.conn.CloseIfScarce() }

// Close closes its connection, if it has one.
func (e *SourceEvaluator) Close() { e.conn.Close() }

// Evaluate implements [Evaluator]. After a refusal the connection has no prepared statements.
func (e *SourceEvaluator) Evaluate(ctx context.Context, queries []Query) (refusal, err error) {
	if err := e.conn.OpenIfSpare(ctx); err != nil {
		return nil, err
	}
	err = e.conn.With(func(conn *pgx.Conn) error {
		failure := e.run(ctx, conn, queries)
		if pgdb.Code(failure) == "" || conn.IsClosed() {
			return failure
		}
		if err := conn.DeallocateAll(ctx); err != nil {
			return fmt.Errorf("drop the prepared statements: %w", err)
		}
		refusal = failure
		return nil
	})
	return refusal, err
}

func (e *SourceEvaluator) run(ctx context.Context, conn *pgx.Conn, queries []Query) error {
	if e.conn.IsOpen() {
		return runBatch(ctx, conn, queries)
	}
	// The shared connection has the right settings only for this transaction.
	begin := pgx.TxOptions{BeginQuery: "BEGIN READ ONLY; SELECT set_config('search_path', " + pgdb.Literal(e.usualPath) + ", true)"}
	return pgx.BeginTxFunc(ctx, conn, begin, func(pgx.Tx) error { return runBatch(ctx, conn, queries) })
}

func runBatch(ctx context.Context, conn *pgx.Conn, queries []Query) error {
	var batch pgconn.Batch
	for _, query := range queries {
		statement, err := conn.Prepare(ctx, query.SQL, query.SQL)
		if err != nil {
			return err
		}
		batch.ExecPrepared(statement.Name, query.Params, nil, nil)
	}
	results, err := conn.PgConn().ExecBatch(ctx, &batch).ReadAll()
	if err != nil {
		return err
	}
	for i, result := range results {
		value := schema.Value{Data: result.Rows[0][0]}
		if value.Data == nil {
			value.State = schema.Null
		}
		*queries[i].Result = value
	}
	return nil
}
