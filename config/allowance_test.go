package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/testenv"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func fromAPI(a *Allowance, source string, target Target) Pipeline {
	return Pipeline{Name: "p", Source: Source{URL: source}, Targets: []Target{target}}.Confined(a, func(Route) bool { return true })
}

func TestWhatSettingsFromTheAPIMayUse(t *testing.T) {
	root := t.TempDir()
	ca := testenv.NewCA(t)
	for _, name := range []string{"open/pw", "open/data/token", "opened/pw", "private/pw", "private/app.db", "private/below/pw"} {
		write(t, filepath.Join(root, name), "dummy")
	}
	links := map[string]string{"in": "pw", "out": "../private/pw", "below": "../private/below", "nowhere": "../private/new.db"}
	for link, to := range links {
		if err := os.Symlink(to, filepath.Join(root, "open", link)); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("SHOP_PASSWORD", "dummy")
	t.Setenv("SHOP_URL", "mysql://u@h/d?ssl-key="+root+"/private/pw")
	t.Setenv("OTHER", "dummy")
	a := Node{
		AllowedVariables: Addresses{"SHOP_*", "ROWRELAY_*"}, AllowedFolders: Addresses{root + "/open"}, DataDir: root + "/open/data",
	}.Allowance()
	for url, allowed := range map[string]bool{
		"http://h/${SHOP_PASSWORD}": true, "http://h/${SHOP_UNSET}": true, "http://h/${OTHER}": false,
		"http://h/${SHOP_UNSET}${OTHER}": false, "http://h/${ROWRELAY_TOKEN}": false, "${SHOP_URL}": false,

		"http://h/${file:~/open/pw}": true, "http://h/${file:~/open/in}": true, "http://h/${file:~/open/missing}": true,
		"http://h/${file:~/private/pw}": false, "http://h/${file:~/private/missing}": false, "http://h/${file:~/opened/pw}": false,
		"http://h/${file:~/open/out}": false, "http://h/${file:~/open/../private/pw}": false, "http://h/${file:~/open/below/../pw}": false,
		"http://h/${file:~/open/data/token}": false,

		"postgres://h/d?sslkey=~/open/pw": true, "postgres://h/d?sslkey=~/private/pw": false, "postgres://h/d?ssl%6Bey=~/private/pw": false,
		"postgres://u?a=b@h/d?passfile=~/private/pw": false, "postgres://h/d?service=shop": false,
		"mysql://u@/d?socket=~/private/my.sock": false, "mysql://u@/d?unix_socket=~/private/my.sock": false,
		"postgres://h/d?sslrootcert=" + ca.File: true, "postgres://h/d?sslrootcert=system": true,
		"postgres://h/d?sslrootcert=~/private/pw": false,
		"mysql://u@h/d?ssl-ca=~/private/pw":       false,
		"kafka://h?ssl-cert=~/private/pw":         false,
		"kafka://h?ssl-cert=~/open/out#x":         false,

		"sqlite:~/private/new.db": true, "sqlite:~/open/pw": true, "sqlite:~/private/app.db": false, "sqlite:~/private/.profile": false,
		"sqlite:~/open/nowhere": false, "sqlite:~/open/data/new.db": false,
	} {
		err := fromAPI(a, "postgres://h/d", Target{URL: strings.ReplaceAll(url, "~", root)}).CheckAllowed(Pipeline{})
		if (err == nil) != allowed || err != nil && strings.Contains(err.Error(), "dummy") {
			t.Errorf("%s: %v", url, err)
		}
	}
	for _, endpoint := range []Endpoint{
		{Headers: map[string]string{"X": "${OTHER}"}}, {Username: "${OTHER}"}, {Password: "${OTHER}"}, {BearerToken: "${OTHER}"},
		{CAFile: "${OTHER}"}, {CAFile: root + "/private/pw"},
	} {
		if _, err := fromAPI(a, "", Target{URL: "https://h", Endpoint: endpoint}).Targets[0].Resolve(); !errors.Is(err, ErrNotAllowed) {
			t.Errorf("%+v: %v", endpoint, err)
		}
	}
}

func TestTheNodesOwnFileAllowsItsRoutes(t *testing.T) {
	t.Setenv("PW", "dummy")
	folder := t.TempDir()
	node, err := loadText(t, folder, `pipelines: [{source: {url: "postgres://u:${PW}@h/d"}, targets: [{url: "http://h"}]}]`)
	if err != nil {
		t.Fatal(err)
	}
	a := node.Allowance()
	check := func(source string) error { return fromAPI(a, source, Target{URL: "http://x"}).CheckAllowed(Pipeline{}) }
	for source, allowed := range map[string]bool{
		"postgres://u:${PW}@h/d": true, "postgres://u:${PW}@h/other": true,
		"postgres://u:${PW}@x/d": false, "postgres://u:${PW}@h:1/d": false,
		"postgres://v:${PW}@h/d": false, "postgres://u:${PW}@h,x/d": false,
		"postgres://u:${PW}@h/d?host=x": false, "postgres://u:${PW}@h/${PW}": false, "postgres://u:${PW}@h/d@x/d": false,
	} {
		if err := check(source); (err == nil) != allowed {
			t.Errorf("%s: %v", source, err)
		}
	}
	write(t, node.File, `pipelines: [{source: {url: "postgres://u:${PW}@x:5432/d"}, targets: [{url: "http://h"}]}]`)
	if err := check("postgres://u:${PW}@x:5432/d"); err != nil {
		t.Errorf("after the file was edited: %v", err)
	}
}

func TestTheNodesPostgresCredentialsStayWithItsOwnSettings(t *testing.T) {
	home := t.TempDir()
	write(t, filepath.Join(home, ".pgpass"), "*:*:*:*:ambient\n")
	t.Setenv("HOME", home)
	passwordOf := func(source Source) string {
		resolved, err := source.Resolve()
		settings, parseErr := pgconn.ParseConfig(resolved.URL)
		if err := errors.Join(err, parseErr); err != nil {
			t.Fatal(err)
		}
		return settings.Password
	}
	for _, variable := range []string{"", "ambient"} {
		t.Setenv("PGPASSWORD", variable)
		for url, want := range map[string]string{
			"postgres://u@h/d": "", "postgres://u:@h": "", "postgres://h/d?user=u": "", "postgres://u?password=x@h/d": "",
			"postgres://u:own@h/d": "own", "postgres://u@h/d?password=own": "own",
		} {
			if got := passwordOf(fromAPI(Node{}.Allowance(), url, Target{}).Source); got != want {
				t.Errorf("%s has the password %q, want %q", url, got, want)
			}
		}
		if got := passwordOf(Source{URL: "postgres://u@h/d"}); got != "ambient" {
			t.Errorf("the node's own source has the password %q", got)
		}
	}
}

func TestAClustersRefusalAsksForEveryNodesFile(t *testing.T) {
	t.Setenv("PW", "dummy")
	const source = "postgres://u:${PW}@h/d"
	node := Node{Cluster: Cluster{Peers: map[string]string{"a": "a:1"}}}
	for _, url := range []string{source, "postgres://u:${file:/pw}@h/d"} {
		err := fromAPI(node.Allowance(), url, Target{}).CheckAllowed(Pipeline{})
		if err == nil || !strings.Contains(err.Error(), "same edit in every node's file") {
			t.Errorf("got %v", err)
		}
	}
	node.Pipelines = []Pipeline{{Source: Source{URL: source}}}
	if err := fromAPI(node.Allowance(), source, Target{}).CheckAllowed(Pipeline{}); err != nil {
		t.Errorf("after the edit: %v", err)
	}
}
