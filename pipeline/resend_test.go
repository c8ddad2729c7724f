package pipeline

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"rowrelay/config"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/status"
	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
)

// consumerRig is a pipeline into one endpoint.
type consumerRig struct {
	*harness
	endpoint *receiver.Receiver
}

func newConsumerRig(t *testing.T, target config.Target, setup string) consumerRig {
	endpoint := receiver.New(t)
	target.URL = endpoint.URL()
	h := newHarness(t, target)
	h.source.Exec(t, setup)
	h.start()
	h.catchUp()
	return consumerRig{h, endpoint}
}

func (r consumerRig) events() []receiver.Event {
	events, err := r.endpoint.Events()
	must(r.t, err)
	return events
}

// ops returns those of one table's events.
func (r consumerRig) ops(table string) (ops string) {
	for _, event := range r.events() {
		if event.Table == table {
			ops += event.Op
		}
	}
	return ops
}

// expectHeld compares one field of the consumer's rows.
func (r consumerRig) expectHeld(table, field string, want ...string) {
	r.t.Helper()
	var got []string
	for _, row := range receiver.Consume(r.events(), table, "id") {
		got = append(got, string(row[field]))
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		r.t.Errorf("the consumer has %v in %s.%s after %q, want %v", got, table, field, r.ops(table), want)
	}
}

const gappyTables = `
	CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id);
	CREATE TABLE early PARTITION OF parts FOR VALUES FROM (0) TO (2);
	CREATE TABLE late PARTITION OF parts FOR VALUES FROM (2) TO (9);
	CREATE TABLE rebuilt (id int PRIMARY KEY);
	CREATE TABLE renamed (id int PRIMARY KEY);
	CREATE TABLE widened (id int PRIMARY KEY);
	CREATE TABLE narrowed (id int PRIMARY KEY, size int DEFAULT 1);
	CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE); ALTER TABLE deferred REPLICA IDENTITY FULL;
	CREATE TABLE coded (id int PRIMARY KEY, code serial UNIQUE);
	ALTER TABLE coded REPLICA IDENTITY USING INDEX coded_code_key;
	INSERT INTO parts VALUES (1), (2); INSERT INTO rebuilt TABLE parts; INSERT INTO renamed TABLE parts;
	INSERT INTO widened TABLE parts; INSERT INTO coded TABLE parts;
	INSERT INTO narrowed TABLE parts; INSERT INTO deferred TABLE parts`

const gaps = `
	DROP TABLE early;
	UPDATE deferred SET id = id + 1;
	ALTER TABLE narrowed DROP size, ADD size int;
	DELETE FROM coded WHERE id = 1;
	CREATE TABLE rebuilt (id int PRIMARY KEY); INSERT INTO rebuilt VALUES (2);
	ALTER TABLE renamed RENAME TO moved;
	ALTER TABLE widened ADD size int DEFAULT 7;
	CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (1)`

func TestAConsumerEndsWithTheSourcesRowsAfterGaps(t *testing.T) {
	t.Parallel()
	r := newConsumerRig(t, config.Target{}, gappyTables)
	r.source.Exec(t, `DROP TABLE rebuilt`)
	r.catchUp()
	r.expectHeld("rebuilt", "id", "1", "2")
	// The dropped table's name is still known once the log has forgotten its definition.
	r.await("the trim", func(s status.Pipeline) bool { return s.LogBytes == 0 })
	r.stop()
	r.source.Exec(t, gaps)
	r.start()
	r.catchUp()

	r.expectHeld("parts", "id", "2")
	r.expectHeld("rebuilt", "id", "2")
	r.expectHeld("coded", "id", "2")
	r.expectHeld("deferred", "id", "2", "3")
	r.expectHeld("narrowed", "size", "null", "null")
	r.expectHeld("renamed", "id")
	r.expectHeld("moved", "id", "1", "2")
	r.expectHeld("widened", "size", "7", "7")
	for table, want := range map[string]string{"items": "r", "fresh": "r", "widened": "rrrr", "parts": "rrtr"} {
		if got := r.ops(table); got != want {
			t.Errorf("%s had the events %q, want %q", table, got, want)
		}
	}
	if got := r.status().Targets[0].Warnings; len(got) > 0 {
		t.Errorf("no gap is left, yet the status has %q", got)
	}
}

