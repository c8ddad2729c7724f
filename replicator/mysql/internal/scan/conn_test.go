package scan

import (
	"context"
	"sync"
	"testing"

	"rowrelay/internal/mydb"
	"rowrelay/replicator/mysql/internal/server"
	"rowrelay/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestASnapshotsPositionIsItsOwnWhileOthersShowTheStatus(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db := testenv.MariaDB(t).NewDatabase(t)
	config, err := mydb.Parse(db.URL() + "?ssl-mode=disabled")
	must(err)
	s, err := server.Connect(t.Context(), config)
	must(err)
	defer s.Close()
	conn, err := Open(t.Context(), s)
	must(err)
	defer conn.Close()
	must(conn.Begin())
	own, err := conn.SnapshotPoint()
	must(err)
	db.Exec(t, "CREATE TABLE later (n INT) ENGINE = InnoDB; INSERT INTO later VALUES (1)")

	ctx, cancel := context.WithCancel(t.Context())
	var monitors sync.WaitGroup
	defer monitors.Wait()
	defer cancel()
	for range 3 {
		monitors.Go(func() {
			for ctx.Err() == nil {
				_, _ = s.Query(ctx, "SHOW GLOBAL STATUS LIKE 'Threads_connected'")
			}
		})
	}
	for range 300 {
		point, err := conn.SnapshotPoint()
		must(err)
		if point != own {
			t.Fatalf("the snapshot at %s seems to be at %s", own, point)
		}
	}
}
