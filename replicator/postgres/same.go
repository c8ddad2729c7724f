package postgres

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/postgres/internal/session"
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
	defer pgdb.Close(other.Conn)
	const probe = `SELECT pg_try_advisory_xact_lock($1), pg_is_in_recovery()`
	key := rand.Int64()
	var locked, ownIsStandby, otherIsStandby bool
	// The commit shows that the first lock was held throughout.
	err = s.provider.With(ctx, func(ownCtx context.Context, own *pgx.Conn) error {
		return pgx.BeginFunc(ownCtx, own, func(tx pgx.Tx) error {
			if err := tx.QueryRow(ownCtx, probe, key).Scan(&locked, &ownIsStandby); err != nil {
				return fmt.Errorf("take an advisory lock in the source: %w", err)
			}
			// The capture may be waiting for its connection.
			ctx, cancel := context.WithTimeout(ctx, session.ProbeTimeout)
			defer cancel()
			rows, err := other.Rows(ctx, strings.Replace(probe, "$1", strconv.FormatInt(key, 10), 1))
			if err != nil {
				return fmt.Errorf("try an advisory lock in the target: %w", err)
			}
			locked = rows[0][0] == "t"
			otherIsStandby = rows[0][1] == "t"
			return nil
		})
	})
	if err != nil {
		return false, fmt.Errorf("tell the target from the source: %w", err)
	}
	// A standby shares no locks with its primary, but it does share its tables.
	return !locked || ownIsStandby || otherIsStandby, nil
}
