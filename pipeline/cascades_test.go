package pipeline

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"rowrelay/config"
	"rowrelay/pipeline/deadletter"
	"rowrelay/pipeline/status"
	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
)

func onMySQLAndMariaDB(t *testing.T, test func(*testing.T, *testenv.Server)) {
	t.Parallel()
	for _, engine := range []testenv.Engine{testenv.EngineMySQL, testenv.EngineMariaDB} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			test(t, testenv.Shared(t, engine))
		})
	}
}

// cascadeRig is a pipeline from MySQL into one endpoint, which has yet to be started.
type cascadeRig struct{ consumerRig }

func newCascadeRig(t *testing.T, server *testenv.Server, target config.Target, setup ...string) cascadeRig {
	endpoint, source := receiver.New(t), server.NewDatabase(t)
	source.Exec(t, setup...)
	target.Name, target.URL = "hook", endpoint.URL()
	settings := config.Pipeline{Name: source.Name, Source: config.Source{URL: source.URL()}, Targets: []config.Target{target}}
	return cascadeRig{consumerRig{&harness{t: t, source: source, folder: t.TempDir(), settings: settings}, endpoint}}
}

// needsIndex skips a test of the index itself on a server that logs its cascades.
func (r cascadeRig) needsIndex() {
	if slices.Contains(r.source.Rows(r.t, "SHOW VARIABLES LIKE 'innodb_native_foreign_keys'"), "innodb_native_foreign_keys|OFF") {
		r.t.Skip("the server logs its cascades")
	}
}

func (r cascadeRig) live(scripts ...string) {
	r.t.Helper()
	r.source.Exec(r.t, scripts...)
	r.catchUp()
}

// expectSame compares the consumer's rows with the source's. Without a key, a row is found by all its columns.
func (r cascadeRig) expectSame(table string, key ...string) {
	r.t.Helper()
	columns := r.source.Rows(r.t, `SELECT column_name FROM information_schema.columns
		WHERE table_schema = DATABASE() AND table_name = ? ORDER BY ordinal_position`, table)
	var got []string
	for _, row := range receiver.Consume(r.events(), table, key...) {
		var values []string
		for _, column := range columns {
			text := string(row[column])
			if text == "null" || text == "" {
				text = testenv.Null
			} else if text[0] == '"' {
				must(r.t, json.Unmarshal(row[column], &text))
			}
			values = append(values, text)
		}
		got = append(got, strings.Join(values, "|"))
	}
	want := r.source.Rows(r.t, "SELECT * FROM "+table)
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		r.t.Errorf("the consumer's %s is\n%q, want\n%q", table, got, want)
	}
}

// expectSentAgain checks which tables have been truncated, and that no warning is left.
func (r cascadeRig) expectSentAgain(want ...string) {
	r.t.Helper()
	cleared := map[string]bool{}
	for _, event := range r.events() {
		if event.Op == "t" {
			cleared[event.Table] = true
		}
	}
	if got := slices.Sorted(maps.Keys(cleared)); !slices.Equal(got, want) {
		r.t.Errorf("%q were sent again, want %q", got, want)
	}
	if got := r.status().Targets[0].Warnings; len(got) > 0 {
		r.t.Errorf("the status warns: %q", got)
	}
}

func (r cascadeRig) expectOps(want map[string]string) {
	r.t.Helper()
	for table, ops := range want {
		if got := r.ops(table); got != ops {
			r.t.Errorf("%s had the events %q, want %q", table, got, ops)
		}
	}
}

// indexed returns the index's keys and values that lie under a prefix, as one text.
func (r cascadeRig) indexed(prefix string) string {
	stored, err := r.registry.Get(r.settings.Name)
	must(r.t, err)
	found, err := r.node.Store().List(stored.Keys.Cascades() + prefix)
	must(r.t, err)
	text := ""
	for key, value := range found {
		text += key + string(value)
	}
	return text
}

func (r cascadeRig) awaitIndex(what string, holds func() bool) {
	r.t.Helper()
	r.await(what, func(status.Pipeline) bool { return holds() })
}

const shop = `
	CREATE TABLE shops (id int PRIMARY KEY);
	CREATE TABLE shelves (id int PRIMARY KEY, shop int, note text, FOREIGN KEY (shop) REFERENCES shops (id) ON DELETE CASCADE);
	CREATE TABLE items (id int PRIMARY KEY, shelf int, note text, FOREIGN KEY (shelf) REFERENCES shelves (id) ON DELETE SET NULL);
	INSERT INTO shops VALUES (1), (2), (3), (4);
	INSERT INTO shelves VALUES (1, 1, 'oak'), (2, 2, 'oak'), (3, 3, 'oak');
	INSERT INTO items VALUES (1, 1, 'apple'), (2, 1, 'pear'), (3, 1, 'plum'), (4, 2, 'fig'), (5, 3, 'date');`

