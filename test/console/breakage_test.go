package console_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
	"rowrelay/testenv/relay"
)

// scene is a pipeline whose source and target have users of their own.
type scene struct {
	name           string
	node           *relay.Node
	source, target *testenv.Database
	reader, writer string
	proxy          *testenv.Proxy // to the target
	endpoint       *receiver.Receiver
}

func newScene(t *testing.T, name string, node *relay.Node, server *testenv.Server) *scene {
	s := &scene{
		name: name, node: node,
		source: server.NewDatabase(t), target: testenv.Postgres(t).NewDatabase(t), endpoint: receiver.New(t),
	}
	s.reader = s.source.NewUser(t)
	s.writer = s.target.NewUser(t)
	s.proxy = testenv.NewProxy(t, s.target.Server.Addr())
	grants := "ALTER ROLE $reader REPLICATION; ALTER TABLE items OWNER TO $reader; GRANT CREATE ON DATABASE $source TO $reader"
	if server.Engine != testenv.EnginePostgres {
		grants = "GRANT SELECT, LOCK TABLES ON $source.* TO $reader; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO $reader"
	}
	s.source.Exec(t, "CREATE TABLE items (id int PRIMARY KEY, name text); INSERT INTO items VALUES (1, 'one')", s.expand(grants))
	s.target.Exec(t, s.expand("GRANT CREATE ON SCHEMA public TO $writer"))
	return s
}

func (s *scene) expand(script string) string {
	return strings.NewReplacer(
		"$reader", s.reader, "$writer", s.writer, "$source", s.source.Name, "$target", s.target.Name, "$password", testenv.Password,
	).Replace(script)
}

func (s *scene) settings() string {
	target := strings.Replace(s.target.URLAs(s.writer, testenv.Password), s.target.Server.Addr(), s.proxy.Addr(), 1)
	return fmt.Sprintf("\n  - {name: %s, source: {url: %q}, targets: [{url: %q}, {url: %q}]}",
		s.name, s.source.URLAs(s.reader, testenv.Password), target, s.endpoint.URL())
}

type step func(*scene) error

func inSource(scripts ...string) step {
	return func(s *scene) error {
		return s.source.Run(strings.Split(s.expand(strings.Join(scripts, "\x00")), "\x00")...)
	}
}

func inTarget(script string) step {
	return func(s *scene) error { return s.target.Run(s.expand(script)) }
}

func resync(s *scene) error {
	result, err := s.node.Command(testenv.Patience, "resync", s.name)
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("resync: %s", result)
	}
	return err
}

func answer(status int) step {
	return func(s *scene) error {
		s.endpoint.Answer(status, "")
		return nil
	}
}

const (
	disconnectReader = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '$reader'"
	disconnectWriter = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '$writer'"
)

var write = inSource("UPDATE items SET name = 'a longer name'")

