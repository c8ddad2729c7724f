package checkpoint

import (
	"context"
	"fmt"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/rowbatch"
)

// Fence has all that keeps two leaders from writing at once: the locks, the number that rises with each leadership,
// and the comparison of compare-and-set. A fault campaign builds with another file in place of this one, to prove that its
// checker can fail.
type Fence struct{ names *naming.Names }

// NewFence returns an owner's fence.
func NewFence(names *naming.Names) Fence { return Fence{names} }

// check refuses a leader that is older than the last one which the target has seen.
func (f Fence) check(stored uint64) error {
	if stored > f.names.Owner.Fence {
		return &applier.Fenced{Fence: stored}
	}
	return nil
}

// unchanged is the further condition that the row is as the owner last committed it.
func (f Fence) unchanged(stored Checkpoint) string {
	return fmt.Sprintf(" AND fence = %d AND epoch = %d AND seq = %d AND ahead_seq = %d",
		f.names.Owner.Fence, stored.Epoch, stored.Seq, stored.Partial)
}

// query has a row until another leader raises the fence.
func (f Fence) query() string {
	return fmt.Sprintf("SELECT 1 FROM %s WHERE %s AND fence = %d", f.names.Checkpoints(), f.names.Mine(), f.names.Owner.Fence)
}

// Lock takes the owner's lock, and ends the session that holds it.
func (f Fence) Lock(ctx context.Context, conn dialect.Conn) error {
	return conn.Lock(ctx, f.names.Lock())
}

// Attach has a connection that others can't end look at the fence in each of its transactions.
func (f Fence) Attach(conn dialect.Conn) {
	if fencer, is := conn.(dialect.Fencer); is {
		fencer.Fence(f.query())
	}
}

// EvictLoader ends an earlier session's loader. One that connects later finds the new fence.
func (f Fence) EvictLoader(ctx context.Context, conn dialect.Conn, number int) error {
	if err := conn.Lock(ctx, f.names.LoaderLock(number)); err != nil {
		return err
	}
	return conn.Unlock(ctx, f.names.LoaderLock(number))
}

// AdmitLoader gives a new connection a loader's lock. It looks at the fence before and after,
// so that an old leader can't evict a new one's loader.
func (f Fence) AdmitLoader(ctx context.Context, loader dialect.Conn, number int) error {
	if err := f.checkLoader(ctx, loader); err != nil {
		return err
	}
	if err := loader.Lock(ctx, f.names.LoaderLock(number)); err != nil {
		return err
	}
	f.Attach(loader)
	return f.checkLoader(ctx, loader)
}

func (f Fence) checkLoader(ctx context.Context, loader dialect.Conn) error {
	rows, err := loader.Query(ctx, f.query())
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		return ErrTakenOver
	}
	return loader.Write(ctx, rowbatch.Statements(rowbatch.Commit)) // or MySQL would keep its snapshot
}
