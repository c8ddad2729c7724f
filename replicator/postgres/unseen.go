package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// visibility is which committed transactions a snapshot sees. The stream has only the low 32 bits of their ids.
type visibility struct {
	end     uint32
	running []uint32
}

// parseSnapshot reads "xmin:xmax:running,running".
func parseSnapshot(text string) visibility {
	var xids []uint32
	for _, field := range strings.FieldsFunc(text, func(r rune) bool { return r == ':' || r == ',' }) {
		full, _ := strconv.ParseUint(field, 10, 64)
		xids = append(xids, uint32(full))
	}
	return visibility{xids[1], xids[2:]}
}

func (v visibility) sees(xid uint32) bool {
	return precedes(xid, v.end) && !slices.Contains(v.running, xid)
}

// precedes compares transaction ids, which wrap around.
func precedes(a, b uint32) bool { return int32(a-b) < 0 }

// unseen are the streamed transactions that no snapshot has shown yet. A commit
// is streamed before it is visible, and for long if it waits for a standby.
type unseen struct {
	mu   sync.Mutex
	xids []uint32
}

func (u *unseen) add(xids ...uint32) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.xids = append(u.xids, xids...)
}

func (u *unseen) forget(snapshot string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.xids = slices.DeleteFunc(u.xids, parseSnapshot(snapshot).sees)
}

// inherit stands for the transactions that an earlier capture streamed. Those
// that wait for a standby can't be told from the ones that are still open.
func (u *unseen) inherit(ctx context.Context, conn *pgx.Conn) error {
	var open []uint32
	err := conn.QueryRow(ctx, `SELECT array_agg(transactionid::text::oid) FROM pg_locks
		WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND current_setting('synchronous_standby_names') <> ''`).Scan(&open)
	u.add(open...)
	return err
}

// await returns once all of them so far are visible.
func (u *unseen) await(ctx context.Context, conn *pgx.Conn) error {
	u.mu.Lock()
	awaited := slices.Clone(u.xids)
	u.mu.Unlock()
	for pause := time.Duration(0); len(awaited) > 0; pause = 2*pause + time.Millisecond {
		if pause > time.Second {
			return fmt.Errorf("transaction %d may have been streamed, and isn't visible; end it, or bring back the synchronous standby", awaited[0])
		}
		time.Sleep(pause)
		var snapshot string
		if err := conn.QueryRow(ctx, `SELECT pg_current_snapshot()::text`).Scan(&snapshot); err != nil {
			return err
		}
		awaited = slices.DeleteFunc(awaited, parseSnapshot(snapshot).sees)
	}
	return nil
}
