package mysql

import (
	"context"
	"crypto/rand"
	"fmt"

	"rowrelay/internal/mydb"
)

// Is implements [replicator.Source]. It takes a random user lock in the source, and looks for it through the URL.
// Only the servers are compared, not the URLs' databases.
func (s *source) Is(ctx context.Context, url string) (bool, error) {
	config, err := mydb.Parse(url)
	if err != nil {
		return false, err
	}
	other, err := connect(ctx, config)
	if err != nil {
		return false, err
	}
	defer other.close()
	own, giveBack, err := s.borrow(ctx)
	if err != nil {
		return false, fmt.Errorf("tell the target from the source: %w", err)
	}
	defer giveBack()
	same, err := own.sharesLocksWith(ctx, other)
	if err != nil {
		return false, fmt.Errorf("tell the target from the source by a user lock: %w", err)
	}
	if same {
		return true, nil
	}
	replicates, err := own.replicates(ctx, other)
	if err != nil {
		return false, fmt.Errorf("tell the target from the source's primary: %w", err)
	}
	return replicates, nil
}

// sharesLocksWith uses transactions, which keep a proxy from sending the queries to a replica.
func (s *server) sharesLocksWith(ctx context.Context, other *server) (_ bool, err error) {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	// A capture's session must not be left with the lock.
	defer func() {
		if err != nil {
			discard(conn)
		}
	}()
	holder, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return false, err
	}
	defer func() { _ = holder.Rollback() }()
	seeker, err := other.db.BeginTx(ctx, nil)
	if err != nil {
		return false, err
	}
	defer func() { _ = seeker.Rollback() }()
	name := "rowrelay " + rand.Text()
	if _, err := holder.ExecContext(ctx, "DO GET_LOCK(?, 0)", name); err != nil {
		return false, err
	}
	var seen bool
	if err := seeker.QueryRowContext(ctx, "SELECT IS_USED_LOCK(?) IS NOT NULL", name).Scan(&seen); err != nil {
		return false, err
	}
	// That the session lasts to release the lock shows that it was held throughout.
	if _, err := holder.ExecContext(ctx, "DO RELEASE_LOCK(?)", name); err != nil {
		return false, err
	}
	return seen, holder.Commit()
}