func TestCascadesArriveAsRows(t *testing.T) {
	onMySQLAndMariaDB(t, func(t *testing.T, server *testenv.Server) {
		r := newCascadeRig(t, server, config.Target{}, shop, `
			CREATE TABLE tags (shop int, tag text, FOREIGN KEY (shop) REFERENCES shops (id) ON DELETE CASCADE ON UPDATE CASCADE);
			INSERT INTO tags VALUES (1, 'twin'), (1, 'twin'), (4, 'twin'), (4, 'twin'), (2, 'single');
			CREATE TABLE teams (id int PRIMARY KEY, captain int);
			CREATE TABLE players (id int PRIMARY KEY, team int, FOREIGN KEY (team) REFERENCES teams (id) ON DELETE CASCADE);
			ALTER TABLE teams ADD FOREIGN KEY (captain) REFERENCES players (id) ON DELETE SET NULL;
			INSERT INTO teams VALUES (1, NULL), (2, NULL); INSERT INTO players VALUES (1, 1), (2, 1); UPDATE teams SET captain = id;
			CREATE TABLE ring (id int PRIMARY KEY, next int, FOREIGN KEY (next) REFERENCES ring (id) ON DELETE CASCADE);
			INSERT INTO ring VALUES (1, NULL), (2, 1), (3, 2), (4, NULL); UPDATE ring SET next = 3 WHERE id = 1;
			CREATE TABLE seats (team int, n int, note text, PRIMARY KEY (team, n),
				FOREIGN KEY (team) REFERENCES teams (id) ON UPDATE CASCADE);
			INSERT INTO seats VALUES (2, 1, 'front')`)
		r.start()
		r.catchUp()
		r.live(`DELETE FROM teams WHERE id = 1; UPDATE teams SET id = 5; DELETE FROM ring WHERE id = 2;
			UPDATE shops SET id = 6 WHERE id = 4;
			SET binlog_row_image = MINIMAL; UPDATE shelves SET shop = 1, note = 'elm' WHERE id = 2; DELETE FROM shops WHERE id IN (1, 2)`)
		for _, table := range []string{"shops", "shelves", "items", "teams", "players", "ring"} {
			r.expectSame(table, "id")
		}
		r.expectSame("tags")
		r.expectSame("seats", "team", "n")
		r.expectOps(map[string]string{"items": "rrrrruuuu", "tags": "rrrrruuddd", "ring": "rrrrddd", "seats": "rdc", "teams": "rruddc"})
		r.expectSentAgain()
	})
}

