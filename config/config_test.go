package config

import (
	"net/url"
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
	want := Node{DataDir: filepath.Join(folder, "data"), File: filepath.Join(folder, "rowrelay.yaml"), LogLimit: 2 << 30, Pipelines: []Pipeline{{
		Name:   "shop",
		Source: Source{URL: "mysql://cdc:${SHOP_PASSWORD}@db1/shop", Tables: []string{"orders", "customer*"}},
		Targets: []Target{
			{Name: "local", URL: "sqlite:" + filepath.Join(folder, "shop.db"), Database: Database{Existing: "keep"}},
			{Name: "iris", URL: "https://iris.example/cdc", Endpoint: Endpoint{Timeout: 5 * time.Second}},
		},
	}}}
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
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("with %q got %v, want %q", c.replacement, err, c.want)
		}
	}
}

func TestAnyPasswordSurvivesAReference(t *testing.T) {
	const password = "p@ss:/?#% ${HOME}é"
	t.Setenv("PASSWORD", password)
	t.Setenv("HOST", "db1:5433")
	source, err := Source{URL: "postgres://cdc:${PASSWORD}@${HOST}/shop"}.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := url.Parse(source.URL)
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := parsed.User.Password(); got != password || parsed.Host != "db1:5433" {
		t.Fatalf("resolved to %s", source.URL)
	}
	if _, err := (Source{URL: "${ROWRELAY_NEVER_SET}"}).Resolve(); err == nil || !strings.Contains(err.Error(), "ROWRELAY_NEVER_SET is not set") {
		t.Fatalf("an unset variable gave %v", err)
	}
}

func TestRedactedShowsNoPassword(t *testing.T) {
	for given, want := range map[string]string{
		"postgres://app:hunter2@db:5432/shop?sslmode=require": "postgres://db:5432/shop",
		"postgres://db/shop?password=hunter2":                 "postgres://db/shop",
		"mysql://app:hun/t@er2@db/shop":                       "mysql://db/shop",
		"mysql://app:hunter2?@db/shop":                        "mysql://…",
		"app:hunter2@tcp(db)/shop":                            "(not a URL)",
		"https://ann:hunter2@hooks.example/T0/hunter2?k=v":    "https://hooks.example/…",
		"https://hooks.example/hunter2@hunter2/x":             "https://…",
		"htps://hooks.example/hunter2":                        "htps://hooks.example/…",
		"https://ann:${file:/run/pw}@hooks.example":           "https://hooks.example",
		"kafka://ann:hunter2@a:9092,b:9092?tls=true":          "kafka://a:9092,b:9092",
		"sqlite:/srv/shop.db":                                 "sqlite:/srv/shop.db",
	} {
		if got := Redacted(given); got != want {
			t.Errorf("%s became %s, want %s", given, got, want)
		}
	}
}
