package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
)

func TestTailFollowsWhatIsAskedFor(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		source.Exec(t, createItems, "CREATE TABLE others (id int PRIMARY KEY)")
		node := startMirror(t, source, sqliteTarget(t))
		node.CatchUp(t)
		tail := relay.Spawn(t, nil, "tail", node.Name, "--addr", node.Addr, "--table", "it*", "--op", "copy,update", "--last", "1")
		testenv.Eventually(t, func() error { return containsAll(tail.Output(), `items (id=2) id="2" name="two"`) })
		source.Exec(t, "INSERT INTO others VALUES (1)", "UPDATE others SET id = 2",
			"DELETE FROM items WHERE id = 2", "UPDATE items SET name = '日本\x1b'")
		testenv.Eventually(t, func() error { return containsAll(tail.Output(), `"日本\x1b"`) })
		if lines := strings.Count(tail.Output(), "\n"); lines != 2 {
			t.Errorf("got %d lines: %s", lines, tail.Output())
		}
		must(t, containsAll(ask(t, node, 1, "tail", node.Name, "--op", "upsert"), "no operation"))
	})
}

func TestLagIsTrueOnAnIdleSourceAndOnADeadOne(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		source.Exec(t, createItems)
		proxy := testenv.NewProxy(t, source.Server.Addr())
		node := relay.Mirror(t, source.URLVia(proxy.Addr()), sqliteTarget(t).url)
		node.CatchUp(t)
		position := byEngine(source, `\w+/\w+`, `[\w.-]+:\d+`)
		idle := regexp.MustCompile(
			fmt.Sprintf(`source: at %[1]s, captured %[1]s, 0.0 s(?s:.*)applied %[1]s, 0.0 s and 0 B behind`, position))
		testenv.Eventually(t, func() error {
			if status := ask(t, node, 0, "status"); !idle.MatchString(status) {
				return fmt.Errorf("the status is: %s", status)
			}
			return nil
		})
		proxy.Close()
		node.Await(t, func(p relay.Pipeline) error { return atLeast("seconds of lag", int(p.Targets[0].LagSeconds), 3) })
	})
}

func TestAccessWithTLSAndATokenFromAFile(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	node := relay.New(t)
	ca := testenv.NewCA(t)
	source.Exec(t, createItems)
	secret := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(secret, []byte("\ufeff"+testenv.Password+"\r\n"), 0o600))
	reference := "${file:" + secret + "}"
	const config = `token: %q
log_format: json
tls: {cert_file: %q, key_file: %q}
pipelines: [{name: %s, source: {url: %q}, targets: [{url: %q}]}]`
	url := strings.Replace(source.URL(), testenv.Password, reference, 1)
	must(t, node.SetConfig(fmt.Sprintf(config, reference, ca.CertFile, ca.KeyFile, node.Name, url, sqliteTarget(t).url)))
	node.Start(t)
	run := func(env []string, args ...string) error {
		if result := relay.Run(t, env, args...); result.Code != 0 {
			return errors.New(result.String())
		}
		return nil
	}
	testenv.Eventually(t, func() error { return run(nil, "wait", node.Name, "--config", node.Args[2]) })
	must(t, run([]string{"ROWRELAY_TOKEN=" + testenv.Password, "ROWRELAY_CA_FILE=" + ca.File}, "status", "--addr", "https://"+node.Addr))
	must(t, containsAll(fmt.Sprint(run(nil, "status", "--addr", "https://"+node.Addr)), "ROWRELAY_CA_FILE"))
	for line := range strings.Lines(node.Process.Output()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("no JSON: %s", line)
		}
	}
}

func TestRulesAndDashboardUseMetricsThatExist(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	source.Exec(t, createItems)
	node := startMirror(t, source, sqliteTarget(t))
	node.CatchUp(t)
	source.Exec(t, "UPDATE items SET name = 'x'")
	node.CatchUp(t)
	ask(t, node, 0, "verify", node.Name)
	get := func(path string) string {
		reply, err := http.Get("http://" + node.Addr + path)
		must(t, err)
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		must(t, err)
		return reply.Status + " " + string(body)
	}
	metrics := get("/metrics")
	must(t, containsAll(get("/healthz")+get("/readyz"), "200 OK ok\n200 OK ok\n"))
	must(t, containsAll(metrics,
		`rowrelay_changes_total{pipeline="`+node.Name+`"} 2`, `state="streaming",target="sqlite"} 1`, "rowrelay_leader 1"))
	for _, file := range []string{"alerts.yaml", "grafana.json"} {
		text, err := os.ReadFile("../../deploy/" + file)
		must(t, err)
		used := regexp.MustCompile(`rowrelay_\w+`).FindAllString(string(text), -1)
		must(t, atLeast("metrics in "+file, len(used), 5))
		for _, name := range used {
			must(t, containsAll(metrics, "# TYPE "+name+" "))
		}
	}
}
