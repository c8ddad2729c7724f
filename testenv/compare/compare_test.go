package compare_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite"

	"rowrelay/testenv"
	"rowrelay/testenv/compare"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func newSide(t *testing.T, engine testenv.Engine, script string) compare.Side {
	t.Helper()
	if engine != compare.EngineSQLite {
		db := testenv.Shared(t, engine).NewDatabase(t)
		db.Exec(t, script)
		return compare.Server(db)
	}
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "target.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	if _, err := db.Exec(script); err != nil {
		t.Fatal(err)
	}
	return compare.SQLite(db)
}

func TestEqualCopiesPassAndEachDamageFails(t *testing.T) {
	const fill = `; INSERT INTO t SELECT * FROM t; INSERT INTO t (n) VALUES (1)`
	copies := map[testenv.Engine]string{
		testenv.EnginePostgres: `CREATE TABLE t (n numeric(20,0), f real, s text, b bytea, bits bit(4), at timestamptz(3));
			INSERT INTO t VALUES (18446744073709551615, 1.2345678, 'é ', '\x00ff', B'0101', '2024-02-29 15:00:00.125+02')`,
		testenv.EngineMySQL: `CREATE TABLE t (n decimal(20,0), f float, s text, b blob, bits bit(4), at timestamp(3) NULL);
			INSERT INTO t VALUES (18446744073709551615, 1.2345678, 'é ', x'00ff', b'0101', '2024-02-29 13:00:00.125')`,
		compare.EngineSQLite: `CREATE TABLE t (n TEXT, f, s TEXT, b BLOB, bits TEXT, at TEXT);
			INSERT INTO t VALUES ('18446744073709551615', 1.2345678, 'é ', x'00ff', '0101', '2024-02-29 13:00:00.125+00:00')`,
	}
	damages := []string{
		`UPDATE t SET n = '18446744073709551614' WHERE s IS NOT NULL`,
		`UPDATE t SET f = 1.23457 WHERE s IS NOT NULL`,
		`UPDATE t SET s = 'é' WHERE s IS NOT NULL`,
		`UPDATE t SET s = '' WHERE s IS NULL`,
		`UPDATE t SET at = '2024-02-29 13:00:00.12' WHERE s IS NOT NULL`,
		`INSERT INTO t (n) VALUES (1)`,
		`DELETE FROM t WHERE s IS NULL`,
		`ALTER TABLE t ADD COLUMN extra int`,
		`DROP TABLE t`,
	}
	for _, from := range []testenv.Engine{testenv.EnginePostgres, testenv.EngineMySQL} {
		for to, script := range copies {
			t.Run(string(from+" to "+to), func(t *testing.T) {
				t.Parallel()
				source := newSide(t, from, copies[from]+fill)
				target := newSide(t, to, script+fill)
				if err := compare.Equal(source, target); err != nil {
					t.Fatal(err)
				}
				for _, damage := range damages {
					if _, err := target.DB.Exec("DROP TABLE t; " + script + fill + "; " + damage); err != nil {
						t.Fatal(err)
					}
					if compare.Equal(source, target) == nil {
						t.Errorf("unnoticed: %s", damage)
					}
				}
			})
		}
	}
}
