package testenv_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/testenv"
)

func TestPoolerAdmitsLaterUsersAndSharesConnections(t *testing.T) {
	db := testenv.Postgres(t).NewDatabase(t)
	pooler := testenv.StartPooler(t, db.Server, testenv.PoolTransaction, "default_pool_size=1")
	url := strings.Replace(db.URLAs(db.NewUser(t), testenv.Password), db.Server.Addr(), pooler.Addr(), 1)
	backends := map[string]bool{}
	for range 2 {
		conn, err := pgconn.Connect(t.Context(), url)
		if err != nil {
			t.Fatalf("%v\n%s", err, pooler.Log())
		}
		defer conn.Close(t.Context())
		results, err := conn.Exec(t.Context(), "SELECT pg_backend_pid()").ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		backends[string(results[0].Rows[0][0])] = true
	}
	if len(backends) != 1 {
		t.Errorf("two clients used the backends %v, want one", backends)
	}
}
