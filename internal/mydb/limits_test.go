package mydb_test

import (
	"database/sql"
	"strings"
	"testing"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
	"rowrelay/testenv"
)

// limited is a new account, and a pool that keeps each session that it has opened.
type limited struct {
	*testing.T
	db   *testenv.Database
	user string
	pool *sql.DB
}

func newLimited(t *testing.T, db *testenv.Database, with string) limited {
	l := limited{T: t, db: db, user: db.NewUser(t)}
	db.Exec(t, "GRANT ALL ON "+db.Name+".* TO "+l.user+"; ALTER USER "+l.user+" WITH "+with)
	config, err := mydb.Parse(db.URLAs(l.user, testenv.Password))
	if err == nil {
		l.pool, err = mydb.Open(t.Context(), config)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.pool.Close() })
	return l
}

func (l limited) demand() connlimit.Demand {
	l.Helper()
	demand, err := mydb.TargetDemand(l.Context(), l.pool)
	if err != nil {
		l.Fatal(err)
	}
	return demand
}

// write takes one more session, and writes through it.
func (l limited) write() error {
	conn, err := l.pool.Conn(l.Context())
	if err != nil {
		return connlimit.Explain(err)
	}
	l.Cleanup(func() { _ = conn.Close() })
	_, err = conn.ExecContext(l.Context(), "DELETE FROM t")
	return connlimit.Explain(err)
}

func (l limited) cure(err error, name string) string {
	l.Helper()
	if err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "rowrelay needs") {
		l.Fatalf("want %s and what is needed, got %v", name, err)
	}
	return err.Error()[strings.LastIndex(err.Error(), "run: ")+len("run: "):]
}

// exhaust expects an outage that names a limit, and that its cure ends.
func (l limited) exhaust(name string, administer func(string)) {
	l.Helper()
	var err error
	for tries := 0; err == nil && tries < 40; tries++ {
		err = l.write()
	}
	cure := l.cure(err, name)
	if fault.Of(err) != nil || !connlimit.IsRefusal(err) {
		l.Fatalf("%v is no outage with a cure", err)
	}
	administer(cure)
	if err := l.write(); err != nil {
		l.Fatalf("after %s: %v", cure, err)
	}
}

func TestEachLimitIsNamedWithItsCure(t *testing.T) {
	t.Parallel()
	for _, engine := range []testenv.Engine{testenv.EngineMySQL, testenv.EngineMariaDB} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			// MariaDB can change max_user_connections only if it was started with one.
			db := testenv.StartServer(t, engine, "max_user_connections=400").NewDatabase(t)
			db.Exec(t, "CREATE TABLE t (a int)")
			admin := db.Session(t)
			administer := func(statement string) {
				if _, err := admin.ExecContext(t.Context(), statement); err != nil {
					t.Errorf("%s: %v", statement, err)
				}
			}
			for name, allowed := range map[string]string{
				"MAX_USER_CONNECTIONS": "1", "MAX_QUERIES_PER_HOUR": "30", "MAX_UPDATES_PER_HOUR": "2", "MAX_CONNECTIONS_PER_HOUR": "2",
			} {
				t.Run(name, func(t *testing.T) {
					l := newLimited(t, db, name+" "+allowed)
					administer(l.cure(l.demand().TooLow(), name))
					if err := l.demand().TooLow(); err != nil {
						t.Errorf("after the cure: %v", err)
					}
					newLimited(t, db, name+" "+allowed).exhaust(name, administer)
				})
			}
			t.Run("roomy", func(t *testing.T) {
				demand := newLimited(t, db, "MAX_QUERIES_PER_HOUR 1000000").demand()
				if demand.TooLow() != nil || demand.Spare() < 16 || len(demand.Warnings) != 1 {
					t.Errorf("got %+v", demand)
				}
			})
			t.Run("max_user_connections", func(t *testing.T) {
				l := newLimited(t, db, "MAX_USER_CONNECTIONS 0")
				administer("SET GLOBAL max_user_connections = 1")
				defer administer("SET GLOBAL max_user_connections = 400")
				l.cure(l.demand().TooLow(), "the server's max_user_connections")
				l.exhaust("the server's max_user_connections", administer)
			})
			t.Run("max_connections", func(t *testing.T) {
				l := newLimited(t, db, "MAX_USER_CONNECTIONS 0")
				administer("SET GLOBAL max_connections = 12")
				if spare := l.demand().Spare(); spare != 0 {
					t.Errorf("%d connections are spare", spare)
				}
				l.exhaust("the server's max_connections", administer)
			})
		})
	}
}
