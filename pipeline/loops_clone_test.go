package pipeline

import (
	"os"
	"path/filepath"
	"testing"

	"rowrelay/testenv"
)

func TestARestoredDumpOfATargetMayRefillTheSource(t *testing.T) {
	t.Parallel()
	for engine, elsewhere := range map[testenv.Engine]testenv.Engine{
		testenv.EnginePostgres: testenv.EnginePostgres,
		testenv.EngineMariaDB:  testenv.EngineMySQL,
	} {
		t.Run(string(elsewhere), func(t *testing.T) {
			t.Parallel()
			a, b := testenv.Postgres(t).NewDatabase(t), testenv.Shared(t, engine).NewDatabase(t)
			a.Exec(t, createK)
			linking(t, a, b).mirror().stop()

			// On MySQL the rows name the database, so only its namesake on another server can be taken for it.
			name := b.Name
			if engine == testenv.EnginePostgres {
				name += "_restored"
			}
			restored, err := testenv.Shared(t, elsewhere).CreateDatabase(name)
			must(t, err)
			t.Cleanup(func() { must(t, restored.Drop()) })
			feeds := b.Value(t, `SELECT state FROM _rowrelay_tables WHERE log = 'lineage'`)
			restored.Exec(t, createK, `CREATE TABLE _rowrelay_tables (log text, state text)`,
				`INSERT INTO _rowrelay_tables VALUES ('lineage', '`+feeds+`')`)

			linking(t, restored, a).expectCheck()
			linking(t, b, a).expectCheck("would close a loop")
		})
	}
}

func TestALoopIsStillSeenAfterTheTargetIsPromoted(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t, "fsync=off")
	a, b := testenv.Postgres(t).NewDatabase(t), server.NewDatabase(t)
	b.DB.SetMaxIdleConns(0)
	a.Exec(t, createK)
	ab := linking(t, a, b).mirror()
	server.Stop(t)
	must(t, os.WriteFile(filepath.Join(server.DataDir(), "standby.signal"), nil, 0o666))
	server.Start(t)
	b.Exec(t, `SELECT pg_promote()`)
	a.Exec(t, `INSERT INTO k VALUES (2)`)
	testenv.Eventually(t, func() error { return b.Expect(`SELECT count(*) FROM k`, "2") })
	// Only now does the control file have the new timeline.
	b.Exec(t, `CHECKPOINT`)
	linking(t, b, a).expectCheck("would close a loop", ab.settings.Name)
}
