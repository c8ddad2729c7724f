package testenv

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"rowrelay/testenv/proc"
)

// Engine names a kind of server.
type Engine string

// The engines.
const (
	EnginePostgres Engine = "postgres"
	EngineMySQL    Engine = "mysql"
	EngineMariaDB  Engine = "mariadb"
)

// Password is that of every server's administrator, and of the users made by [Database.NewUser].
const Password = "testenv-Pa55word"

// dialect is what differs between the engines.
type dialect interface {
	// initialise makes the folder work/data.
	initialise(server program, work string) error
	arguments(s *Server) []string
	// signals end the server cleanly, and as a crash would.
	signals() (stop, crash syscall.Signal)
	// names are the URL scheme, the administrator, and a database that always exists.
	names() (scheme, admin, database string)
	open(s *Server, database string) (*sql.DB, error)
	// createUser is the statement that makes a user with [Password].
	createUser(name string) string
	// clientArguments adds those that lead one of the engine's programs to a database.
	clientArguments(d *Database, args []string) []string
	dropDatabase(admin *sql.DB, name string) error
}

// Server is a running, or stopped, database server. Starting and stopping are not safe for concurrent use.
type Server struct {
	Engine Engine // EngineMariaDB if MYSQL_BIN names MariaDB
	Port   int
	CA     *CA     // nil without WithTLS
	Admin  *sql.DB // the administrator's connections, outside any test's database

	program   program
	dialect   dialect
	settings  []string
	dir       string
	removeDir func()
	process   *proc.Process
}

// StartPostgres starts a server for this test alone. Settings are name=value, or [WithTLS].
func StartPostgres(t testing.TB, settings ...string) *Server {
	t.Helper()
	return StartServer(t, EnginePostgres, settings...)
}

// StartMySQL starts a server for this test alone. Settings are name=value, a bare option such as
// skip-log-bin, or [WithTLS].
func StartMySQL(t testing.TB, settings ...string) *Server {
	t.Helper()
	return StartServer(t, EngineMySQL, settings...)
}

// StartServer starts a server of any engine for this test alone. A benchmark's keeps the engine's defaults, which it is there to measure.
func StartServer(t testing.TB, engine Engine, settings ...string) *Server {
	t.Helper()
	SkipIfShort(t)
	if _, isBenchmark := t.(*testing.B); !isBenchmark {
		settings = slices.Concat(leanSettings(engine), settings)
	}
	s, err := Launch(engine, settings...)
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

// Launch starts a server that the caller closes.
func Launch(engine Engine, settings ...string) (*Server, error) {
	found, err := locate(engine, settings)
	if err != nil {
		return nil, err
	}
	s := &Server{Engine: found.engine, program: found, dialect: mysqlDialect{}}
	if engine == EnginePostgres {
		s.dialect = postgresDialect{}
	}
	s.dir, s.removeDir, err = proc.TempDir(serversTempDir(), "rowrelay-"+string(s.Engine)+"-")
	if err != nil {
		return nil, err
	}
	err = s.prepare(settings)
	if err == nil {
		err = s.Up()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) prepare(settings []string) (err error) {
	s.Port, err = reservePort()
	if err != nil {
		return err
	}
	isOurs := func(setting string) bool { return setting == WithTLS || setting == WithPostGIS }
	s.settings = slices.DeleteFunc(slices.Clone(settings), isOurs)
	if slices.Contains(settings, WithTLS) {
		s.CA, err = makeCA(s.dir)
		if err != nil {
			return err
		}
	}
	_, _, database := s.dialect.names()
	s.Admin, err = s.dialect.open(s, database)
	if err != nil {
		return err
	}
	s.Admin.SetMaxIdleConns(0) // an idle connection would not survive a restart
	if err := copyTemplate(s.program, s.dialect, s.DataDir()); err != nil {
		return err
	}
	return chownToServer(s.dir)
}

// Addr is the server's host:port.
func (s *Server) Addr() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(s.Port)) }

// PID is the id of the running server's first process.
func (s *Server) PID() int { return s.process.PID() }

// DataDir is the server's data folder.
func (s *Server) DataDir() string { return filepath.Join(s.dir, "data") }

// Socket is the path of a MySQL or MariaDB server's Unix socket.
func (s *Server) Socket() string { return filepath.Join(s.dir, "socket") }

// Program is the path of a program installed beside the server, such as pgbench.
func (s *Server) Program(name string) string {
	return filepath.Join(filepath.Dir(s.program.path), name)
}

// Version is what the server prints for --version.
func (s *Server) Version() string { return s.program.version }

// Log is all that the server has logged.
func (s *Server) Log() string {
	text, err := os.ReadFile(s.logFile())
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func (s *Server) logFile() string { return filepath.Join(s.dir, "server.log") }

// Up starts a stopped server on its port and data, and waits until it takes queries.
// Settings are added to those that it had, and win over them.
func (s *Server) Up(settings ...string) error {
	if s.process != nil && !s.process.Exited() {
		return errors.New("the server is already running")
	}
	s.settings = append(s.settings, settings...)
	cmd, err := unprivileged(s.program.path, s.dialect.arguments(s)...)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(s.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	_, crash := s.dialect.signals()
	s.process, err = proc.Start(cmd, crash)
	if err != nil {
		return err
	}
	err = Poll(3*time.Minute, func() error {
		if s.process.Exited() {
			return Abort(errors.New("it exited"))
		}
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		return s.Admin.PingContext(ctx)
	})
	if err != nil {
		return fmt.Errorf("start %s: %w\n%s", s.Engine, err, s.Log())
	}
	return nil
}

// Down shuts the server down cleanly.
func (s *Server) Down() error {
	stop, _ := s.dialect.signals()
	return s.end(stop)
}

// Crash ends the server at once, so that its next start has to recover.
func (s *Server) Crash() error {
	_, crash := s.dialect.signals()
	return s.end(crash)
}

func (s *Server) end(signal syscall.Signal) error {
	if s.process == nil {
		return nil
	}
	s.process.Signal(signal)
	_, err := s.process.Wait(2 * time.Minute)
	return err
}

// Close ends the server and deletes its data.
func (s *Server) Close() {
	if s.Admin != nil {
		_ = s.Admin.Close()
	}
	_ = s.Crash() // on failure it was killed
	s.removeDir()
}

// Start is [Server.Up] for a test.
func (s *Server) Start(t testing.TB, settings ...string) {
	t.Helper()
	must(t, s.Up(settings...))
}

// Stop is [Server.Down] for a test.
func (s *Server) Stop(t testing.TB) {
	t.Helper()
	must(t, s.Down())
}

// Kill is [Server.Crash] for a test.
func (s *Server) Kill(t testing.TB) {
	t.Helper()
	must(t, s.Crash())
}

// RestartWithout stops the server, and starts it without a setting that it was given.
func (s *Server) RestartWithout(t testing.TB, setting string) {
	t.Helper()
	s.Stop(t)
	s.settings = slices.DeleteFunc(s.settings, func(given string) bool { return given == setting })
	s.Start(t)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