func TestReportedGapsLastUntilTheTableIsSentAgain(t *testing.T) {
	t.Parallel()
	r := newConsumerRig(t, config.Target{OnGap: config.Report}, gappyTables)
	r.source.Exec(t, `DROP TABLE rebuilt`, gaps)
	r.catchUp()
	r.stop()
	r.start()
	r.catchUp()
	warnings := r.status().Targets[0].Warnings
	for _, table := range []string{"parts", "rebuilt", "moved"} {
		if !mentions(warnings, "public."+table+" have a gap") {
			t.Errorf("no warning names %s: %q", table, warnings)
		}
	}
	if ops := opsOf(t, r.endpoint); strings.Contains(ops, "t") || r.ops("parts") != "rr" {
		t.Fatalf("something was sent again unasked: %q", ops)
	}

	_, err := r.Resync(r.settings.Name, Resync{Tables: []string{"parts"}})
	must(t, err)
	r.catchUp()
	r.expectHeld("parts", "id", "2")
	r.expectHeld("rebuilt", "id", "1", "2")

	r.stop()
	r.settings.Targets[0].OnGap = ""
	r.start()
	r.catchUp()
	r.expectHeld("rebuilt", "id", "2")
	r.expectHeld("moved", "id", "1", "2")
	if got := r.status().Targets[0].Warnings; len(got) > 0 {
		t.Errorf("no gap is left, yet the status has %q", got)
	}
}

func TestGapsDuringAnOutageMakeOneCopyWaitForAnother(t *testing.T) {
	t.Parallel()
	r := newConsumerRig(t, config.Target{}, `CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY LIST (id)`)
	for id := range 5 {
		r.source.Exec(t, fmt.Sprintf(`CREATE TABLE part%d PARTITION OF parts FOR VALUES IN (%[1]d); INSERT INTO parts VALUES (%[1]d)`, id))
	}
	r.catchUp()
	r.endpoint.Answer(http.StatusServiceUnavailable, "back soon")
	p, err := r.running(r.settings.Name)
	must(t, err)
	for id := range 4 {
		r.source.Exec(t, fmt.Sprintf(`DROP TABLE part%d`, id))
		_, err := p.capture.AwaitHead(t.Context())
		must(t, err)
		r.await("the copy", func(s status.Pipeline) bool { return len(s.Copies) == 0 })
	}
	// The truncation has the same id and body after a restart, which the receiver checks.
	r.stop()
	r.start()
	r.endpoint.Answer(http.StatusOK, "")
	r.catchUp()
	r.expectHeld("parts", "id", "4")
	tables, err := r.Tables(r.settings.Name)
	must(t, err)
	// The first copy, one that the outage held up, and one for the gaps since.
	if parts := tables.Tables[1]; parts.Targets[0].Copies > 3 {
		t.Errorf("four gaps caused too many copies: %+v", parts)
	}
}

func TestTablesThatShareANameSurviveEachOthersCopies(t *testing.T) {
	t.Parallel()
	target := config.Target{RenameTables: map[string]string{"west": "items"}}
	r := newConsumerRig(t, target, `CREATE TABLE west (id int PRIMARY KEY); INSERT INTO west VALUES (2)`)
	_, err := r.Resync(r.settings.Name, Resync{})
	must(t, err)
	r.catchUp()
	r.expectHeld("items", "id", "1", "2")

	r.stop()
	r.settings.Targets[0].RenameTables = nil
	r.start()
	r.catchUp()
	r.expectHeld("west", "id", "2")
}

func TestASourcesTruncationSparesATableOfTheSameName(t *testing.T) {
	t.Parallel()
	target := config.Target{RenameTables: map[string]string{"west": "items"}}
	r := newConsumerRig(t, target, `CREATE TABLE west (id int PRIMARY KEY); INSERT INTO west VALUES (2)`)
	r.source.Exec(t, `TRUNCATE west`)
	r.catchUp()
	r.expectHeld("items", "id", "1")
}

func TestKeylessTablesOfOneNameAreSentTogether(t *testing.T) {
	t.Parallel()
	target := config.Target{RenameTables: map[string]string{"east": "hits", "west": "hits"}}
	r := newConsumerRig(t, target, `
		CREATE TABLE east (id int); ALTER TABLE east REPLICA IDENTITY FULL; INSERT INTO east VALUES (1);
		CREATE TABLE west (id int); ALTER TABLE west REPLICA IDENTITY FULL; INSERT INTO west VALUES (2)`)
	expect := func(want ...string) {
		t.Helper()
		r.catchUp()
		var got []string
		for _, row := range receiver.Consume(r.events(), "hits") {
			got = append(got, string(row["id"]))
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Fatalf("the consumer has %v after %q, want %v", got, r.ops("hits"), want)
		}
	}
	_, err := r.Resync(r.settings.Name, Resync{Tables: []string{"east"}})
	must(t, err)
	expect("1", "2")
	r.source.Exec(t, `TRUNCATE east; INSERT INTO east VALUES (3); INSERT INTO west VALUES (4)`)
	expect("2", "3", "4")
}

