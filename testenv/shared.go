package testenv

import (
	"os"
	"sync"
	"testing"
)

// sharedServer starts at its first use and lives until Main ends.
type sharedServer struct {
	engine Engine

	once   sync.Once
	server *Server
	err    error
}

var (
	sharedPostgres = sharedServer{engine: EnginePostgres}
	sharedMySQL    = sharedServer{engine: EngineMySQL}
	sharedMariaDB  = sharedServer{engine: EngineMariaDB}
)

// WithoutSync returns the settings that spare a server the disk, at the price of surviving a crash.
func WithoutSync(engine Engine) []string {
	if engine == EnginePostgres {
		return []string{"fsync=off"}
	}
	return []string{"sync_binlog=0", "innodb_flush_log_at_trx_commit=2", "innodb_doublewrite=0", "innodb_flush_method=nosync"}
}

// Main runs a package's tests, closes its shared servers, and exits. Call it from TestMain.
func Main(m *testing.M) {
	code := m.Run()
	for _, shared := range []*sharedServer{&sharedPostgres, &sharedMySQL, &sharedMariaDB} {
		if shared.server != nil {
			shared.server.Close()
		}
	}
	os.Exit(code)
}

// Postgres is the package's shared PostgreSQL server.
func Postgres(t testing.TB) *Server {
	t.Helper()
	return sharedPostgres.get(t)
}

// MySQL is the package's shared MySQL server.
func MySQL(t testing.TB) *Server {
	t.Helper()
	return sharedMySQL.get(t)
}

// MariaDB is the package's shared MariaDB server.
func MariaDB(t testing.TB) *Server {
	t.Helper()
	return sharedMariaDB.get(t)
}

// Shared is the package's shared server of an engine.
func Shared(t testing.TB, engine Engine) *Server {
	t.Helper()
	switch engine {
	case EnginePostgres:
		return Postgres(t)
	case EngineMariaDB:
		return MariaDB(t)
	default:
		return MySQL(t)
	}
}

func (s *sharedServer) get(t testing.TB) *Server {
	t.Helper()
	s.once.Do(func() { s.server, s.err = Launch(s.engine, WithoutSync(s.engine)...) })
	must(t, s.err)
	return s.server
}