func TestTheIndexFollowsSchemaChanges(t *testing.T) {
	t.Parallel()
	r := newCascadeRig(t, testenv.MySQL(t), config.Target{OnGap: config.Report}, shop)
	r.needsIndex()
	r.start()
	r.live(`RENAME TABLE items TO goods; ALTER TABLE goods RENAME COLUMN shelf TO place, ADD size int DEFAULT 7 FIRST, ADD secret text;
		ALTER TABLE shelves RENAME COLUMN id TO number; DELETE FROM shops WHERE id = 4`)
	r.live(`ALTER TABLE goods ADD weight int DEFAULT 3, MODIFY note mediumtext; UPDATE goods SET secret = 'hush' WHERE id = 4`)
	r.awaitIndex("the rows", func() bool { return strings.Contains(r.indexed("table/"), "hush") })
	if strings.Contains(r.indexed(""), "oak") {
		t.Error("the index has more than the keys of a table that can only be deleted from")
	}
	r.live(`ALTER TABLE goods DROP secret; DELETE FROM shops WHERE id = 3`)
	events := r.events()
	want := `u goods map[id:5 note:"date" place:3 size:7 weight:3] map[id:5 note:"date" place:null size:7 weight:3]`
	if got := events[len(events)-3].String(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if strings.Contains(r.indexed("table/"), "hush") {
		t.Error("a dropped column stays in the index")
	}
	r.live(`DROP TABLE goods; ALTER TABLE shelves DROP FOREIGN KEY shelves_ibfk_1`)
	r.awaitIndex("an empty index", func() bool { return r.indexed("table/")+r.indexed("contents/")+r.indexed("expansion/") == "" })

	_, database := newTarget(t, "copy")
	r.settings.Targets = []config.Target{database}
	_, _, err := r.Apply(Application{Pipelines: []config.Pipeline{r.settings}, Force: true})
	must(t, err)
	r.awaitIndex("no index", func() bool { return r.indexed("") == "" })
}

func TestACascadeThatTheIndexCannotTellSendsTheTablesAgain(t *testing.T) {
	t.Parallel()
	r := newCascadeRig(t, testenv.MySQL(t), config.Target{}, shop, `
		CREATE TABLE signs (id int PRIMARY KEY, shop int); INSERT INTO signs VALUES (1, 1), (2, 2), (3, 3);
		CREATE TABLE words (id varchar(9) COLLATE utf8mb4_tr_0900_ai_ci PRIMARY KEY);
		CREATE TABLE uses (id int PRIMARY KEY, word varchar(9) COLLATE utf8mb4_tr_0900_ai_ci,
			FOREIGN KEY (word) REFERENCES words (id) ON DELETE CASCADE);
		INSERT INTO words VALUES ('ılık'), ('ilik'); INSERT INTO uses VALUES (1, 'ILIK'), (2, 'ilik')`)
	r.needsIndex()
	r.start()
	r.catchUp()
	r.live(`ALTER TABLE signs ADD FOREIGN KEY (shop) REFERENCES shops (id) ON DELETE CASCADE`)
	r.expectSentAgain()
	r.live(`DELETE FROM shops WHERE id = 1; DELETE FROM words WHERE id = 'ılık'`)
	r.live(`DELETE FROM shops WHERE id = 2`)
	r.expectOps(map[string]string{"signs": "rrrtrrd", "uses": "rrtr"})
	r.expectSentAgain("signs", "uses")

	// The index mustn't go by rows that have changed with no record, and a resync finds those that nothing told of.
	r.live(`SET sql_log_bin = 0; DELETE FROM signs; INSERT INTO signs VALUES (4, 4)`)
	_, err := r.Resync(r.settings.Name, Resync{Tables: []string{"signs"}})
	must(t, err)
	r.catchUp()
	r.stop()
	r.source.Exec(t, `SET binlog_format = STATEMENT; UPDATE items SET note = 'fresh'; SET binlog_format = ROW`,
		`DELETE FROM shops WHERE id >= 3`)
	r.start()
	r.catchUp()
	r.expectOps(map[string]string{"signs": "rrrtrrdtrd", "items": "rrrrruuuutrrrrr"})
	for _, table := range []string{"signs", "uses", "shelves", "items"} {
		r.expectSame(table, "id")
	}
}

func TestRefusedRowsOfACascadeAreSkippedOrParked(t *testing.T) {
	t.Parallel()
	r := newCascadeRig(t, testenv.MySQL(t), config.Target{}, shop,
		`INSERT INTO items VALUES (6, 3, 'pear'), (7, 3, 'pear'), (8, 3, 'lime')`)
	r.needsIndex()
	r.start()
	r.catchUp()
	r.endpoint.RefuseText("pear")
	r.source.Exec(t, `DELETE FROM shops WHERE id = 1`)
	r.await("the refusal", func(s status.Pipeline) bool { return s.Targets[0].Refused != nil })
	skipped, err := r.Skip(r.settings.Name, Skip{})
	must(t, err)
	if skipped.Op != "update" || *skipped.After["id"] != "2" {
		t.Fatalf("skipped %+v", skipped)
	}
	r.catchUp()
	r.expectHeld("items", "shelf", "1", "2", "3", "3", "3", "3", "null", "null")

	r.stop()
	r.settings.Targets[0].OnRefusal = config.Park
	r.start()
	r.live(`DELETE FROM shops WHERE id = 3`)
	if got := r.status().Targets[0].DeadLetters; got != 2 {
		t.Fatalf("%d changes are parked, want 2", got)
	}
	r.endpoint.RefuseText("")
	_, err = r.RetryDeadLetters(r.settings.Name, deadletter.Selection{All: true})
	must(t, err)
	r.catchUp()
	r.expectHeld("items", "shelf", "1", "2", "null", "null", "null", "null", "null", "null")
}

// The receiver fails if one id has two bodies.
func TestARewindRepeatsACascade(t *testing.T) {
	t.Parallel()
	r := newCascadeRig(t, testenv.MySQL(t), config.Target{}, shop)
	r.settings.Retain = time.Hour
	r.start()
	r.catchUp()
	r.live(`DELETE FROM shops WHERE id = 1; INSERT INTO shops VALUES (1);
		INSERT INTO shelves VALUES (1, 1, 'ash'); UPDATE items SET shelf = 1`)
	r.stop()
	r.start()
	r.catchUp()
	before := len(r.events())
	r.endpoint.RefuseText(`"shelf":null`)
	_, err := r.Rewind(r.settings.Name, Rewind{Time: time.Now().Add(-time.Minute)})
	must(t, err)
	r.await("the cascade's repeat", func(s status.Pipeline) bool { return s.Targets[0].Refused != nil })
	r.endpoint.RefuseText("")
	r.catchUp()
	if after := len(r.events()); after != before {
		t.Errorf("the rewind made %d events of %d", after, before)
	}
}

func TestACascadeLargerThanABatchGoesOnWhereItStopped(t *testing.T) {
	t.Parallel()
	const rows = 600
	r := newCascadeRig(t, testenv.MySQL(t), config.Target{Endpoint: config.Endpoint{InFlight: 4}}, shop)
	r.needsIndex()
	r.start()
	r.live(fmt.Sprintf(`INSERT INTO items WITH RECURSIVE n (i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
		SELECT i, 2, CONCAT('item ', i, REPEAT('.', 2000)) FROM n`, rows))
	r.endpoint.RefuseText("item 500.")
	r.source.Exec(t, `DELETE FROM shops WHERE id = 2`)
	r.await("the refusal", func(s status.Pipeline) bool { return s.Targets[0].Refused != nil })
	testenv.Eventually(t, func() error {
		p, err := r.running(r.settings.Name)
		must(t, err)
		if within := p.state.Target("hook").Within; within.Part < 400 {
			return fmt.Errorf("the target is recorded at %+v", within)
		}
		return nil
	})
	r.stop()
	r.endpoint.RefuseText("item 100.")
	r.start()
	r.catchUp()
	r.expectSame("items", "id")
	r.expectSentAgain()
}

func TestANewCopyOfATableLeavesThoseBelowItAlone(t *testing.T) {
	t.Parallel()
	r := newCascadeRig(t, testenv.MySQL(t), config.Target{}, shop)
	r.start()
	r.catchUp()
	r.live(`DELETE FROM shops WHERE id = 1`)
	_, err := r.Resync(r.settings.Name, Resync{Tables: []string{"shelves"}})
	must(t, err)
	r.live(`DELETE FROM shops WHERE id = 2`)
	r.expectSame("shelves", "id")
	r.expectSame("items", "id")
	r.expectSentAgain("shelves")
}

// InnoDB copies a CHAR's padding into a VARCHAR.
func TestACascadeBetweenUnlikeTypes(t *testing.T) {
	t.Parallel()
	r := newCascadeRig(t, testenv.MySQL(t), config.Target{}, `
		ALTER DATABASE COLLATE utf8mb4_general_ci;
		CREATE TABLE codes (id char(3) PRIMARY KEY); INSERT INTO codes VALUES ('abc');
		CREATE TABLE near (id varchar(3) PRIMARY KEY, FOREIGN KEY (id) REFERENCES codes (id) ON UPDATE CASCADE);
		CREATE TABLE names (id char(3) PRIMARY KEY); INSERT INTO names VALUES ('abc');
		CREATE TABLE middle (id char(3) PRIMARY KEY, FOREIGN KEY (id) REFERENCES names (id) ON UPDATE CASCADE);
		CREATE TABLE far (id varchar(3) PRIMARY KEY, FOREIGN KEY (id) REFERENCES middle (id) ON UPDATE CASCADE);
		INSERT INTO near TABLE codes; INSERT INTO middle TABLE names; INSERT INTO far TABLE names`)
	r.needsIndex()
	replica := testenv.MySQL(t).NewDatabase(t)
	r.settings.Targets = append(r.settings.Targets, config.Target{URL: replica.URL()})
	r.start()
	r.catchUp()
	r.live(`UPDATE codes SET id = 'def'; UPDATE names SET id = 'def'`)
	r.expectSentAgain()
	r.live(`UPDATE codes SET id = 'g'; UPDATE names SET id = 'g'`)
	for _, table := range []string{"near", "middle", "far"} {
		r.expectSame(table, "id")
		query := "SELECT hex(id) FROM " + table
		must(t, replica.Expect(query, r.source.Rows(t, query)...))
	}
	r.expectSentAgain("far", "near")
}
