package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"rowrelay/applier/internal/sqltarget"
	"rowrelay/internal/pgdb"
)

// probeQuery gives a session's row if it exists, with the lock that it waits for. It needs no privilege.
// One that waits for a row may hold that row's tuple lock meanwhile, which names the table.
const probeQuery = `SELECT coalesce(w.locktype, ''),
		coalesce(coalesce(w.relation, (SELECT min(relation) FROM pg_locks WHERE pid = a.pid AND locktype = 'tuple'))::regclass::text, ''),
		coalesce((pg_blocking_pids(a.pid))[1], -1)::text, coalesce(a.wait_event, '')
	FROM pg_stat_activity a LEFT JOIN pg_locks w ON w.pid = a.pid AND NOT w.granted WHERE a.pid = $1`

func (c *conn) Probe(ctx context.Context) (sqltarget.Wait, error) {
	wait, err := c.probe(ctx)
	if pgdb.Code(err) != "" {
		return sqltarget.Wait{}, nil // it answers, if only to say that it is full
	}
	return wait, err
}

func (c *conn) probe(ctx context.Context) (wait sqltarget.Wait, err error) {
	other, err := pgx.ConnectConfig(ctx, c.config)
	if err != nil {
		return wait, err
	}
	defer other.Close(ctx)
	var kind, table, blocker, event string
	err = other.QueryRow(ctx, probeQuery, c.pid).Scan(&kind, &table, &blocker, &event)
	if errors.Is(err, pgx.ErrNoRows) {
		return wait, errors.New("the server no longer has the session")
	}
	if err != nil {
		return wait, err
	}
	switch {
	case event == "SyncRep":
		wait.Lock = "a synchronous standby to confirm its commit"
	case kind == "":
	case kind == "relation":
		wait.Lock = "a lock on table " + table
	case table != "":
		wait.Lock = "a lock on a row of table " + table
	case kind == "transactionid":
		wait.Lock = "a lock on a row"
	default:
		wait.Lock = "a lock of the type " + kind
	}
	switch blocker {
	case "-1":
	case "0":
		wait.Hint = "a prepared transaction holds it; find that in pg_prepared_xacts, and commit it or roll it back"
	default:
		wait.Blocker, wait.End = blocker, "SELECT pg_terminate_backend("+blocker+")"
	}
	return wait, nil
}
