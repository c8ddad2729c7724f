package scan

import (
	"context"
	"fmt"
	"slices"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/internal/warning"
	"rowrelay/replicator/postgres/internal/catalog"
)

// EarlyWriters follows the open transactions that may have written a table before it was published.
// The stream will lack those rows, so a copy in chunks must wait until it can see them.
type EarlyWriters struct {
	conn    pgdb.Querier
	monitor warning.Monitor
	open    map[publishedTable][]uint32
}

type publishedTable struct {
	oid          uint32
	publishingID string
}

// NewEarlyWriters returns one that knows of none yet. One goroutine may use it.
func NewEarlyWriters(conn pgdb.Querier, monitor warning.Monitor) *EarlyWriters {
	return &EarlyWriters{conn: conn, monitor: monitor, open: map[publishedTable][]uint32{}}
}

const writersQuery = `WITH l AS MATERIALIZED (SELECT * FROM pg_locks)
	SELECT array_agg(x.transactionid::text::oid) FROM l x JOIN l r USING (virtualtransaction)
	WHERE x.locktype = 'transactionid' AND x.mode = 'ExclusiveLock' AND r.relation = ANY ($1) AND r.mode = 'RowExclusiveLock'
	AND r.database = ` + pgdb.DatabaseOID

// Remain reports whether any transaction is still open that was writing the table at the first call for this publishing of it.
func (w *EarlyWriters) Remain(ctx context.Context, t *catalog.Table, publishingID string) (bool, error) {
	var open []uint32
	if err := w.conn.QueryRow(ctx, writersQuery, t.MemberOIDs()).Scan(&open); err != nil {
		return false, fmt.Errorf("look for open writes to %s: %w", t.Name, err)
	}
	key := publishedTable{t.OID, publishingID}
	earlier, askedBefore := w.open[key]
	if askedBefore {
		open = slices.DeleteFunc(open, func(xid uint32) bool { return !slices.Contains(earlier, xid) })
	}
	var text string
	if askedBefore && len(open) > 0 {
		text = fmt.Sprintf("the copy of %s waits for transaction %d, which wrote to it before it was published; end that", t.Name, open[0])
	}
	w.monitor.Warn(fmt.Sprint("writers ", t.OID), text)
	if len(open) == 0 {
		delete(w.open, key)
		return false, nil
	}
	w.open[key] = open
	return true, nil
}
