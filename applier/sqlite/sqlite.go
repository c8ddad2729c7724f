// Package sqlite is the SQLite target. docs/targets.md says what it gets.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	codes "modernc.org/sqlite/lib"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/sqlite/litetypes"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// New returns the target at sqlite:PATH.
func New(options applier.DatabaseOptions) (applier.Database, error) {
	file, err := NewDialect(options.URL)
	if err != nil {
		return nil, err
	}
	return sqltarget.New(file, options)
}

// NewDialect returns the way to the file at sqlite:PATH.
func NewDialect(url string) (dialect.Dialect, error) {
	path, ok := strings.CutPrefix(url, "sqlite:")
	path = strings.TrimPrefix(path, "//")
	if !ok || path == "" || path == ":memory:" {
		return nil, fault.Setup(errors.New("the SQLite URL names no file"), "write sqlite:PATH")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	return database{path}, nil
}

type database struct{ path string }

var _ dialect.Peeker = database{}

type conn struct {
	dialect.Standard
	database
	pool    *sql.DB
	session *sql.Conn
	// files is nil for a connection that only looks.
	files *files
	// modified is the database's time after the session's last work, or zero after Idle.
	modified time.Time
	writer
}

const begin = "BEGIN IMMEDIATE"

var traits = dialect.Traits{
	Syntax: layout.Syntax{Types: litetypes.Target{}}, Begin: []string{begin}, Snapshot: []string{"BEGIN"},
	ShortText: "TEXT", LongText: "TEXT", OneWriter: true, KeepsDefaults: true,
}

// busyTimeout is in milliseconds.
const busyTimeout = "5000"

// In WAL mode readers aren't blocked. FULL syncs each commit, since the log forgets what is delivered.
const settings = "_pragma=busy_timeout(" + busyTimeout + ")&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)" +
	"&_pragma=cache_size(-16384)&_pragma=wal_autocheckpoint(4096)&_pragma=journal_size_limit(67108864)"

func (d database) Open(ctx context.Context) (dialect.Conn, error) {
	c, err := d.open(ctx, settings)
	if err != nil {
		return nil, err
	}
	if err := c.hold(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("open %s: %w", d.path, err)
	}
	return c, nil
}

// Peek neither makes the file nor changes its journal mode.
func (d database) Peek(ctx context.Context) (dialect.Conn, error) {
	if _, err := os.Stat(d.path); errors.Is(err, fs.ErrNotExist) {
		return d.open(ctx, "mode=memory")
	}
	return d.open(ctx, "mode=rw&_pragma=busy_timeout("+busyTimeout+")")
}

func (d database) open(ctx context.Context, settings string) (*conn, error) {
	if _, err := d.Inspect(ctx); err != nil {
		return nil, err
	}
	pool, err := d.openPool(settings)
	if err != nil {
		return nil, err
	}
	session, err := pool.Conn(ctx)
	if err != nil {
		_ = pool.Close()
		return nil, fmt.Errorf("open %s: %w", d.path, err)
	}
	return &conn{database: d, pool: pool, session: session, writer: writer{conn: session, prepared: map[string]statement{}}}, nil
}

func (d database) openPool(settings string) (*sql.DB, error) {
	address := url.URL{Scheme: "file", Path: d.path, RawQuery: settings}
	return sql.Open("sqlite", address.String())
}

// Inspect doesn't open the file: closing any descriptor of it would drop the locks
// that this process holds on it.
func (d database) Inspect(ctx context.Context) (string, error) {
	discardOrphans(d.path)
	folder, err := filepath.EvalSymlinks(filepath.Dir(d.path))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fault.Setup(fmt.Errorf("the folder of the SQLite file %s doesn't exist", d.path), "create it, or give another path")
	}
	if err == nil {
		err = d.checkWritable(ctx, folder)
	}
	if err != nil {
		const cure = "give the path of a SQLite database, or of a new file, in a folder that this user may write"
		return "", fault.Setup(fmt.Errorf("can't write the SQLite file %s: %w", d.path, err), cure)
	}
	return "sqlite:" + filepath.Join(folder, filepath.Base(d.path)), nil
}

func (d database) checkWritable(ctx context.Context, folder string) error {
	if err := unix.Access(folder, unix.W_OK); err != nil {
		return err
	}
	if _, err := os.Stat(d.path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := unix.Access(d.path, unix.R_OK|unix.W_OK); err != nil {
		return err
	}
	return d.checkFormat(ctx)
}

func (d database) checkFormat(ctx context.Context) error {
	pool, err := d.openPool("mode=rw")
	if err != nil {
		return err
	}
	defer pool.Close()
	_, err = pool.ExecContext(ctx, "PRAGMA schema_version")
	if primary := primaryCode(err); primary == codes.SQLITE_NOTADB || primary == codes.SQLITE_CANTOPEN {
		return err
	}
	return nil
}

func (c *conn) Traits() *dialect.Traits { return &traits }

func (c *conn) Close() {
	discardOrphans(c.path)
	inUse.Delete(c.files)
	c.forget()
	_ = c.session.Close()
	_ = c.pool.Close()
}

// Lock has nothing to do: DDL is in the transaction that moves the checkpoint.
func (c *conn) Lock(context.Context, string) error { return nil }

func (c *conn) Unlock(context.Context, string) error { return nil }

func (c *conn) Probe(context.Context) (dialect.Wait, error) {
	if !c.beginning.Load() {
		return dialect.Wait{}, nil
	}
	return dialect.Wait{Lock: "the write lock of " + c.path, Hint: "end the transaction that another program has open on that file"}, nil
}

func (c *conn) EnsureNamespace(context.Context, string) error { return nil }

func (c *conn) Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func (c *conn) Query(ctx context.Context, query string) (rows [][]string, err error) {
	err = c.onFile(ctx, func() error {
		rows, err = dialect.Query(ctx, c.session, query)
		return err
	})
	return rows, err
}

func (c *conn) Write(ctx context.Context, writes []*rowbatch.Write) error {
	return c.onFile(ctx, func() error { return c.writer.Write(ctx, writes) })
}

func (c *conn) Scan(ctx context.Context, query string, emit func([]schema.Value) error) error {
	return dialect.Scan(ctx, c.session, query, emit)
}
