package testenv

import (
	"os"
	"sync"
	"testing"
)

// sharedServer starts at its first use and lives until Main ends.
type sharedServer struct {
	engine   Engine
	settings []string

	once   sync.Once
	server *Server
	err    error
}

var (
	mysqlWithoutSync = []string{"sync_binlog=0", "innodb_flush_log_at_trx_commit=2", "innodb_doublewrite=0", "innodb_flush_method=nosync"}

	sharedPostgres = sharedServer{engine: EnginePostgres, settings: []string{"fsync=off"}}
	sharedMySQL    = sharedServer{engine: EngineMySQL, settings: mysqlWithoutSync}
	sharedMariaDB  = sharedServer{engine: EngineMariaDB, settings: mysqlWithoutSync}
)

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
	s.once.Do(func() { s.server, s.err = Launch(s.engine, s.settings...) })
	must(t, s.err)
	return s.server
}
