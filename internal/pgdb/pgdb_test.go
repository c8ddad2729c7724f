package pgdb_test

import (
	"strings"
	"testing"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
	"rowrelay/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestBadURLHidesThePassword(t *testing.T) {
	for _, url := range []string{
		"postgres://u:sesame@host:port/db", "postgres://u:sesame%zz@host/db", "postgres://u:sesame/x@host/db",
		"postgres://u:sesame#@host/db",
		"postgres://u@host/db?password=sesame&sslmode=odd", "postgres://u:sesame@host/db?sslrootcert=/missing&sslmode=verify-full",
	} {
		_, err := pgdb.Parse(url)
		if err != nil && (fault.Of(err) == nil || strings.Contains(err.Error(), "sesame")) {
			t.Errorf("%s: %v", url, err)
		}
		if err == nil && !strings.Contains(url, "#") {
			t.Errorf("%s passed", url)
		}
	}
}

func TestConnect(t *testing.T) {
	server := testenv.StartPostgres(t, testenv.WithTLS, "fsync=off", "timezone=Asia/Tokyo")
	db := server.NewDatabase(t)
	for _, c := range []struct{ url, cause, cure string }{
		{db.URLAs("postgres", "sesame"), "password authentication failed", "check the user and password"},
		{db.URL() + "_not", "does not exist", "CREATE DATABASE"},
		{db.URL() + "?sslmode=verify-full&sslrootcert=" + testenv.NewCA(t).File, "certificate", "sslrootcert"},
		{db.URLVia(testenv.FreeAddr(t)), "connection refused", ""},
	} {
		config, err := pgdb.Parse(c.url)
		if err != nil {
			t.Fatal(err)
		}
		_, err = pgdb.Connect(t.Context(), config)
		if err == nil {
			t.Fatalf("%s passed", c.url)
		}
		text := err.Error()
		if !strings.Contains(text, c.cause) || !strings.Contains(text, c.cure) || (fault.Of(err) == nil) != (c.cure == "") ||
			strings.Contains(text, "\n") || strings.Contains(text, config.Password) {
			t.Errorf("%s: %v", c.url, err)
		}
	}

	t.Run("a named authority is verified", func(t *testing.T) { testAuthority(t, db) })
	t.Run("an exposed password is reported", func(t *testing.T) { testExposure(t, db) })

	parameters := "?TimeZone=Europe/Oslo&sslmode=verify-full&sslrootcert=" + server.CA.File
	config, err := pgdb.Parse(db.URLAs(db.NewUser(t), testenv.Password) + parameters)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := pgdb.Connect(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	want := "postgres:" + db.Value(t, `SELECT system_identifier FROM pg_control_system()`) + "/" + db.Name
	if identity, err := pgdb.Identity(t.Context(), conn); identity != want {
		t.Errorf("the identity is %q, %v; want %q", identity, err, want)
	}
	const odd = `a"b'c\`
	var zone, text string
	err = conn.QueryRow(t.Context(), `SELECT current_setting('TimeZone'), `+pgdb.QuoteName(schema.Name{Namespace: odd, Local: odd})+
		` FROM (VALUES (`+pgdb.Literal(odd)+`)) `+pgdb.Quote(odd)+` (`+pgdb.Quote(odd)+`)`).Scan(&zone, &text)
	if err != nil || zone != "UTC" || text != odd {
		t.Errorf("got %q, %q, %v", zone, text, err)
	}
}
