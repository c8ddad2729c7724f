package mysql

import (
	"context"
	"errors"

	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
)

// Lock takes a named lock. A session lets go of it only once its transaction, or
// its DDL, has ended.
func (c *conn) Lock(ctx context.Context, name string) error {
	if _, err := c.session.ExecContext(ctx, "DO GET_LOCK("+c.presenceLock(c.id)+", 0)"); err != nil {
		return err
	}
	defer c.evicting.Store(nil)
	for wait := "0"; ; wait = "1" {
		rows, err := c.Query(ctx, "SELECT GET_LOCK("+quoteString(name)+", "+wait+"), IS_USED_LOCK("+quoteString(name)+")")
		if err != nil || rows[0][0] == "1" {
			return err
		}
		if holder := rows[0][1]; holder != "" {
			err = c.evict(ctx, holder, name)
		}
		if err != nil {
			return err
		}
	}
}

// evict tries to end the holder of a lock.
func (c *conn) evict(ctx context.Context, holder, lock string) error {
	const hasEnded, notOwner = 1094, 1095
	_, err := c.session.ExecContext(ctx, "KILL "+holder)
	if mydb.ErrorNumber(err) == hasEnded {
		return nil
	}
	if mydb.ErrorNumber(err) != notOwner {
		return err
	}
	rows, err := c.Query(ctx, "SELECT IS_USED_LOCK("+c.presenceLock(holder)+"), IS_USED_LOCK("+quoteString(lock)+")")
	if err != nil {
		return err
	}
	if rows[0][0] == "" && rows[0][1] == holder {
		cause := errors.New("a session of another user still writes this pipeline's tables")
		return fault.Setup(cause, "give every node the same user, and run: KILL "+holder)
	}
	c.evicting.Store(&holder)
	return nil
}

func (c *conn) Unlock(ctx context.Context, name string) error {
	_, err := c.session.ExecContext(ctx, "DO RELEASE_LOCK("+quoteString(name)+")")
	return err
}
