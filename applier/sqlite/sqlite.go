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
	engine "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget"
	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// New returns the target at sqlite:PATH.
func New(options applier.DatabaseOptions) (applier.Database, error) {
	path, ok := strings.CutPrefix(options.URL, "sqlite:")
	if path = strings.TrimPrefix(path, "//"); !ok || path == "" || path == ":memory:" {
		return nil, fault.Setup(errors.New("the SQLite URL names no file"), "write sqlite:PATH")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	return sqltarget.New(dialect{path}, options)
}

type dialect struct{ path string }

type conn struct {
	dialect
	pool    *sql.DB
	session *sql.Conn
	// files is nil for a connection that only looks. modified is the database's time after the session's last work, or zero after a rest.
	files    *files
	modified time.Time
	writer
}

const begin = "BEGIN IMMEDIATE"

var traits = sqltarget.Traits{
	Types: typemap.Target{Engine: typemap.SQLite}, Begin: []string{begin}, Snapshot: []string{"BEGIN"},
	ShortText: "TEXT", LongText: "TEXT", OneWriter: true,
}

// busyTimeout is in milliseconds.
const busyTimeout = "5000"

// In WAL mode readers aren't blocked. FULL syncs each commit, since the log forgets what is delivered.
const settings = "_pragma=busy_timeout(" + busyTimeout + ")&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)" +
	"&_pragma=cache_size(-16384)&_pragma=wal_autocheckpoint(4096)&_pragma=journal_size_limit(67108864)"

func (d dialect) Open(ctx context.Context) (sqltarget.Conn, error) {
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
func (d dialect) Peek(ctx context.Context) (sqltarget.Conn, error) {
	if _, err := os.Stat(d.path); errors.Is(err, fs.ErrNotExist) {
		return d.open(ctx, "mode=memory")
	}
	return d.open(ctx, "mode=rw&_pragma=busy_timeout("+busyTimeout+")")
}

func (d dialect) open(ctx context.Context, settings string) (*conn, error) {
	if _, err := d.Inspect(ctx); err != nil {
		return nil, err
	}
	pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: d.path, RawQuery: settings}).String())
	if err != nil {
		return nil, err
	}
	session, err := pool.Conn(ctx)
	if err != nil {
		_ = pool.Close()
		return nil, fmt.Errorf("open %s: %w", d.path, err)
	}
	return &conn{dialect: d, pool: pool, session: session, writer: writer{conn: session, prepared: map[string]statement{}}}, nil
}

// Inspect doesn't open the file: closing any descriptor of it would drop the locks
// that this process holds on it.
func (d dialect) Inspect(ctx context.Context) (string, error) {
	discardOrphans(d.path)
	folder, err := filepath.EvalSymlinks(filepath.Dir(d.path))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fault.Setup(fmt.Errorf("the folder of the SQLite file %s doesn't exist", d.path), "create it, or give another path")
	}
	if err == nil {
		err = unix.Access(folder, unix.W_OK)
	}
	if _, missing := os.Stat(d.path); err == nil && !errors.Is(missing, fs.ErrNotExist) {
		if err = unix.Access(d.path, unix.R_OK|unix.W_OK); err == nil {
			err = d.checkFormat(ctx)
		}
	}
	if err != nil {
		return "", fault.Setup(fmt.Errorf("can't write the SQLite file %s: %w", d.path, err), "give the path of a SQLite database, or of a new file, in a folder that this user may write")
	}
	return "sqlite:" + filepath.Join(folder, filepath.Base(d.path)), nil
}

func (d dialect) checkFormat(ctx context.Context) error {
	pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: d.path, RawQuery: "mode=rw"}).String())
	if err != nil {
		return err
	}
	defer pool.Close()
	if _, err := pool.ExecContext(ctx, "PRAGMA schema_version"); code(err)&0xff == codes.SQLITE_NOTADB || code(err)&0xff == codes.SQLITE_CANTOPEN {
		return err
	}
	return nil
}

func (c *conn) Traits() *sqltarget.Traits { return &traits }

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

func (c *conn) Probe(context.Context) (sqltarget.Wait, error) {
	if !c.beginning.Load() {
		return sqltarget.Wait{}, nil
	}
	return sqltarget.Wait{Lock: "the write lock of " + c.path, Hint: "end the transaction that another program has open on that file"}, nil
}

func (c *conn) EnsureNamespace(context.Context, string) error { return nil }

func (c *conn) Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func (c *conn) Query(ctx context.Context, query string) (rows [][]string, err error) {
	err = c.onFile(ctx, func() error {
		rows, err = sqltarget.Query(ctx, c.session, query)
		return err
	})
	return rows, err
}

func (c *conn) Write(ctx context.Context, writes []*sqltarget.Write) error {
	return c.onFile(ctx, func() error { return c.writer.Write(ctx, writes) })
}

func (c *conn) Scan(ctx context.Context, query string, emit func([]schema.Value) error) error {
	return sqltarget.Scan(ctx, c.session, query, emit)
}

func code(err error) int {
	if refusal, ok := errors.AsType[*engine.Error](err); ok {
		return refusal.Code()
	}
	return 0
}

func (c *conn) Classify(err error) sqltarget.Cause {
	switch code(err) {
	case codes.SQLITE_CONSTRAINT_UNIQUE, codes.SQLITE_CONSTRAINT_PRIMARYKEY:
		return sqltarget.Duplicate
	}
	switch code(err) & 0xff {
	case 0, codes.SQLITE_BUSY, codes.SQLITE_LOCKED, codes.SQLITE_NOMEM, codes.SQLITE_INTERRUPT, codes.SQLITE_IOERR, codes.SQLITE_FULL, codes.SQLITE_CANTOPEN, codes.SQLITE_PROTOCOL:
		return sqltarget.Outage
	case codes.SQLITE_READONLY, codes.SQLITE_PERM:
		return sqltarget.Denied
	}
	switch text := err.Error(); { // these share one code
	case strings.Contains(text, ": error in "):
		return sqltarget.Blocked
	case strings.Contains(text, "no such table"), strings.Contains(text, "no such column"), strings.Contains(text, "has no column named"):
		return sqltarget.Missing
	}
	return sqltarget.Rejected
}

func (c *conn) Grant(error, sqltarget.Right, schema.Name) string {
	return "chmod u+w '" + strings.ReplaceAll(c.path, "'", `'\''`) + "'"
}
