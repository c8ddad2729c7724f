package testenv

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// Null stands for NULL in the results of queries.
const Null = "NULL"

var lastName atomic.Int64

func uniqueName(prefix string) string { return fmt.Sprintf("%s_%d", prefix, lastName.Add(1)) }

// Database is one database of a server, seen by its administrator.
type Database struct {
	Server *Server
	Name   string
	DB     *sql.DB
}

// NewDatabase makes an empty database, which is dropped with its slots when the test ends.
// Options follow the name in CREATE DATABASE.
func (s *Server) NewDatabase(t testing.TB, options ...string) *Database {
	t.Helper()
	d, err := s.CreateDatabase(uniqueName("db"), options...)
	must(t, err)
	t.Cleanup(func() {
		// A prepared transaction can block this. The database then goes with its server.
		if err := d.Drop(); err != nil {
			t.Logf("drop database %s: %v", d.Name, err)
		}
	})
	return d
}

// CreateDatabase makes a database whose name needs no quoting.
func (s *Server) CreateDatabase(name string, options ...string) (*Database, error) {
	if _, err := s.Admin.Exec("CREATE DATABASE " + name + " " + strings.Join(options, " ")); err != nil {
		return nil, fmt.Errorf("create database %s: %w", name, err)
	}
	db, err := s.dialect.open(s, name)
	if err != nil {
		return nil, err
	}
	return &Database{Server: s, Name: name, DB: db}, nil
}

// OnClone returns the database as it is on a server that has been given its server's data.
func (d *Database) OnClone(t testing.TB, clone *Server) *Database {
	t.Helper()
	db, err := clone.dialect.open(clone, d.Name)
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return &Database{Server: clone, Name: d.Name, DB: db}
}

// Drop closes the database's connections and, if its server is running, drops it and its slots.
func (d *Database) Drop() error {
	_ = d.DB.Close()
	if d.Server.process.Exited() {
		return nil
	}
	return Poll(3*time.Second, func() error { return d.Server.dialect.dropDatabase(d.Server.Admin, d.Name) })
}

// URL is the administrator's URL, as rowrelay takes it. It has no query string.
func (d *Database) URL() string { return d.URLVia(d.Server.Addr()) }

// URLVia is the administrator's URL through another host:port, such as a [Proxy]'s.
func (d *Database) URLVia(addr string) string {
	_, admin, _ := d.Server.dialect.names()
	return d.url(addr, admin, Password)
}

// URLAs is the URL for another user.
func (d *Database) URLAs(user, password string) string {
	return d.url(d.Server.Addr(), user, password)
}

func (d *Database) url(addr, user, password string) string {
	scheme, _, _ := d.Server.dialect.names()
	return (&url.URL{Scheme: scheme, User: url.UserPassword(user, password), Host: addr, Path: "/" + d.Name}).String()
}

// Client is one of the engine's own programs, such as psql or mysqldump, logged in to the database as its administrator.
// The program is taken from beside the server, or else from the path, where Debian has MariaDB's.
func (d *Database) Client(program string, args ...string) *exec.Cmd {
	if path, err := exec.LookPath(d.Server.Program(program)); err == nil {
		program = path
	}
	return exec.Command(program, d.Server.dialect.clientArguments(d, args)...)
}

// NewUser makes a user with [Password] and no rights, and returns its name, which needs no quoting.
func (d *Database) NewUser(t testing.TB) string {
	t.Helper()
	name := uniqueName("user")
	d.Exec(t, d.Server.dialect.createUser(name))
	return name
}

// Exec is [Database.Run] for a test.
func (d *Database) Exec(t testing.TB, scripts ...string) {
	t.Helper()
	must(t, d.Run(scripts...))
}

// Run runs scripts in turn on one session that no one else gets. A script may hold many statements.
// PostgreSQL makes one transaction of a script, unless it has its own BEGIN and COMMIT.
func (d *Database) Run(scripts ...string) error {
	conn, err := d.session()
	if err != nil {
		return err
	}
	defer discard(conn)
	for _, script := range scripts {
		if _, err := conn.ExecContext(context.Background(), script); err != nil {
			return fmt.Errorf("%w\nin: %.2000s", err, script)
		}
	}
	return nil
}

// Session is a connection for transactions that stay open. It is closed when the test ends.
func (d *Database) Session(t testing.TB) *sql.Conn {
	t.Helper()
	conn, err := d.session()
	must(t, err)
	t.Cleanup(func() { discard(conn) })
	return conn
}

// session passes over pooled connections that a restart broke.
func (d *Database) session() (conn *sql.Conn, err error) {
	for range 4 { // more than the pool keeps idle
		conn, err = d.DB.Conn(context.Background())
		if err != nil {
			return nil, err
		}
		if err = conn.PingContext(context.Background()); err == nil {
			return conn, nil
		}
		discard(conn)
	}
	return nil, err
}

// discard closes conn without returning it, and its session's state, to the pool.
func discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }

// Rows returns a query's rows, each as its values joined by "|".
func (d *Database) Rows(t testing.TB, query string, args ...any) []string {
	t.Helper()
	rows, err := QueryRows(d.DB, query, args...)
	must(t, err)
	return rows
}

// Value returns a query's only row, in the form of [Database.Rows].
func (d *Database) Value(t testing.TB, query string, args ...any) string {
	t.Helper()
	rows := d.Rows(t, query, args...)
	if len(rows) != 1 {
		t.Fatalf("%s: got %d rows, want 1", query, len(rows))
	}
	return rows[0]
}

// Expect is [ExpectRows] on this database.
func (d *Database) Expect(query string, want ...string) error {
	return ExpectRows(d.DB, query, want...)
}

// ExpectRows returns an error unless a query gives these rows, in the form of [QueryRows].
func ExpectRows(db *sql.DB, query string, want ...string) error {
	got, err := QueryRows(db, query)
	if err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("%s: got %q, want %q", query, got, want)
	}
	return err
}

// QueryRows returns a query's rows, each as its values joined by "|", with [Null] for NULL.
// Values are as database/sql turns them into strings: cast to text for the server's own form.
func QueryRows(db *sql.DB, query string, args ...any) ([]string, error) {
	rows, err := db.Query(query, args...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", query, err)
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values := make([]sql.NullString, len(columns))
	pointers := make([]any, len(columns))
	texts := make([]string, len(columns))
	for i := range values {
		pointers[i] = &values[i]
	}
	var result []string
	for rows.Next() {
		if err := rows.Scan(pointers...); err != nil {
			return nil, err
		}
		for i, value := range values {
			texts[i] = Null
			if value.Valid {
				texts[i] = value.String
			}
		}
		result = append(result, strings.Join(texts, "|"))
	}
	return result, rows.Err()
}
