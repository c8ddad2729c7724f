package postgres

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"rowrelay/internal/pgdb"
)

// Is takes a random advisory lock in the source, and tries for the same one through the URL. Such a lock
// is of one database in one running server, and these end with their transactions, so a pooler can't mislead.
func (s *source) Is(ctx context.Context, url string) (bool, error) {
	config, err := pgdb.ParseTarget(url)
	if err != nil {
		return false, err
	}
	other, err := pgdb.ConnectTarget(ctx, config)
	if err != nil {
		return false, err
	}
	defer hangUp(other.Conn)
	own, err := pgdb.Connect(ctx, s.config)
	if err != nil {
		return false, fmt.Errorf("tell the target from the source: %w", err)
	}
	defer hangUp(own)
	tx, err := own.Begin(ctx)
	if err != nil {
		return false, fmt.Errorf("tell the target from the source: %w", err)
	}
	const probe = `SELECT pg_try_advisory_xact_lock($1), pg_is_in_recovery()`
	key := rand.Int64()
	var locked, ownIsStandby, otherIsStandby bool
	if err := tx.QueryRow(ctx, probe, key).Scan(&locked, &ownIsStandby); err != nil {
		return false, fmt.Errorf("take an advisory lock in the source, to tell it from the target: %w", err)
	}
	rows, err := other.Rows(ctx, strings.Replace(probe, "$1", strconv.FormatInt(key, 10), 1))
	if err != nil {
		return false, fmt.Errorf("try an advisory lock in the target, to tell it from the source: %w", err)
	}
	locked, otherIsStandby = rows[0][0] == "t", rows[0][1] == "t"
	// The commit shows that the first lock was held throughout.
	if err := tx.Commit(ctx); err != nil {
		return false, fmt.Errorf("tell the target from the source: %w", err)
	}
	// A standby shares no locks with its primary, but it does share its tables.
	return !locked || ownIsStandby || otherIsStandby, nil
}
