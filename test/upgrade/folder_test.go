//go:build upgrade

package upgrade

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
	"rowrelay/testenv/relay"
	"rowrelay/testenv/rest"
	"rowrelay/testenv/topics"
)

const (
	// wideRows, of 16 kB each, are more than a copy reads ahead of a paused target in two goes.
	wideRows = 3000
	// lastOrder is the id of the backlog's last row.
	lastOrder = 999
	// tablesAtFirst leaves out wide, whose copy is to be caught half done.
	tablesAtFirst = "[witness, orders, people]"
	allTables     = "[witness, orders, people, wide]"
)

// site is a single node with a pipeline and a connector on one source.
type site struct {
	source *testenv.Database
	// link is the node's way to the source.
	link *testenv.Proxy
	// databases has one of each kind. The first has a table of the user's, whose names are too short.
	databases []database
	endpoint  *receiver.Receiver
	broker    string
	node      *relay.Node
	connector string
}

func TestTodaysBinaryGoesOnFromTheReleasedFolder(t *testing.T) {
	for _, engine := range []testenv.Engine{testenv.EnginePostgres, testenv.EngineMySQL} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, engine)
			s.startReleased(t)
			s.parkChanges(t)
			s.loadPartOfACopy(t)
			s.leaveBacklog(t)
			letters := s.deadLetters(t)
			// After a kill, today's binary also has to apply what is only in Raft's log.
			s.node.Kill()
			events, messages := s.deliverWithReleased(t)

			s.source.Exec(t, "INSERT INTO orders (id, amount) VALUES (1000, 1)")
			s.node.Binary = todaysBinary
			s.node.Start(t)
			s.node.Await(t, targetsArePaused)
			got := s.deadLetters(t)
			if !reflect.DeepEqual(got, letters) {
				t.Errorf("the dead letters were %+v, and are %+v", letters, got)
			}
			s.resume(t)
			s.node.CatchUp(t)
			s.retryDeadLetters(t)
			s.source.Exec(t, "ALTER TABLE orders ADD later int", "INSERT INTO orders (id, amount, later) VALUES (1001, 1, 1)")
			s.node.CatchUp(t)
			ask(t, s.node, "wait", s.connector)

			s.expectNoNewCopy(t)
			s.expectEvents(t, events)
			s.expectMessages(t, messages)
		})
	}
}

func newSite(t *testing.T, engine testenv.Engine) *site {
	s := &site{
		source:    testenv.Shared(t, engine).NewDatabase(t),
		databases: []database{serverDatabase(t, testenv.EnginePostgres), serverDatabase(t, testenv.EngineMySQL), sqliteDatabase(t)},
		endpoint:  receiver.New(t),
		broker:    topics.Fake(t).ListenAddrs()[0],
		node:      relay.New(t),
	}
	s.link = testenv.NewProxy(t, s.source.Server.Addr())
	s.connector = s.node.Name + "_connector"
	s.source.Exec(t, createWitness,
		"CREATE TABLE orders (id int PRIMARY KEY, amount int); INSERT INTO orders VALUES (1, 1), (2, 2), (3, 3)",
		"CREATE TABLE people (id int PRIMARY KEY, name varchar(40)); INSERT INTO people VALUES (1, 'Ann')",
		"CREATE TABLE wide (id int PRIMARY KEY, revision int, body text)",
		fmt.Sprintf(`INSERT INTO wide WITH RECURSIVE s (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 199)
			SELECT a.n * 200 + b.n, 0, repeat(md5(concat(a.n, '-', b.n)), 500) FROM s a, s b WHERE a.n * 200 + b.n < %d`, wideRows))
	s.databases[0].exec(t, "CREATE TABLE people (id int PRIMARY KEY, name varchar(5))")
	return s
}

// configure leaves the targets unnamed, as most users do.
func (s *site) configure(t *testing.T, tables string) {
	targets := []string{fmt.Sprintf("{url: %q, on_refusal: park}", s.endpoint.URL())}
	for _, d := range s.databases {
		targets = append(targets, fmt.Sprintf("{url: %q, on_refusal: park}", d.url))
	}
	must(t, s.node.SetConfig(fmt.Sprintf("kafka: {brokers: [%q]}\npipelines: [{name: %s, source: {url: %q, tables: %s}, targets: [%s]}]",
		s.broker, s.node.Name, s.source.URLVia(s.link.Addr()), tables, strings.Join(targets, ", "))))
}

