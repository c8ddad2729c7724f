package postgres

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
)

// A lock that outlived its transaction would stay in a pooler's backend, for another client to inherit. So each transaction
// takes the session's locks anew. An evicted session could then take its lock again, so each also looks at the fence.

const (
	beginSnapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
	// evictAfter lets a transaction end that is about to. Its backend could otherwise be another client's when the signal arrives.
	evictAfter = "'250ms'"
	// moreThanOneRow is how a statement fails whose condition doesn't hold.
	moreThanOneRow = "21000"
)

var errRoleChanged = errors.New("the target's session_replication_role has changed")

// fencing is what a transaction that writes begins with.
type fencing struct {
	locks []lockKey
	// fence is a query that has a row while the session may write, or empty.
	fence string
	// sameRole is the condition that triggers fire as they did when the session began.
	sameRole string
}

// lockKey is the two arguments of an advisory lock.
type lockKey struct{ high, low uint32 }

func keyOf(name string) lockKey {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return lockKey{uint32(hash.Sum64() >> 33), uint32(hash.Sum64()) >> 1}
}

func (k lockKey) take() string { return fmt.Sprintf("pg_advisory_xact_lock(%d, %d)", k.high, k.low) }

func (c *writer) begins(w *rowbatch.Write) bool {
	return w.SQL == c.session.Opening || w.SQL == beginSnapshot
}

// addBegin adds a BEGIN and all that follows it. The fence is read after the locks are taken, in a later snapshot.
func (c *writer) addBegin(w *rowbatch.Write) {
	opening := sent{write: w, opens: true}
	c.addPlain(opening, w.SQL)
	for _, sql := range c.session.Pins {
		c.add(opening, sql, nil)
	}
	if w.SQL == beginSnapshot {
		return
	}
	sql := "SELECT (SELECT 1 UNION ALL SELECT 2 WHERE NOT (" + c.sameRole + "))"
	if c.session.Pooled {
		sql += fmt.Sprintf(", pg_advisory_xact_lock(%d)", c.tag)
	}
	for _, key := range c.locks {
		sql += ", " + key.take()
	}
	c.add(opening, sql, nil)
	if c.fence != "" {
		c.add(opening, "SELECT 1 / count(*) FROM ("+c.fence+") AS fence", nil)
	}
}

func explainOpening(begin *rowbatch.Write, err error) error {
	switch pgdb.Code(err) {
	case moreThanOneRow:
		return errRoleChanged
	case divisionByZero:
		return dialect.ErrCheckpointMoved
	}
	return begin.Fail(0, 0, err)
}

func (c *conn) Fence(query string) { c.fence = query }

// Lock holds the lock at once only in an open transaction.
func (c *conn) Lock(ctx context.Context, name string) error {
	key := keyOf(name)
	alone := c.pg.TxStatus() == 'I'
	if alone {
		if err := c.session.Start(ctx); err != nil {
			return err
		}
	}
	if err := c.seize(ctx, key); err != nil {
		return err
	}
	c.locks = append(c.locks, key)
	if !alone {
		return nil
	}
	return c.pg.Exec(ctx, rowbatch.Commit).Close()
}

// seize ends a holder as the user who logged in, since the role that a setting makes it may not.
func (c *conn) seize(ctx context.Context, key lockKey) error {
	const undo = "ROLLBACK TO seize; RELEASE seize"
	wait := "SAVEPOINT seize; SET LOCAL lock_timeout = " + evictAfter + "; SELECT " + key.take() +
		"; SET LOCAL lock_timeout = 0; RELEASE seize"
	evict := fmt.Sprintf(`ROLLBACK TO seize; SET LOCAL ROLE NONE; SELECT pg_terminate_backend(pid) FROM pg_locks
		WHERE locktype = 'advisory' AND classid = %d AND objid = %d AND objsubid = 2 AND granted
		AND database = %s; `+undo, key.high, key.low, pgdb.DatabaseOID)
	for {
		err := c.pg.Exec(ctx, wait).Close()
		if pgdb.Code(err) != pgdb.LockNotAvailable {
			return err
		}
		err = c.pg.Exec(ctx, evict).Close()
		if pgdb.Code(err) == pgdb.InsufficientPrivilege {
			return fault.Setup(errors.New("a session of another user still writes this pipeline's tables"),
				"stop it, and give every node the same user")
		}
		if err != nil {
			return err
		}
	}
}

// Unlock takes effect when the open transaction ends.
func (c *conn) Unlock(_ context.Context, name string) error {
	c.locks = slices.DeleteFunc(c.locks, func(key lockKey) bool { return key == keyOf(name) })
	return nil
}
