package testenv

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"rowrelay/testenv/proc"
)

// PoolMode says for how long a client of PgBouncer keeps a server connection.
type PoolMode string

// The pool modes.
const (
	PoolSession     PoolMode = "session"
	PoolTransaction PoolMode = "transaction"
	PoolStatement   PoolMode = "statement"
)

// Pooler is a PgBouncer in front of all the databases of a PostgreSQL server.
// Each of the server's users logs in with its own password, also one that is made later.
type Pooler struct {
	port      int
	dir       string
	removeDir func()
	process   *proc.Process
}

// StartPooler is [LaunchPooler] for a test.
func StartPooler(t testing.TB, server *Server, mode PoolMode, settings ...string) *Pooler {
	t.Helper()
	p, err := LaunchPooler(server, mode, settings...)
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

// LaunchPooler starts a PgBouncer that the caller closes. It has its default settings, but for those given as name=value.
func LaunchPooler(server *Server, mode PoolMode, settings ...string) (*Pooler, error) {
	port, err := reservePort()
	if err != nil {
		return nil, err
	}
	p := &Pooler{port: port}
	p.dir, p.removeDir, err = proc.TempDir(serversTempDir(), "rowrelay-pgbouncer-")
	if err != nil {
		return nil, err
	}
	err = p.configure(server, mode, settings)
	if err == nil {
		err = p.start()
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Pooler) configure(server *Server, mode PoolMode, settings []string) error {
	users := filepath.Join(p.dir, "users")
	if err := os.WriteFile(users, []byte(`"postgres" "`+Password+`"`+"\n"), 0o600); err != nil {
		return err
	}
	lines := slices.Concat([]string{
		"[databases]", "* = host=127.0.0.1 port=" + strconv.Itoa(server.Port),
		"[pgbouncer]", "listen_addr=127.0.0.1", "listen_port=" + strconv.Itoa(p.port), "unix_socket_dir=", "logfile=" + p.logFile(),
		"auth_type=scram-sha-256", "auth_file=" + users, "auth_user=postgres", "admin_users=postgres", "pool_mode=" + string(mode),
	}, settings)
	if err := os.WriteFile(p.configFile(), []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		return err
	}
	return chownToServer(p.dir)
}

func (p *Pooler) start() error {
	path, err := exec.LookPath("pgbouncer")
	if err != nil {
		path = "/usr/sbin/pgbouncer" // Debian's, which only root has in its path
	}
	cmd, err := unprivileged(path, p.configFile())
	if err != nil {
		return err
	}
	p.process, err = proc.Start(cmd, syscall.SIGKILL)
	if err != nil {
		return fmt.Errorf("start PgBouncer, which `scripts/install-servers pgbouncer` installs: %w", err)
	}
	return Poll(time.Minute, func() error {
		if p.process.Exited() {
			return Abort(errors.New("PgBouncer exited:\n" + p.Log()))
		}
		conn, err := net.Dial("tcp", p.Addr())
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// Addr is the pooler's host:port, for [Database.URLVia].
func (p *Pooler) Addr() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(p.port)) }

// Log is all that the pooler has logged.
func (p *Pooler) Log() string {
	text, err := os.ReadFile(p.logFile())
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func (p *Pooler) logFile() string { return filepath.Join(p.dir, "pgbouncer.log") }

func (p *Pooler) configFile() string { return filepath.Join(p.dir, "pgbouncer.ini") }

// Close ends the pooler, and so its connections to the server.
func (p *Pooler) Close() {
	if p.process != nil {
		p.process.Signal(syscall.SIGKILL)
		_, _ = p.process.Wait(time.Minute) // it was killed
	}
	p.removeDir()
}
