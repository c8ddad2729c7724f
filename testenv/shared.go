package testenv

import (
	"os"
	"slices"
	"sync"
	"testing"
)

// sharedServer starts at its first use and lives until Main ends.
type sharedServer struct {
	once   sync.Once
	server *Server
	err    error
}

var sharedServers = map[Engine]*sharedServer{EnginePostgres: {}, EngineMySQL: {}, EngineMariaDB: {}}

// Main runs a package's tests, closes its shared servers, and exits. Call it from TestMain.
func Main(m *testing.M) {
	code := m.Run()
	for _, shared := range sharedServers {
		if shared.server != nil {
			shared.server.Close()
		}
	}
	os.Exit(code)
}

// Postgres is the package's shared PostgreSQL server.
func Postgres(t testing.TB) *Server {
	t.Helper()
	return Shared(t, EnginePostgres)
}

// MySQL is the package's shared MySQL server.
func MySQL(t testing.TB) *Server {
	t.Helper()
	return Shared(t, EngineMySQL)
}

// MariaDB is the package's shared MariaDB server.
func MariaDB(t testing.TB) *Server {
	t.Helper()
	return Shared(t, EngineMariaDB)
}

// Shared is the package's shared server of an engine.
func Shared(t testing.TB, engine Engine) *Server {
	t.Helper()
	SkipIfShort(t)
	shared := sharedServers[engine]
	if shared == nil {
		t.Fatalf("there is no server of the engine %q", engine)
	}
	shared.once.Do(func() {
		shared.server, shared.err = Launch(engine, slices.Concat(leanSettings(engine), WithoutSync(engine))...)
	})
	must(t, shared.err)
	return shared.server
}
