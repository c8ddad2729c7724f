package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

const sample = `data_dir: data
log_limit: 2GiB
pipelines:
  - name: shop
    source:
      url: mysql://cdc:${SHOP_PASSWORD}@db1/shop
      tables: [orders, "customer*"]
    targets:
      - {name: local, url: "sqlite:shop.db", existing: keep}
      - {name: iris, url: "https://iris.example/cdc", timeout: 5s}
`

func loadText(t *testing.T, folder, text string) (Node, error) {
	t.Helper()
	path := filepath.Join(folder, "rowrelay.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestFileLoadsTheSameHoweverItWasSaved(t *testing.T) {
	folder := t.TempDir()
	want := Node{DataDir: filepath.Join(folder, "data"), File: filepath.Join(folder, "rowrelay.yaml"), LogLimit: 2 << 30}
	want.Pipelines = []Pipeline{{
		Name:   "shop",
		Source: Source{URL: "mysql://cdc:${SHOP_PASSWORD}@db1/shop", Tables: []string{"orders", "customer*"}},
		Targets: []Target{
			{Name: "local", URL: "sqlite:" + filepath.Join(folder, "shop.db"), Database: Database{Existing: "keep"}},
			{Name: "iris", URL: "https://iris.example/cdc", Endpoint: Endpoint{Timeout: 5 * time.Second}},
		},
	}}
	for name, text := range map[string]string{
		"clean":            sample,
		"CRLF and a BOM":   "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"trailing spaces":  strings.ReplaceAll(sample, "\n", "  \n"),
		"spaces in quotes": strings.ReplaceAll(sample, `"sqlite:shop.db"`, `" sqlite:shop.db "`),
		"document marks":   "---\n" + sample + "---\n",
	} {
		if got, err := loadText(t, folder, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestBadFileGetsOneLineWithItsCause(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{"tables:", "tabels:", `line 7: unknown key "tabels"; the keys here are url, tables,`},
		{"timeout:", "time_out:", `line 10: unknown key "time_out"; the keys here are name, url,`},
		{`[orders, "customer*"]`, "hunter2", "line 7: the value must be a list"},
		{"timeout: 5s", "on_gap: [report]", "line 10: the value must be resend or report"},
		{"5s", "5", `line 10: the value must be a duration`},
		{"2GiB", "lots", `line 2: "lots" is no size`},
		{"      url:", "\turl:", "not tabs"},
		{"keep", "merge", `write "replace" or "keep"`},
		{"name: iris", "name: local", "two targets are called local"},
		{"name: shop", "name: my shop", `"my shop" is no name`},
		{"mysql://cdc:${SHOP_PASSWORD}", "oracle://cdc:hunter2", "oracle://db1/… is no source"},
		{"existing: keep", "timeout: 1s", "are for HTTP targets"},
		{"log_limit: 2GiB", "cluster: {peers: {a: 'a:1'}}", "a SQLite target is a file on one machine"},
		{"pipelines:", "---\npipelines:", "a second document"},
		{sample, "", "the file is empty"},
	} {
		_, err := loadText(t, t.TempDir(), strings.Replace(sample, c.old, c.replacement, 1))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("with %q got %v, want %q", c.replacement, err, c.want)
		} else if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("with %q the error shows the value: %v", c.replacement, err)
		}
	}
}

func TestARelativeReferenceStartsAtTheFilesFolder(t *testing.T) {
	folder := t.TempDir()
	const content = `
token: ${file:pw}
kafka: {brokers: "${file:pw}:9092"}
pipelines:
  - source: {url: "postgres://u:${file:pw}@h/shop"}
    targets: [{url: "https://h/${file:./pw}", bearer_token: "${file:pw}", headers: {X-Key: "${file:pw}"}}]
`
	path := filepath.Join(folder, "node.yaml")
	err := errors.Join(os.WriteFile(path, []byte(content), 0o600), os.WriteFile(filepath.Join(folder, "pw"), []byte("dummy\n"), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	node, loadErr := Load(path)
	node, err = node.Resolve()
	if err := errors.Join(loadErr, err); err != nil || node.Token != "dummy" || node.Kafka.Brokers[0] != "dummy:9092" {
		t.Fatalf("%v, in %+v", err, node)
	}

	// The same file, applied from another folder than the node runs in, needs no allowance.
	t.Chdir(folder)
	applied, err := Load("node.yaml")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir("/")
	p := applied.Pipelines[0].Confined(node.Allowance(), func(Route) bool { return true })
	source, sourceErr := p.Source.Resolve()
	target, err := p.Targets[0].Resolve()
	if err := errors.Join(sourceErr, err); err != nil || p.Name != "shop" || source.URL != "postgres://u:dummy@h/shop" {
		t.Fatalf("%v, in %+v", err, p)
	}
	if target.URL != "https://h/dummy" || target.BearerToken != "dummy" || target.Headers["X-Key"] != "dummy" {
		t.Errorf("got %+v", target)
	}
}

func TestTargetsAreNamedAroundThoseWithNames(t *testing.T) {
	p := Pipeline{Targets: []Target{{URL: "http://a"}, {URL: "http://b"}, {Name: "http-2"}, {URL: "kafka://c"}}}
	p.NameTargets()
	if got := fmt.Sprint(p.Targets[0].Name, " ", p.Targets[1].Name, " ", p.Targets[3].Name); got != "http http-3 kafka" {
		t.Errorf("got %s", got)
	}
}

func TestAClustersSecretHasSixteenCharacters(t *testing.T) {
	for secret, valid := range map[string]bool{
		"0123456789abcdef": true, "0123456789abcde": false, "éééééééé": false, "x               ": false,
	} {
		err := Cluster{Node: "a", Peers: map[string]string{"a": "h:1"}, Secret: secret, PreviousSecret: "x"}.validate()
		if (err == nil) != valid {
			t.Errorf("%q: %v", secret, err)
		}
	}
}
