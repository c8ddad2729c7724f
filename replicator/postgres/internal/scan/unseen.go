package scan

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/postgres/internal/catalog"
)

// Unseen are the streamed transactions that no snapshot has shown yet. A commit is streamed before it is
// visible, and for long if it waits for a standby. The zero value has none, and any goroutine may use it.
type Unseen struct {
	mu   sync.Mutex
	xids []uint32
}

// Add notes transactions that the log is about to commit.
func (u *Unseen) Add(xids ...uint32) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.xids = append(u.xids, xids...)
}

// AddOpen stands for the transactions that an earlier capture streamed. Those
// that wait for a standby can't be told from the ones that are still open.
func (u *Unseen) AddOpen(ctx context.Context, conn pgdb.Querier) error {
	const query = `SELECT array_agg(transactionid::text::oid) FROM pg_locks
		WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND current_setting('synchronous_standby_names') <> ''`
	var open []uint32
	if err := conn.QueryRow(ctx, query).Scan(&open); err != nil {
		return fmt.Errorf("list the source's open transactions: %w", err)
	}
	u.Add(open...)
	return nil
}

// Forget drops those that a snapshot sees.
func (u *Unseen) Forget(snapshot catalog.Visibility) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.xids = slices.DeleteFunc(u.xids, snapshot.Sees)
}

// await returns once all of them so far are visible.
func (u *Unseen) await(ctx context.Context, conn pgdb.Querier) error {
	u.mu.Lock()
	awaited := slices.Clone(u.xids)
	u.mu.Unlock()
	for pause := time.Duration(0); len(awaited) > 0; pause = 2*pause + time.Millisecond {
		if pause > time.Second {
			return fmt.Errorf("transaction %d may have been streamed, and isn't visible; end it, or bring back the synchronous standby",
				awaited[0])
		}
		time.Sleep(pause)
		snapshot, err := catalog.CurrentSnapshot(ctx, conn)
		if err != nil {
			return err
		}
		awaited = slices.DeleteFunc(awaited, catalog.ParseVisibility(snapshot).Sees)
	}
	return nil
}