// disconnectMySQL returns once the reader's sessions of that moment are gone.
func disconnectMySQL(s *scene) error {
	ids, err := testenv.QueryRows(s.source.DB, "SELECT id FROM information_schema.processlist WHERE user = ?", s.reader)
	if err != nil {
		return err
	}
	for _, id := range ids {
		err := testenv.Poll(testenv.Patience, func() error {
			refusal := s.source.Run("KILL " + id) // no matter, if it has gone by itself
			left, err := testenv.QueryRows(s.source.DB, "SELECT command FROM information_schema.processlist WHERE id = ?", id)
			if len(left) > 0 {
				return errors.Join(fmt.Errorf("session %s is still there: %v", id, left), refusal)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func purgeBinlog(s *scene) error {
	return testenv.Poll(testenv.Patience, func() error {
		if err := s.source.Run("FLUSH BINARY LOGS"); err != nil {
			return err
		}
		logs, err := testenv.QueryRows(s.source.DB, "SHOW BINARY LOGS")
		if err != nil {
			return err
		}
		newest, _, _ := strings.Cut(logs[len(logs)-1], "|")
		if err := s.source.Run("PURGE BINARY LOGS TO '" + newest + "'"); err != nil {
			return err
		}
		logs, err = testenv.QueryRows(s.source.DB, "SHOW BINARY LOGS")
		if len(logs) > 1 {
			return fmt.Errorf("still in use: %v", logs)
		}
		return err
	})
}

var breakages = []struct {
	name          string
	mysql         func(testing.TB) *testenv.Server
	breaks        []step
	cause, advice string
	cure          step
}{
	{"password", nil, []step{inSource("ALTER ROLE $reader PASSWORD 'new'", disconnectReader)},
		"password authentication failed", "check the user and password", inSource("ALTER ROLE $reader PASSWORD '$password'")},
	{"source-grant", testenv.MySQL, []step{inSource("REVOKE REPLICATION SLAVE ON *.* FROM $reader"), disconnectMySQL},
		"binlog", "GRANT REPLICATION SLAVE", inSource("GRANT REPLICATION SLAVE ON *.* TO $reader")},
	{"slot", nil, []step{inSource("ALTER ROLE $reader NOLOGIN", disconnectReader,
		"SELECT pg_drop_replication_slot('rowrelay_slot')", "ALTER ROLE $reader LOGIN")},
		"rowrelay_slot", "`rowrelay resync slot`", resync},
	{"binlog", func(t testing.TB) *testenv.Server { return testenv.StartMySQL(t) },
		[]step{inSource("ALTER USER $reader ACCOUNT LOCK"), disconnectMySQL, write, purgeBinlog,
			inSource("ALTER USER $reader ACCOUNT UNLOCK")},
		"has been purged", "run: rowrelay resync", resync},
	{"full-log", nil, []step{answer(http.StatusServiceUnavailable), inSource(
		"INSERT INTO items SELECT n, (SELECT string_agg(md5(n || '.' || i), '') FROM generate_series(1, 3000) i) " +
			"FROM generate_series(2, 40) n"), awaitFullLog},
		"the log is at its limit", "raise log_limit", answer(http.StatusOK)},
	{"short-column", nil, []step{inTarget("ALTER TABLE items ALTER name TYPE varchar(3)"), write},
		"longer than the column", "rowrelay skip", inTarget("ALTER TABLE items ALTER name TYPE text")},
	{"target-grant", nil, []step{inTarget("REVOKE INSERT, UPDATE ON items FROM $writer"), write},
		"permission denied", "GRANT", inTarget("GRANT INSERT, UPDATE ON items TO $writer")},
	{"read-only", nil, []step{inTarget("ALTER DATABASE $target SET default_transaction_read_only = on; " + disconnectWriter), write},
		"read-only", "default_transaction_read_only", func(s *scene) error {
			return s.source.Run(s.expand("ALTER DATABASE $target RESET default_transaction_read_only"))
		}},
	{"target-down", nil, []step{func(s *scene) error { s.proxy.Cut(); return nil }},
		"waiting", "check the server", func(s *scene) error { s.proxy.Heal(); return nil }},
	{"token", nil, []step{answer(http.StatusUnauthorized), write}, "401", "bearer_token", answer(http.StatusOK)},
}

// awaitFullLog keeps writing, since the limit holds back only the next transaction.
func awaitFullLog(s *scene) error {
	return testenv.Poll(testenv.Patience, func() error {
		if err := write(s); err != nil {
			return testenv.Abort(err)
		}
		return has(s.status(), "the log is at its limit")
	})
}

// status is the pipeline's part of what `rowrelay status` prints.
func (s *scene) status() string {
	result, _ := s.node.Command(testenv.Patience, "status")
	_, text, _ := strings.Cut(result.Stdout, "pipeline "+s.name+":")
	text, _, _ = strings.Cut(text, "\npipeline ")
	return text
}

// TestTenThingsBroken logs how long each takes to show and to clear.
func TestTenThingsBroken(t *testing.T) {
	t.Parallel()
	node := relay.New(t)
	var scenes []*scene
	settings := "log_limit: 10MiB\npipelines:"
	for _, b := range breakages {
		server := testenv.Postgres(t)
		if b.mysql != nil {
			server = b.mysql(t)
		}
		scenes = append(scenes, newScene(t, b.name, node, server))
		settings += scenes[len(scenes)-1].settings()
	}
	must(t, node.SetConfig(settings))
	node.Start(t)
	for _, s := range scenes {
		node.Name = s.name
		node.CatchUp(t)
	}
	p := open(t, node)
	p.await("All targets are in step")

	views := func(s *scene, check func(string) error) error {
		return testenv.Poll(testenv.Patience, func() error {
			if err := check(p.text(`document.querySelector('[aria-label="Pipeline ` + s.name + `"]')`)); err != nil {
				return err
			}
			return check(s.status())
		})
	}
	each := func(what string, steps func(i int) []step, check func(i int, text string) error) {
		var all sync.WaitGroup
		for i, s := range scenes {
			all.Go(func() {
				for _, do := range steps(i) {
					if err := do(s); err != nil {
						t.Errorf("%s: %v", s.name, err)
					}
				}
				started := time.Now()
				if err := views(s, func(text string) error { return check(i, text) }); err != nil {
					t.Errorf("%s: %v", s.name, err)
				}
				t.Logf("%s %s after %.1f s", s.name, what, time.Since(started).Seconds())
			})
		}
		all.Wait()
	}
	each("showed", func(i int) []step { return breakages[i].breaks },
		func(i int, text string) error { return has(text, breakages[i].cause, breakages[i].advice) })
	p.photograph("broken")
	each("cleared", func(i int) []step { return []step{breakages[i].cure} }, func(i int, text string) error {
		if strings.Count(text, "streaming") != 3 || strings.Contains(text, breakages[i].advice) {
			return fmt.Errorf("it hasn't cleared: %s", text)
		}
		return nil
	})
	for _, s := range scenes {
		node.Name = s.name
		node.CatchUp(t)
		const items = "SELECT id, md5(name) FROM items ORDER BY id"
		must(t, s.target.Expect(items, s.source.Rows(t, items)...))
	}
}
