package scan

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/readers"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/history"
	"rowrelay/replicator/postgres/internal/session"
	"rowrelay/schema"
)

var errAltered = errors.New("the table is being altered")

// Chunks is the reading side of a [replicator.Chunker]. Any goroutine may use it.
type Chunks struct {
	config   *pgx.ConnConfig
	pool     *readers.Pool
	provider *session.Provider
	catalogs *catalog.Cache
	unseen   *Unseen
}

// NewChunks returns one whose reads first wait for the unseen transactions.
func NewChunks(config *pgx.ConnConfig, pool *readers.Pool, provider *session.Provider, catalogs *catalog.Cache, unseen *Unseen) *Chunks {
	return &Chunks{config: forPages(config), pool: pool, provider: provider, catalogs: catalogs, unseen: unseen}
}

// Open implements [replicator.Chunker].
func (c *Chunks) Open(ctx context.Context) (replicator.Reader, error) {
	return c.pool.Lease(func() (replicator.Reader, error) {
		conn, err := pgdb.Connect(ctx, c.config)
		return chunkReader{c, conn}, err
	}), nil
}

// lookUp returns what a definition notes of its table, and what the latest catalog has.
func (c *Chunks) lookUp(def *schema.Table) (*history.Table, *catalog.Table, error) {
	noted, err := history.Parse(def)
	if err != nil {
		return nil, nil, err
	}
	view := c.catalogs.Latest()
	if view == nil || view.Table(noted.OID()) == nil {
		return nil, nil, errAltered
	}
	return noted, view.Table(noted.OID()), nil
}

// Columns implements [replicator.Chunker]. It counts a column that the publication's list leaves out as excluded.
func (c *Chunks) Columns(ctx context.Context, def *schema.Table) (names []string, err error) {
	noted, current, err := c.lookUp(def)
	if err != nil {
		return nil, err
	}
	err = c.provider.With(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		const query = `SELECT attnum, attname FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`
		var number int16
		var name string
		rows, _ := conn.Query(ctx, query, current.OID)
		_, err := pgx.ForEachRow(rows, []any{&number, &name}, func() error {
			if current.Carries(number) && !noted.Excludes(number) {
				names = append(names, name)
			}
			return nil
		})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the columns of %s: %w", def.Name, err)
	}
	return names, nil
}

// chunkReader is one connection's [replicator.Reader].
type chunkReader struct {
	chunks *Chunks
	conn   *pgx.Conn
}

func (r chunkReader) Close() { pgdb.Close(r.conn) }

func (r chunkReader) table(def *schema.Table) (Table, error) {
	_, current, err := r.chunks.lookUp(def)
	if err != nil {
		return Table{}, err
	}
	if current.Name != def.Name {
		return Table{}, errAltered
	}
	return Table{def, current}, nil
}

// Estimate drops its errors, since the read will say what is wrong.
func (r chunkReader) Estimate(ctx context.Context, def *schema.Table) (count int64) {
	if t, err := r.table(def); err == nil {
		_ = Estimate(ctx, r.conn, []Table{t}, func(_ schema.TableID, rows int64) { count = rows })
	}
	return count
}

func (r chunkReader) Read(ctx context.Context, def *schema.Table, span replicator.Span, emit func(schema.Row) error) (time.Time, error) {
	taken, err := r.read(ctx, def, span, emit)
	return taken.UTC(), r.chunks.provider.Explain(ctx, err)
}

func (r chunkReader) read(ctx context.Context, def *schema.Table, span replicator.Span, emit func(schema.Row) error) (time.Time, error) {
	var taken time.Time
	t, err := r.table(def)
	if err != nil {
		return taken, err
	}
	if err := r.chunks.unseen.await(ctx, r.conn); err != nil {
		return taken, err
	}
	if _, err := r.conn.Exec(ctx, "BEGIN READ ONLY; "+t.LockSQL()); err != nil {
		return taken, err
	}
	// The name may have passed to another table.
	var oid uint32
	if err := r.conn.QueryRow(ctx, `SELECT $1::text::regclass::oid, now()`, pgdb.QuoteName(t.Name)).Scan(&oid, &taken); err != nil {
		return taken, err
	}
	if oid != t.OID {
		return taken, errAltered
	}
	return taken, t.copyRows(ctx, r.conn, t.spanSQL(span)+"; COMMIT", emit)
}
