// Package setups draws servers as users have them: with unusual settings, accounts that may do nothing yet,
// and tables that were made by hand. One seed always gives the same set-up.
package setups

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/compare"
	"rowrelay/testenv/history"
)

// Servers are those of one test. Set-ups change them as a whole, so they serve one at a time.
type Servers struct {
	t       testing.TB
	started map[testenv.Engine]*testenv.Server
}

// NewServers starts each at its first use.
func NewServers(t testing.TB) *Servers {
	testenv.SkipIfShort(t)
	return &Servers{t: t, started: map[testenv.Engine]*testenv.Server{}}
}

func (s *Servers) of(engine testenv.Engine) *testenv.Server {
	if s.started[engine] == nil {
		s.started[engine] = testenv.StartServer(s.t, engine, testenv.WithoutSync(engine)...)
	}
	return s.started[engine]
}

// End is a source or a target.
type End struct {
	// Side has the administrator's connections, which the drawn settings don't reach.
	compare.Side
	// URL is what rowrelay gets.
	URL string

	// db is nil for SQLite.
	db   *testenv.Database
	user string
}

// Setup is a source with its first tables, and a target.
type Setup struct {
	Source, Target *End
	// Flags are those that the set-up calls for.
	Flags []string
	// Author writes the source's history.
	Author *history.Author
	// Loaded says that the target has the history's tables from a dump. rowrelay follows only some schema changes in those.
	Loaded bool

	t      testing.TB
	random *rand.Rand
	log    []string
	pairs  []pair
}

// Draw makes a set-up, which is undone when the test ends.
func Draw(t testing.TB, servers *Servers, seed uint64) *Setup {
	s := &Setup{t: t, random: rand.New(rand.NewPCG(seed, 2))}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the set-up:\n%s", strings.Join(s.log, "\n"))
		}
	})
	engines := []testenv.Engine{testenv.EnginePostgres, testenv.EnginePostgres, testenv.EngineMySQL, testenv.EngineMariaDB}
	s.Source = s.newEnd(servers.of(pick(s, engines)), "")
	s.Target = s.newTarget(servers, pick(s, append(engines, compare.EngineSQLite)))
	s.Note("from %s to %s", s.Source.Engine, s.Target.Engine)

	s.prepareSource()
	s.Author = s.begin(s.Source, seed)
	s.loadDump(seed)
	s.addOddTables()
	s.addPairs()
	s.limitConnections()
	s.drawSettings(s.Source, forSource)
	s.drawSettings(s.Target, forTarget)
	return s
}

func (s *Setup) newEnd(server *testenv.Server, options string) *End {
	db := server.NewDatabase(s.t, options)
	end := &End{db: shielded(s.t, db, nil), user: db.NewUser(s.t)}
	end.Side = compare.Server(end.db)
	end.URL = db.URLAs(end.user, testenv.Password)
	return end
}

func (s *Setup) newTarget(servers *Servers, engine testenv.Engine) *End {
	if engine == compare.EngineSQLite {
		path := filepath.Join(s.t.TempDir(), "target.db")
		db, err := sql.Open("sqlite", "file:"+path+"?_pragma=busy_timeout(30000)")
		must(s.t, err)
		s.t.Cleanup(func() { _ = db.Close() })
		return &End{Side: compare.SQLite(db), URL: "sqlite:" + path}
	}
	server := servers.of(engine)
	choices := []string{"", "CHARACTER SET latin1", "CHARACTER SET utf8mb3"}
	if engine == testenv.EnginePostgres {
		choices = []string{"", "", "ENCODING 'SQL_ASCII' TEMPLATE template0"}
	}
	options := pick(s, choices)
	s.Note("the target's database: %s", options)
	end := s.newEnd(server, options)
	end.OtherTypes = strings.Contains(options, "SQL_ASCII")
	if engine == testenv.EnginePostgres && s.oneIn(3) {
		mode := pick(s, []testenv.PoolMode{testenv.PoolSession, testenv.PoolTransaction})
		s.Note("PgBouncer in %s mode", mode)
		end.URL = strings.Replace(end.URL, server.Addr(), testenv.StartPooler(s.t, server, mode).Addr(), 1)
	}
	return end
}

// prepareSource has either rowrelay's user own PostgreSQL's tables, or a DBA publish them.
func (s *Setup) prepareSource() {
	source := s.Source
	if source.Engine != testenv.EnginePostgres {
		return
	}
	if s.oneIn(2) {
		s.Run(source, "CREATE PUBLICATION everything FOR ALL TABLES WITH (publish_via_partition_root = true)")
		s.Run(source, "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO "+source.user)
		s.Flags = append(s.Flags, "--publication", "everything")
		return
	}
	s.Run(source, "GRANT CREATE ON SCHEMA public TO "+source.user)
	source.db = shielded(s.t, source.db, url.Values{"role": {source.user}})
}

func (s *Setup) begin(end *End, seed uint64) *history.Author {
	author, err := history.New(end.db, seed)
	must(s.t, err)
	author.Begin()
	return author
}

// loadDump may give a target of the source's engine the same tables, with their foreign keys, partitions and rows.
func (s *Setup) loadDump(seed uint64) {
	if s.Source.Engine != s.Target.Engine || s.Target.OtherTypes || s.oneIn(2) {
		return
	}
	s.Note("the target has a dump")
	// A table's text would otherwise be in the database's character set.
	if s.Target.Engine != testenv.EnginePostgres {
		s.Run(s.Target, "ALTER DATABASE "+s.Target.db.Name+" CHARACTER SET utf8mb4")
	}
	s.begin(s.Target, seed)
	s.Loaded = true
	s.Flags = append(s.Flags, "--existing", "replace")
}

func (s *Setup) limitConnections() {
	if !s.oneIn(3) {
		return
	}
	if s.Source.Engine == testenv.EnginePostgres {
		s.Run(s.Source, fmt.Sprintf("ALTER ROLE %s CONNECTION LIMIT %d", s.Source.user, 1+s.random.IntN(4)))
		return
	}
	s.Run(s.Source, fmt.Sprintf("ALTER USER %s WITH MAX_USER_CONNECTIONS %d", s.Source.user, 1+s.random.IntN(6)))
}

// Run runs a statement as the administrator.
func (s *Setup) Run(end *End, statement string) {
	s.t.Helper()
	s.log = append(s.log, fmt.Sprintf("%s: %.400s;", end.Engine, statement))
	_, err := end.DB.Exec(statement)
	if err != nil {
		s.t.Fatalf("%s: %v", statement, err)
	}
}

// Reconnect ends the connections that a pooler keeps for rowrelay's user.
func (s *Setup) Reconnect(end *End) {
	s.Run(end, "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = '"+end.user+"'")
}

// Note adds a comment to what a failed test shows.
func (s *Setup) Note(format string, args ...any) {
	s.log = append(s.log, "-- "+fmt.Sprintf(format, args...))
}

// Compare returns the differences between source and target.
func (s *Setup) Compare() error {
	source := s.Source.Side
	source.Skips = pairsTable
	err := compare.Equal(source, s.Target.Side)
	if err != nil {
		return err
	}
	return s.comparePairs()
}

func pick[T any](s *Setup, from []T) T { return from[s.random.IntN(len(from))] }

func (s *Setup) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
