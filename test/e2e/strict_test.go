package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
	"rowrelay/testenv/relay"
	"rowrelay/testenv/topics"
)

// restartMirror runs a node that has ended again, with other arguments.
func restartMirror(t *testing.T, node *relay.Node, args ...string) {
	t.Helper()
	node.SetMirror(args...)
	node.Start(t)
}

func expectExit(t *testing.T, node *relay.Node, code int, words ...string) {
	t.Helper()
	result := node.Finish(t)
	if result.Code != code {
		t.Fatalf("want exit %d, got %s", code, result)
	}
	must(t, containsAll(result.String(), words...))
}

func TestSubstitutesNeedConsentAndStayKnown(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	target := testenv.MySQL(t).NewDatabase(t)
	source.Exec(t, "CREATE TABLE readings (id int PRIMARY KEY, v float8, note text); INSERT INTO readings VALUES (1, 1), (2, 'NaN')")
	urls := []string{source.URL(), target.URL()}
	node := relay.Mirror(t, append(urls, "--once")...)
	expectExit(t, node, 1, "readings", "id=2", "column v", "--strict=false")

	restartMirror(t, node, append(urls, "--once", "--strict=false")...)
	expectExit(t, node, 0)
	source.Exec(t, "INSERT INTO readings VALUES (3, 'Infinity')")
	restartMirror(t, node, append(urls, "--once", "--strict")...)
	expectExit(t, node, 1, "readings", "id=3", "column v")

	restartMirror(t, node, append(urls, "--strict=false")...)
	node.CatchUp(t)
	node.Kill()
	node.Start(t)
	node.CatchUp(t)
	must(t, containsAll(ask(t, node, 0, "status"), "column v", "(count: 2)"))
	if report := ask(t, node, 0, "verify", node.Name); strings.Contains(report, "equal") {
		t.Errorf("verify says: %s", report)
	}
	var report struct {
		Result  string
		Targets []struct {
			Substitutes int
			Tables      []struct {
				Substitutes []struct {
					Column string
					Count  int
				}
			}
		}
	}
	must(t, json.Unmarshal([]byte(ask(t, node, 0, "verify", node.Name, "--json")), &report))
	if got := fmt.Sprint(report); got != "{substituted [{2 [{[{v 2}]}]}]}" {
		t.Errorf("verify reports %s", got)
	}

	// A strict target that has substitutes differs. A repair puts the rest right, and holds nothing.
	node.Stop(t)
	restartMirror(t, node, urls...)
	node.CatchUp(t)
	target.Exec(t, "UPDATE readings SET note = 'wrong' WHERE id = 1")
	repair := ask(t, node, 1, "verify", node.Name, "--repair")
	must(t, containsAll(repair, "different", "repaired", "2 substitutes in column v", "strict: false"))
	source.Exec(t, "UPDATE readings SET v = NULL WHERE id > 1")
	must(t, containsAll(ask(t, node, 0, "verify", node.Name), "equal"))
	if copies := strings.Count(node.Output(), "read 2 rows of"); copies != 1 || strings.Contains(node.Output(), "read 3 rows of") {
		t.Errorf("a change of strict caused a copy: %s", node.Output())
	}
}

func TestCuresOfAValueThatWouldBeRounded(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		target := source.Server.NewDatabase(t)
		source.Exec(t, "CREATE TABLE prices (id int PRIMARY KEY, price decimal(10,4))", "INSERT INTO prices VALUES (1, 1.5)")
		target.Exec(t, "CREATE TABLE prices (id int PRIMARY KEY, price decimal(10,2))")
		node := relay.Mirror(t, source.URL(), target.URL())
		node.CatchUp(t)
		source.Exec(t, "INSERT INTO prices VALUES (2, 0.0049)")
		node.Await(t, relay.Mentioning("row (id=2): column price"))
		ask(t, node, 0, "skip", node.Name)
		node.CatchUp(t)

		must(t, containsAll(ask(t, node, 1, "verify", node.Name, "--repair"), "missing (id=2)", "the repair failed", "no equal"))
		node.Await(t, relay.Mentioning("(12,4)"))
		must(t, target.Expect("SELECT * FROM prices", "1|1.50"))
		target.Exec(t, "ALTER TABLE prices "+byEngine(source, "ALTER price TYPE numeric(12,4)", "MODIFY price decimal(12,4)"))
		testenv.Eventually(t, func() error { return target.Expect("SELECT * FROM prices ORDER BY id", "1|1.5000", "2|0.0049") })
	})
}

func TestEventsAreStrictToo(t *testing.T) {
	t.Parallel()
	source := testenv.MySQL(t).NewDatabase(t)
	endpoint := receiver.New(t)
	write := func(statement string) { source.Exec(t, "SET sql_mode = ''; "+statement) }
	expectDays := func(want ...string) {
		t.Helper()
		events, err := endpoint.Events()
		must(t, err)
		var got []string
		for _, event := range events {
			got = append(got, fmt.Sprintf("%s=%s", event.After["id"], event.After["day"]))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	write("CREATE TABLE days (id int PRIMARY KEY, day date NOT NULL); INSERT INTO days VALUES (1, '0000-00-00')")
	node := relay.Mirror(t, source.URL(), endpoint.URL())
	node.CatchUp(t)
	if status := ask(t, node, 0, "status"); strings.Contains(status, "count:") {
		t.Errorf("the zero date has a warning: %s", status)
	}
	write("INSERT INTO days VALUES (2, '1987-06-00'); UPDATE days SET day = '1970-01-02' WHERE id = 2")
	node.Await(t, relay.Mentioning("row (id=2): column day"))
	ask(t, node, 0, "skip", node.Name)
	node.CatchUp(t)
	expectDays("1=null", "2=1")

	node.Stop(t)
	write("INSERT INTO days VALUES (3, '1987-06-00')")
	restartMirror(t, node, source.URL(), endpoint.URL(), "--once")
	expectExit(t, node, 1, "days", "id=3", "column day", "--strict=false")
	restartMirror(t, node, source.URL(), endpoint.URL(), "--once", "--strict=false")
	expectExit(t, node, 0)
	expectDays("1=null", "2=1", "3=null")

	write("INSERT INTO days VALUES (4, '1987-06-00'), (5, '1970-01-02')")
	restartMirror(t, node, source.URL(), endpoint.URL(), "--on-refusal", "park")
	node.CatchUp(t)
	expectDays("1=null", "2=1", "3=null", "5=1")
	must(t, containsAll(ask(t, node, 0, "status"), "(count: 1)", "dead letter"))
}

func TestTopicsAreStrictToo(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	broker := "kafka://" + topics.Fake(t).ListenAddrs()[0]
	source.Exec(t, "CREATE TABLE terms (id int PRIMARY KEY, term interval); INSERT INTO terms VALUES (1, '1 day'), (2, '1 month')")
	node := relay.Mirror(t, source.URL(), broker, "--once")
	expectExit(t, node, 1, "terms", "id=2", "column term", "--strict=false")
	restartMirror(t, node, source.URL(), broker, "--once", "--strict=false")
	expectExit(t, node, 0, "30.4375 days")
}