func TestARefusedTruncationCanBeSkipped(t *testing.T) {
	t.Parallel()
	r := newConsumerRig(t, config.Target{}, `SELECT 1`)
	r.endpoint.RefuseText(`"op":"t"`)
	_, err := r.Resync(r.settings.Name, Resync{})
	must(t, err)
	r.await("the refusal", func(s status.Pipeline) bool { return s.Targets[0].Refused != nil })
	_, err = r.Skip(r.settings.Name, Skip{})
	must(t, err)
	r.catchUp()
	if got := r.status().Targets[0]; r.ops("items") != "rr" || !mentions(got.Warnings, "have a gap") {
		t.Errorf("the endpoint got %q, and has the status %+v", r.ops("items"), got)
	}
}

func TestATakeOverClearsWhatAnEarlierRunHasSent(t *testing.T) {
	t.Parallel()
	r := newConsumerRig(t, config.Target{}, `INSERT INTO items VALUES (2)`)
	r.stop()
	r.source.Exec(t, `DELETE FROM items WHERE id = 1`)
	r.folder = t.TempDir()
	r.start()
	r.await("the refusal", func(s status.Pipeline) bool { return strings.Contains(s.Error, "--take-over") })
	_, err := r.Resync(r.settings.Name, Resync{TakeOver: true})
	must(t, err)
	r.catchUp()
	r.expectHeld("items", "id", "2")
}

func TestAnEndpointGetsNothingThatWasExcludedSinceItWasLogged(t *testing.T) {
	t.Parallel()
	r := newConsumerRig(t, config.Target{}, `CREATE TABLE cards (id int PRIMARY KEY, pan text)`)
	r.endpoint.Answer(http.StatusServiceUnavailable, "back soon")
	r.source.Exec(t, `INSERT INTO items VALUES (2, 'hunter2'); INSERT INTO cards VALUES (1, 'hunter2')`)
	r.await("the capture", func(s status.Pipeline) bool { return s.Changes == 2 })
	r.stop()
	r.settings.Source.ExcludeTables, r.settings.Source.ExcludeColumns = []string{"cards"}, []string{"items.note"}
	r.endpoint.Answer(http.StatusOK, "")
	r.start()
	r.catchUp()
	if events := fmt.Sprint(r.events()); strings.Contains(events, "hunter2") || !strings.HasPrefix(r.ops("items"), "rc") {
		t.Errorf("the endpoint got %s", events)
	}
}

func TestAToolsTablesDontStayInAConsumer(t *testing.T) {
	t.Parallel()
	r := newCascadeRig(t, testenv.MySQL(t), config.Target{}, `CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users VALUES (1), (2)`)
	r.start()
	r.catchUp()
	r.live(`CREATE TABLE _users_ghc (id int PRIMARY KEY); INSERT INTO _users_ghc VALUES (1);
		CREATE TABLE _users_gho LIKE users; INSERT INTO _users_gho VALUES (2)`)
	r.live(`RENAME TABLE users TO _users_del, _users_gho TO users`)
	r.live(`DROP TABLE _users_del, _users_ghc`)
	r.expectHeld("users", "id", "2")
	for _, table := range []string{"_users_gho", "_users_ghc", "_users_del"} {
		r.expectHeld(table, "id")
	}
}

func TestCascadesThatAnEarlierReleaseLeftOutAreReported(t *testing.T) {
	t.Parallel()
	r := newCascadeRig(t, testenv.MySQL(t), config.Target{}, `CREATE TABLE parents (id int PRIMARY KEY);
		CREATE TABLE children (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES parents (id) ON DELETE CASCADE)`)
	r.start()
	r.catchUp()
	p, err := r.running(r.settings.Name)
	must(t, err)
	must(t, p.state.Update(func(e *state.Edit) {
		e.ChangeTarget("hook", func(target *state.Target) { target.OnGap = "" })
	}))
	r.stop()
	r.start()
	r.catchUp()
	if got := r.status().Targets[0].Warnings; len(got) != 1 || !mentions(got, "children have a gap") {
		t.Errorf("the status warns of %q", got)
	}
}
