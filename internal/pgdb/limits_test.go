package pgdb_test

import (
	"context"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/testenv"
)

// hold opens a connection for the length of a test.
func hold(t *testing.T, url string) (*pgx.Conn, error) {
	config, err := pgdb.Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := pgdb.Connect(t.Context(), config)
	if err == nil {
		t.Cleanup(func() { _ = conn.Close(context.Background()) })
	}
	return conn, err
}

// exhaust connects until the server refuses, which must be an outage that names the limit.
func exhaust(t *testing.T, url, name string) (refusal error) {
	t.Helper()
	for tries := 0; refusal == nil && tries < 20; tries++ {
		_, refusal = hold(t, url)
	}
	if !connlimit.IsRefusal(refusal) || fault.Of(refusal) != nil || !strings.Contains(refusal.Error(), name+" is reached; rowrelay needs") {
		t.Fatalf("want an outage that names %s, got %v", name, refusal)
	}
	return refusal
}

func shortage(t *testing.T, conn *pgx.Conn) error {
	t.Helper()
	demand, err := pgdb.SourceDemand(t.Context(), conn)
	if err != nil {
		t.Fatal(err)
	}
	return connlimit.Tally{}.Add(demand)
}

func cureOf(t *testing.T, err error, name string) string {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), name) {
		t.Fatalf("want %s, got %v", name, err)
	}
	_, cure, _ := strings.Cut(err.Error(), "run: ")
	return cure
}

func TestTheLimitsOfRolesAndDatabasesAreNamedWithTheirCures(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"role", "database"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			server := testenv.Postgres(t)
			db, admin := server.NewDatabase(t), server.NewDatabase(t)
			user := admin.NewUser(t)
			name := map[string]string{"role": user, "database": db.Name}[kind]
			url := db.URLAs(user, testenv.Password)
			conn, err := hold(t, url)
			if err != nil {
				t.Fatal(err)
			}
			admin.Exec(t, "ALTER "+kind+" "+name+" CONNECTION LIMIT 1")
			admin.Exec(t, cureOf(t, shortage(t, conn), kind+" "+name+" allows 1"))
			if err := shortage(t, conn); err != nil {
				t.Errorf("after the cure: %v", err)
			}
			admin.Exec(t, cureOf(t, exhaust(t, url, kind+" "+name), "CONNECTION LIMIT"))
			if _, err := hold(t, url); err != nil {
				t.Errorf("after the cure: %v", err)
			}
		})
	}
}

func TestTheServersOwnLimitsAreNamed(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t, "max_connections=8", "max_wal_senders=1")
	db := server.NewDatabase(t)
	url := db.URLAs(db.NewUser(t), testenv.Password)
	_ = exhaust(t, db.URL()+"?replication=database", "max_wal_senders")
	t.Run("full", func(t *testing.T) {
		conn, err := hold(t, url)
		if err != nil {
			t.Fatal(err)
		}
		_ = exhaust(t, url+"?application_name=shop", "max_connections")
		cureOf(t, shortage(t, conn), "max_connections, less the reserved ones, allows 5, others use 4, and rowrelay needs 2")
	})
}