func (s *site) worker() rest.Worker { return s.node.Worker() }

func (s *site) startReleased(t *testing.T) {
	s.configure(t, tablesAtFirst)
	s.node.Binary = releasedBinary(t)
	s.node.Start(t)
	s.node.CatchUp(t)
	_, port, err := net.SplitHostPort(s.link.Addr())
	must(t, err)
	config := rest.For(s.source, s.connector).With("database.port="+port, `table.include.list=.*\.(witness|orders)`)
	s.worker().Must(t, "PUT /connectors/"+s.connector+"/config", config.String())
	ask(t, s.node, "wait", s.connector)
	for _, d := range s.databases {
		d.markWitness(t)
	}
}

// parkChanges leaves a dead letter for the endpoint, and one for the first database.
func (s *site) parkChanges(t *testing.T) {
	s.endpoint.Answer(http.StatusUnprocessableEntity, "no such name")
	s.source.Exec(t, "INSERT INTO people VALUES (2, 'Bartholomew')")
	s.node.CatchUp(t)
	s.endpoint.Answer(http.StatusOK, "")
}

// loadPartOfACopy leaves the start of wide in the targets, more of it in the log, and the rest in the source.
func (s *site) loadPartOfACopy(t *testing.T) {
	ask(t, s.node, "pause", s.node.Name)
	s.node.Stop(t)
	s.configure(t, allTables)
	s.node.Start(t)
	s.node.Await(t, func(p relay.Pipeline) error { return atLeast("rows", p.CopiedRows(), 250) })
	s.link.Cut()
	ask(t, s.node, "resume", s.node.Name)
	for _, d := range s.databases {
		testenv.Eventually(t, func() error { return testenv.ExpectRows(d.DB, "SELECT id FROM wide WHERE id = 100", "100") })
	}
	ask(t, s.node, "pause", s.node.Name)
	s.link.Heal()
}

func (s *site) leaveBacklog(t *testing.T) {
	s.worker().Must(t, "PUT /connectors/"+s.connector+"/pause", "")
	s.worker().Await(t, "/connectors/"+s.connector+"/status", "PAUSED")
	for id := 10; id < 60; id++ {
		s.source.Exec(t, fmt.Sprintf("INSERT INTO orders VALUES (%d, 0); UPDATE orders SET amount = amount + 1 WHERE id = 1", id))
	}
	s.source.Exec(t,
		"UPDATE wide SET revision = 1 WHERE id % 200 = 0",
		"DELETE FROM orders WHERE id = 2",
		"UPDATE orders SET id = 4 WHERE id = 3",
		"ALTER TABLE orders ADD note varchar(10)",
		fmt.Sprintf("INSERT INTO orders VALUES (%d, 9, 'last')", lastOrder))
	for _, pipeline := range []string{s.node.Name, s.connector} {
		s.worker().Await(t, "/api/v1/pipelines/"+pipeline+"/changes?table=orders&limit=1", fmt.Sprintf("(id=%d)", lastOrder))
	}
	s.node.Await(t, func(p relay.Pipeline) error {
		if len(p.Copies) == 0 || p.CopiedRows() >= wideRows {
			return testenv.Abort(errors.New("the copy is no longer in progress; raise wideRows"))
		}
		return nil
	})
}

func targetsArePaused(p relay.Pipeline) error {
	runs := func(target relay.Target) bool { return target.State != "paused" }
	if len(p.Targets) == 0 || slices.ContainsFunc(p.Targets, runs) {
		return errors.New("the targets are not paused")
	}
	return nil
}

func (s *site) resume(t *testing.T) {
	ask(t, s.node, "resume", s.node.Name)
	s.worker().Must(t, "PUT /connectors/"+s.connector+"/resume", "")
}

