package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
)

// view is the catalog as one snapshot saw it.
type view struct {
	*catalog
	// serial rises with each view.
	serial      int
	snapshot    string
	fingerprint string
	// head is past every commit that the snapshot sees.
	head  lsn
	taken time.Time
}

// sees reports whether a committed transaction is visible in the view.
func (v *view) sees(xid uint32) bool { return parseSnapshot(v.snapshot).sees(xid) }

// watcher reads the catalog as seldom as it can. Any goroutine may use it.
type watcher struct {
	memo       memo
	exclusions *exclusions
	latest     atomic.Pointer[view]

	// usualPath is the search path that the connection would have if it weren't pinned.
	usualPath string
	// encoding is the database's.
	encoding string

	mu   sync.Mutex
	conn *pgx.Conn
}

// with lends out the connection.
func (w *watcher) with(use func(*pgx.Conn) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return use(w.conn)
}

// look returns a view of the present. It costs one trivial query if nothing was
// committed since the last, and one scan of the catalog if there was no DDL.
func (w *watcher) look(ctx context.Context) (*view, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	v, err := w.refresh(ctx)
	// The functions that spell types and expressions fail on what was dropped just now.
	for tries := 0; tries < 3 && pgdb.Code(err) != "" && !w.conn.IsClosed(); tries++ {
		v, err = w.refresh(ctx)
	}
	if err != nil {
		return nil, explainCatalog(ctx, w.conn, err)
	}
	w.latest.Store(v)
	return v, nil
}

func (w *watcher) refresh(ctx context.Context) (*view, error) {
	last := w.latest.Load()
	if last == nil {
		last = &view{catalog: &catalog{}}
	}
	v := &view{catalog: last.catalog, serial: last.serial + 1, taken: time.Now()}
	if err := w.conn.QueryRow(ctx, `SELECT pg_current_snapshot()::text`).Scan(&v.snapshot); err != nil {
		return nil, fmt.Errorf("poll the source: %w", err)
	}
	if v.snapshot == last.snapshot {
		return last, nil
	}
	if err := w.fingerprint(ctx, v); err != nil || v.fingerprint == last.fingerprint {
		return v, err
	}
	err := pgx.BeginTxFunc(ctx, w.conn, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(pgx.Tx) (err error) {
		if err = w.fingerprint(ctx, v); err != nil {
			return err
		}
		v.catalog, err = readCatalog(ctx, w.conn, w.memo, w.exclusions, last.generation+1)
		return err
	})
	return v, err
}

// fingerprinted are the rows that DDL changes, as a catalog's name and a condition.
// Temporary tables are left out, since applications make them all the time.
var fingerprinted = []string{
	"pg_class WHERE oid >= 16384 AND relpersistence <> 't'",
	"pg_attribute WHERE attrelid >= 16384 AND attnum > 0 AND attrelid NOT IN (SELECT oid FROM pg_class WHERE oid >= 16384 AND relpersistence = 't')",
	"pg_index WHERE indrelid >= 16384 AND indrelid NOT IN (SELECT oid FROM pg_class WHERE oid >= 16384 AND relpersistence = 't')",
	"pg_type WHERE oid >= 16384 AND typcategory <> 'A' AND (typrelid = 0 OR typrelid IN (SELECT oid FROM pg_class WHERE relkind = 'c'))",
	"pg_namespace", "pg_enum", "pg_inherits", "pg_auth_members", "pg_publication", "pg_publication_rel",
}

func (w *watcher) fingerprint(ctx context.Context, v *view) error {
	sets := fingerprinted
	if pgdb.Version(w.conn) >= 15 {
		sets = append(slices.Clip(sets), "pg_publication_namespace")
	}
	const sum = `(SELECT count(*) || ':' || coalesce(sum(hashtext(xmin::text)), 0) FROM `
	var page, segment uint64
	err := w.conn.QueryRow(ctx, `SELECT pg_current_snapshot()::text, pg_current_wal_insert_lsn()::text, current_setting('wal_block_size')::int8,
		pg_size_bytes(current_setting('wal_segment_size')),
		concat_ws(' ', (SELECT (rolsuper, rolbypassrls)::text FROM pg_roles WHERE rolname = current_user), `+sum+strings.Join(sets, "), "+sum)+"))").
		Scan(&v.snapshot, &v.head, &page, &segment, &v.fingerprint)
	if err != nil {
		return fmt.Errorf("poll the source's catalog: %w", err)
	}
	// On a fresh page the insert position is past the page's header, where no record ends.
	const shortHeader, longHeader = 24, 40
	if uint64(v.head)%segment == longHeader || uint64(v.head)%page == shortHeader {
		v.head -= v.head % lsn(page)
	}
	return nil
}

// seeing returns a view that has a transaction's DDL. A commit can be streamed
// before it is visible, and for long if it waits for a standby. The view is then
// older than the stream, which at worst makes a table stale.
func (w *watcher) seeing(ctx context.Context, xid uint32) (*view, error) {
	v := w.latest.Load()
	for pause := time.Duration(0); !v.sees(xid) && pause < time.Second; pause = 2*pause + time.Millisecond {
		time.Sleep(pause)
		var err error
		if v, err = w.look(ctx); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// flushTo sees to it that the stream can reach a position. The source flushes
// WAL that no commit follows only after many seconds, so this commits.
func (w *watcher) flushTo(ctx context.Context, head lsn) error {
	return w.with(func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SELECT pg_current_xact_id() WHERE pg_current_wal_flush_lsn() < $1::text::pg_lsn`, head.String())
		return err
	})
}
