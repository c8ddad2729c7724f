package pgdb_test

import (
	"strings"
	"testing"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/testenv"
)

func wantFault(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if fault.Of(err) == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("want a fault with %q, got: %v", word, err)
		}
	}
}

func connectTarget(t *testing.T, url string) error {
	t.Helper()
	config, err := pgdb.ParseTarget(url)
	if err != nil {
		t.Fatal(err)
	}
	target, err := pgdb.ConnectTarget(t.Context(), config)
	if err == nil {
		t.Cleanup(func() { _ = target.Close(t.Context()) })
	}
	return err
}

func TestSourceBehindAPoolerIsRefused(t *testing.T) {
	db := testenv.Postgres(t).NewDatabase(t)
	config, err := pgdb.Parse(db.URL())
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	for name := range config.RuntimeParams {
		all = append(all, name)
	}
	for _, ignored := range []string{"", strings.Join(all, ",")} {
		pooler := testenv.StartPooler(t, db.Server, testenv.PoolSession, "ignore_startup_parameters="+ignored)
		config, err := pgdb.Parse(db.URLVia(pooler.Addr()))
		if err != nil {
			t.Fatal(err)
		}
		_, err = pgdb.Connect(t.Context(), config)
		wantFault(t, err, "PgBouncer", "a source can't be behind a pooler", "PostgreSQL itself")
	}
}

func TestPoolersRefusalsOfATargetHaveCures(t *testing.T) {
	t.Parallel()
	db := testenv.Postgres(t).NewDatabase(t)
	url := db.URLVia(testenv.StartPooler(t, db.Server, testenv.PoolStatement).Addr())
	wantFault(t, connectTarget(t, url), "PgBouncer", "set pool_mode to transaction")

	url = db.URLVia(testenv.StartPooler(t, db.Server, testenv.PoolSession).Addr())
	wantFault(t, connectTarget(t, url+"?work_mem=8MB"), "work_mem", "take it out of the URL")
	wantFault(t, connectTarget(t, strings.Replace(url, testenv.Password, "wrong", 1)), "check the user and password")
}
