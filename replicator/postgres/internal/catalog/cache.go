package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/session"
	"rowrelay/replicator/postgres/internal/stored"
)

// View is the catalog as one snapshot saw it. Views share their catalog for as long as there is no DDL.
type View struct {
	*Catalog
	Visibility
	// Serial rises with each view.
	Serial int
	// Head is past every commit that the snapshot sees.
	Head pglogrepl.LSN

	snapshot    string
	fingerprint string
}

// Exclusions sets [Class.Excluded] in each new catalog.
type Exclusions interface {
	Mark(*Catalog)
}

// Cache reads the catalog as seldom as it can. Any goroutine may use it.
type Cache struct {
	shared     *session.Shared
	meta       stored.Metadata
	filter     replicator.Filter
	exclusions Exclusions
	// latest is replaced only during a turn on the shared connection.
	latest atomic.Pointer[View]
}

// NewCache returns an empty one.
func NewCache(shared *session.Shared, meta stored.Metadata, filter replicator.Filter, exclusions Exclusions) *Cache {
	return &Cache{shared: shared, meta: meta, filter: filter, exclusions: exclusions}
}

// Latest returns the result of the last Refresh, or nil before the first.
func (c *Cache) Latest() *View { return c.latest.Load() }

// Refresh returns a view of the present. It costs one trivial query if nothing was
// committed since the last, and one scan of the catalog if there was no DDL.
func (c *Cache) Refresh(ctx context.Context) (view *View, err error) {
	err = c.shared.With(func(conn *pgx.Conn) error {
		v, err := c.nextView(ctx, conn)
		// The functions that spell types and expressions fail on what was dropped just now.
		for tries := 0; tries < 3 && pgdb.Code(err) != "" && !conn.IsClosed(); tries++ {
			v, err = c.nextView(ctx, conn)
		}
		if err != nil {
			return explainBadText(ctx, conn, err)
		}
		c.latest.Store(v)
		view = v
		return nil
	})
	return view, err
}

// Seeing returns a view that has a transaction's DDL. A commit can be streamed
// before it is visible, and for long if it waits for a standby. The view is then
// older than the stream, which at worst makes a table stale.
func (c *Cache) Seeing(ctx context.Context, xid uint32) (*View, error) {
	v := c.Latest()
	for pause := time.Duration(0); !v.Sees(xid) && pause < time.Second; pause = 2*pause + time.Millisecond {
		time.Sleep(pause)
		var err error
		v, err = c.Refresh(ctx)
		if err != nil {
			return nil, err
		}
	}
	return v, nil
}

// Spell returns the server's spelling of a type, which no column may have any more.
func (c *Cache) Spell(ctx context.Context, oid uint32, modifier int32) (spelling string, err error) {
	err = c.shared.QueryRow(ctx, `SELECT format_type($1, $2)`, oid, modifier).Scan(&spelling)
	return spelling, err
}

// ReadInSnapshot reads the catalog as a connection's open transaction sees it. The cache doesn't keep that one.
func (c *Cache) ReadInSnapshot(ctx context.Context, conn *pgx.Conn) (*Catalog, error) {
	return c.read(ctx, conn, 0)
}

func (c *Cache) read(ctx context.Context, conn *pgx.Conn, generation int) (*Catalog, error) {
	cat, err := read(ctx, conn, c.meta.Publications())
	if err != nil {
		return nil, err
	}
	cat.Generation = generation
	c.exclusions.Mark(cat)
	cat.SelectTables(c.meta, c.filter)
	return cat, nil
}

func (c *Cache) nextView(ctx context.Context, conn *pgx.Conn) (*View, error) {
	last := c.Latest()
	if last == nil {
		last = &View{Catalog: &Catalog{}}
	}
	snapshot, err := CurrentSnapshot(ctx, conn)
	if err != nil {
		return nil, fmt.Errorf("poll the source: %w", err)
	}
	if snapshot == last.snapshot {
		return last, nil
	}
	v := &View{Catalog: last.Catalog, Serial: last.Serial + 1}
	if err := v.readFingerprint(ctx, conn); err != nil || v.fingerprint == last.fingerprint {
		return v, err
	}
	err = pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(pgx.Tx) (err error) {
		if err := v.readFingerprint(ctx, conn); err != nil {
			return err
		}
		v.Catalog, err = c.read(ctx, conn, last.Generation+1)
		return err
	})
	return v, err
}

const temporaryClasses = "(SELECT oid FROM pg_class WHERE oid >= 16384 AND relpersistence = 't')"

// fingerprinted are the rows that DDL changes, as a catalog's name and a condition.
// Temporary tables are left out, since applications make them all the time.
var fingerprinted = []string{
	"pg_class WHERE oid >= 16384 AND relpersistence <> 't'",
	"pg_attribute WHERE attrelid >= 16384 AND attnum > 0 AND attrelid NOT IN " + temporaryClasses,
	"pg_index WHERE indrelid >= 16384 AND indrelid NOT IN " + temporaryClasses,
	"pg_type WHERE oid >= 16384 AND typcategory <> 'A' AND (typrelid = 0 OR typrelid IN (SELECT oid FROM pg_class WHERE relkind = 'c'))",
	"pg_namespace", "pg_enum", "pg_inherits", "pg_auth_members", "pg_publication", "pg_publication_rel",
}

// readFingerprint sets all that a view has of its snapshot: the visibility, the head, and a text that any DDL changes.
func (v *View) readFingerprint(ctx context.Context, conn *pgx.Conn) error {
	sets := fingerprinted
	if pgdb.Version(conn) >= 15 {
		sets = append(slices.Clip(sets), "pg_publication_namespace")
	}
	parts := []string{`(SELECT (rolsuper, rolbypassrls)::text FROM pg_roles WHERE rolname = current_user)`}
	for _, set := range sets {
		parts = append(parts, `(SELECT count(*) || ':' || coalesce(sum(hashtext(xmin::text)), 0) FROM `+set+`)`)
	}
	query := `SELECT pg_current_snapshot()::text, pg_current_wal_insert_lsn()::text, current_setting('wal_block_size')::int8,
		pg_size_bytes(current_setting('wal_segment_size')), concat_ws(' ', ` + strings.Join(parts, ", ") + `)`
	var pageSize, segmentSize uint64
	if err := conn.QueryRow(ctx, query).Scan(&v.snapshot, &v.Head, &pageSize, &segmentSize, &v.fingerprint); err != nil {
		return fmt.Errorf("poll the source's catalog: %w", err)
	}
	v.Visibility = ParseVisibility(v.snapshot)
	// On a fresh page the insert position is past the page's header, where no record ends.
	const shortHeader, longHeader = 24, 40
	if uint64(v.Head)%segmentSize == longHeader || uint64(v.Head)%pageSize == shortHeader {
		v.Head -= v.Head % pglogrepl.LSN(pageSize)
	}
	return nil
}
