package testenv_test

import (
	"testing"

	"rowrelay/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var engines = []testenv.Engine{testenv.EnginePostgres, testenv.EngineMySQL, testenv.EngineMariaDB}

func TestPrivateServerKeepsItsDataThroughACrash(t *testing.T) {
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			server := testenv.StartServer(t, engine, testenv.WithTLS)
			db := server.NewDatabase(t)
			db.Exec(t, `CREATE TABLE t (id int, note text); INSERT INTO t VALUES (1, NULL)`)
			server.Kill(t)
			if db.Run(`SELECT 1`) == nil {
				t.Fatal("a killed server answered")
			}
			server.Start(t)
			db.Exec(t, `INSERT INTO t VALUES (2, 'é')`)
			if err := db.Expect(`SELECT * FROM t ORDER BY id`, "1|NULL", "2|é"); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestSharedServerReportsALateErrorInAScript(t *testing.T) {
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			db := testenv.Shared(t, engine).NewDatabase(t)
			db.NewUser(t)
			if db.Run(`SELECT 1; SELECT * FROM missing`) == nil {
				t.Fatal("the second statement's error was lost")
			}
		})
	}
}

func TestDroppingADatabaseDropsItsSlots(t *testing.T) {
	db := testenv.Postgres(t).NewDatabase(t)
	db.Exec(t, `SELECT pg_create_logical_replication_slot('left_behind', 'pgoutput')`)
	if err := db.Drop(); err != nil {
		t.Fatal(err)
	}
	if err := testenv.ExpectRows(db.Server.Admin, `SELECT slot_name FROM pg_replication_slots`); err != nil {
		t.Fatal(err)
	}
}