// deliverWithReleased returns what the release makes of the backlog. It runs on a copy of the folder, with
// an endpoint and a broker of its own, no database and no source, so that it changes nothing for the original.
func (s *site) deliverWithReleased(t *testing.T) ([]receiver.Event, []string) {
	twin := *s
	twin.databases = nil
	twin.endpoint = receiver.New(t)
	twin.broker = topics.Fake(t).ListenAddrs()[0]
	twin.node = relay.New(t)
	twin.node.Name = s.node.Name
	twin.node.Binary = releasedBinary(t)
	twin.configure(t, allTables)
	must(t, os.CopyFS(twin.node.DataDir, os.DirFS(s.node.DataDir)))

	s.link.Cut()
	defer s.link.Heal()
	twin.node.Start(t)
	defer twin.node.Kill()
	twin.node.Await(t, targetsArePaused)
	twin.resume(t)
	testenv.Eventually(t, func() error {
		isLast := func(e receiver.Event) bool { return string(e.After["note"]) == `"last"` }
		if !slices.ContainsFunc(eventsOf(t, twin.endpoint), isLast) {
			return errors.New("the endpoint lacks the backlog's end")
		}
		if !strings.Contains(fmt.Sprint(twin.messages(t)), `"note":"last"`) {
			return errors.New("the topic lacks the backlog's end")
		}
		return nil
	})
	return eventsOf(t, twin.endpoint), twin.messages(t)
}

type deadLetter struct {
	Target, Op, Table, Key, Error, Time string
	Position                            json.Number
	After                               json.RawMessage
}

func (s *site) deadLetters(t *testing.T) []deadLetter {
	var letters []deadLetter
	for line := range strings.Lines(ask(t, s.node, "dead-letters", "list", s.node.Name, "--json")) {
		var letter deadLetter
		must(t, json.Unmarshal([]byte(line), &letter))
		letters = append(letters, letter)
	}
	slices.SortFunc(letters, func(a, b deadLetter) int { return strings.Compare(a.Target, b.Target) })
	return letters
}

func (s *site) retryDeadLetters(t *testing.T) {
	letters := s.deadLetters(t)
	if len(letters) != 2 {
		t.Fatalf("want two dead letters, got %+v", letters)
	}
	s.databases[0].exec(t, "ALTER TABLE people ALTER name TYPE varchar(40)")
	for _, target := range []string{"http", "postgres"} {
		ask(t, s.node, "dead-letters", "retry", s.node.Name, "--all", "--target", target)
	}
	testenv.Eventually(t, func() error {
		letters := s.deadLetters(t)
		if len(letters) > 0 {
			return fmt.Errorf("dead letters remain: %+v", letters)
		}
		return nil
	})
}

// messages returns the connector's row changes, each with its topic, key and value.
func (s *site) messages(t *testing.T) []string {
	records, err := topics.NewReader(t, s.broker).All(s.connector + ".")
	must(t, err)
	var messages []string
	for _, record := range records {
		messages = append(messages, fmt.Sprintf("%s %s %s", record.Topic, record.Key, record.Value))
	}
	return messages
}

func (s *site) expectNoNewCopy(t *testing.T) {
	copies := copiesIn(s.node.Process.Output())
	if len(copies) != 1 || !strings.HasSuffix(copies[0], "wide") {
		t.Errorf("today's binary should only end the copy of wide, but logs %q", copies)
	}
	for _, d := range s.databases {
		d.expectEqualWithNoCopy(t, s.source)
	}
	// A copy of wide that had started again would repeat its first rows.
	for _, table := range []string{"witness", "orders", "people", "wide"} {
		expectEachRowOnce(t, s.endpoint, s.source, table, "id")
	}
	expectReplayEqual(t, s.endpoint, s.source, "orders", "amount")
	expectReplayEqual(t, s.endpoint, s.source, "wide", "revision")
}

func (s *site) expectEvents(t *testing.T, released []receiver.Event) {
	today := map[string]string{}
	for _, event := range eventsOf(t, s.endpoint) {
		today[event.Key] = event.String()
	}
	for _, event := range released {
		if today[event.Key] != event.String() {
			t.Errorf("the release sends %s as %.300s, and today's binary as %.300q", event.Key, event, today[event.Key])
			return
		}
	}
}

func (s *site) expectMessages(t *testing.T, released []string) {
	today := s.messages(t)
	for _, message := range released {
		if !slices.Contains(today, message) {
			t.Errorf("today's binary doesn't send what the release does: %s", message)
			return
		}
	}
	// A kill may repeat a message, byte for byte, but a new snapshot would have other bytes.
	slices.Sort(today)
	distinct := strings.Join(slices.Compact(today), "\n")
	reads := strings.Count(distinct, `"op":"r"`)
	if reads != 4 {
		t.Errorf("the topics have %d snapshot messages for 4 rows", reads)
	}
	if !strings.Contains(distinct, `"after":{"id":1000,`) || !strings.Contains(distinct, `"after":{"id":1001,`) {
		t.Error("the topics lack the changes that came after the backlog")
	}
}
