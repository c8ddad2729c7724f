package e2e

import (
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
)

// route is a source's tables, and the user's own in a target. Each table has the column n, and starts with rows 1 and 2.
type route struct {
	source, target *testenv.Database
	// tables are the source's. changes bring row 3, change row 2 and delete row 1.
	tables  []string
	changes string
	// copied and streamed are what query gives in the target before and after the changes.
	query            string
	copied, streamed []string
}

// follow takes the values through the first copy, the stream, a merge and verify.
func (r route) follow(t *testing.T) {
	mirror := relay.Mirror(t, r.source.URL(), r.target.URL())
	expect := func(want []string) {
		t.Helper()
		mirror.CatchUp(t)
		if err := r.target.Expect(r.query, want...); err != nil {
			t.Fatal(err)
		}
		ask(t, mirror, 0, "verify", mirror.Name)
	}
	expect(r.copied)
	r.source.Exec(t, r.changes)
	expect(r.streamed)
	for _, table := range r.tables {
		r.target.Exec(t, "UPDATE "+table+" SET n = 9 WHERE n = 2; DELETE FROM "+table+" WHERE n = 3")
	}
	ask(t, mirror, 0, "resync", mirror.Name, "--table", "*")
	expect(r.streamed)
}

const (
	firstID  = "a0eebc999c0b4ef8bb6d6bb9bd380a01"
	secondID = "a0eebc999c0b4ef8bb6d6bb9bd380a02"
	thirdID  = "a0eebc999c0b4ef8bb6d6bb9bd380a03"
)

var withIDs = strings.NewReplacer("ID1", "'"+firstID+"'", "ID2", "'"+secondID+"'", "ID3", "'"+thirdID+"'").Replace

func TestOwnColumnsGetTheValue(t *testing.T) {
	t.Parallel()
	postGIS := testenv.StartPostgres(t, testenv.WithPostGIS, "fsync=off")
	spatial := func(t *testing.T) *testenv.Database {
		db := postGIS.NewDatabase(t)
		db.Exec(t, "CREATE SCHEMA gis; CREATE EXTENSION postgis SCHEMA gis")
		return db
	}
	t.Run("from MySQL into PostgreSQL", func(t *testing.T) {
		t.Parallel()
		source := testenv.MySQL(t).NewDatabase(t)
		target := spatial(t)
		berlin := "ST_GeomFromText('POINT(52.5 13.4)', 4326)" // the latitude comes first
		if source.Server.Engine == testenv.EngineMariaDB {
			berlin = "ST_GeomFromText('POINT(13.4 52.5)', 4326)"
		}
		source.Exec(t, withIDs(`
			CREATE TABLE keyed (n int, u char(32), b binary(16), f bit(8), d varchar(20), tags set('a','b'), at point,
				PRIMARY KEY (u, b, f, d));
			CREATE TABLE loose (n int, spot point, tags set('a','b'), f bit(8));
			INSERT INTO keyed VALUES (1, UPPER(ID1), UNHEX(ID1), 1, '1', '', NULL),
				(2, UPPER(ID2), UNHEX(ID2), 2, '2', 'a,b', `+berlin+`);
			INSERT INTO loose VALUES (1, POINT(1, 1e300), '', 1), (2, POINT(0.1, 2), 'a,b', 2)`))
		target.Exec(t, `CREATE TYPE tag AS ENUM ('a', 'b');
			CREATE TABLE keyed (n int, u uuid, b uuid, f bytea, d bigint, tags tag[], at gis.geography, PRIMARY KEY (u, b, f, d));
			CREATE TABLE loose (n int, spot point, tags jsonb, f smallint)`)
		route{
			source: source, target: target, tables: []string{"keyed", "loose"},
			changes: withIDs(`INSERT INTO keyed VALUES (3, ID3, UNHEX(ID3), 3, '3', 'b', POINT(1, 2));
				INSERT INTO loose VALUES (3, NULL, 'b', 3);
				UPDATE keyed SET f = 255 WHERE n = 2; UPDATE loose SET f = 255 WHERE n = 2;
				DELETE FROM keyed WHERE n = 1; DELETE FROM loose WHERE n = 1`),
			query: `SELECT concat_ws(' ', n, right(u::text, 2), right(b::text, 2), k.f, d, k.tags, gis.ST_AsEWKT(at), spot, l.tags, l.f)
				FROM keyed k FULL JOIN loose l USING (n) ORDER BY n`,
			copied: []string{`1 01 01 \x01 1 {} (1,1e+300) [] 1`, `2 02 02 \x02 2 {a,b} SRID=4326;POINT(13.4 52.5) (0.1,2) ["a", "b"] 2`},
			streamed: []string{
				`2 02 02 \xff 2 {a,b} SRID=4326;POINT(13.4 52.5) (0.1,2) ["a", "b"] 255`, `3 03 03 \x03 3 {b} SRID=4326;POINT(1 2) ["b"] 3`,
			},
		}.follow(t)
	})
	for _, engine := range []testenv.Engine{testenv.EngineMySQL, testenv.EngineMariaDB} {
		t.Run("from PostgreSQL into "+string(engine), func(t *testing.T) {
			t.Parallel()
			source := spatial(t)
			target := testenv.Shared(t, engine).NewDatabase(t)
			source.Exec(t, withIDs(`
				CREATE TABLE keyed (n int, u uuid, b uuid, f bit(8), d text, tags text[], at gis.geography, PRIMARY KEY (u, b, f, d));
				CREATE TABLE loose (n int, spot point, tags text[], ip inet); ALTER TABLE loose REPLICA IDENTITY FULL;
				INSERT INTO keyed VALUES (1, ID1, ID1, 1::bit(8), '9007199254740992', '{}', NULL),
					(2, ID2, ID2, 2::bit(8), '9007199254740993', '{a,b}', 'POINT(13.4 52.5)');
				INSERT INTO loose VALUES (1, '(1,1)', '{}', '::1'), (2, '(0.1,2)', '{a,b}', '10.0.0.1')`))
			target.Exec(t, `
				CREATE TABLE keyed (n int, u char(32), b binary(16), f varbinary(4), d bigint, tags set('a','b'), at point,
					PRIMARY KEY (u, b, f, d));
				CREATE TABLE loose (n int, spot geometry, tags json, ip varbinary(16))`)
			longitude := "ST_Longitude(at)"
			if target.Server.Engine == testenv.EngineMariaDB {
				longitude = "ST_X(at)"
			}
			secondRow := func(bits, address string) string {
				return "2 " + secondID + " 02 " + bits + " 9007199254740993 a,b 4326 13.4 POINT(0.1 2) 2 " + address
			}
			route{
				source: source, target: target, tables: []string{"keyed", "loose"},
				changes: withIDs(`INSERT INTO keyed VALUES (3, ID3, ID3, 3::bit(8), '3', '{b}', NULL);
					INSERT INTO loose VALUES (3, NULL, '{b}', NULL);
					UPDATE keyed SET f = 255::bit(8) WHERE n = 2; UPDATE loose SET ip = '10.0.0.2' WHERE n = 2;
					DELETE FROM keyed WHERE n = 1; DELETE FROM loose WHERE n = 1`),
				query: `SELECT CONCAT_WS(' ', n, u, RIGHT(HEX(b), 2), HEX(f), d, NULLIF(k.tags, ''), ST_SRID(at), ` + longitude + `,
					ST_AsText(spot), JSON_LENGTH(l.tags), INET6_NTOA(ip)) FROM keyed k LEFT JOIN loose l USING (n) ORDER BY n`,
				copied:   []string{"1 " + firstID + " 01 01 9007199254740992 POINT(1 1) 0 ::1", secondRow("02", "10.0.0.1")},
				streamed: []string{secondRow("FF", "10.0.0.2"), "3 " + thirdID + " 03 03 3 b 1"},
			}.follow(t)
		})
	}
	t.Run("from MySQL into MariaDB", func(t *testing.T) {
		t.Parallel()
		source := testenv.MySQL(t).NewDatabase(t)
		target := testenv.MariaDB(t).NewDatabase(t)
		source.Exec(t, withIDs(`CREATE TABLE keyed (n int, u char(32), b binary(16), tags set('a','b'), at geometry, PRIMARY KEY (u, b));
			INSERT INTO keyed VALUES (1, ID1, UNHEX(ID1), '', NULL), (2, ID2, UNHEX(ID2), 'a,b', POINT(1, 2))`))
		target.Exec(t, "CREATE TABLE keyed (n int, u uuid, b uuid, tags json, at point, PRIMARY KEY (u, b))")
		route{
			source: source, target: target, tables: []string{"keyed"},
			changes: withIDs(`INSERT INTO keyed VALUES (3, ID3, UNHEX(ID3), 'b', NULL);
				UPDATE keyed SET b = UNHEX(ID1) WHERE n = 2; DELETE FROM keyed WHERE n = 1`),
			query:    "SELECT CONCAT_WS(' ', n, RIGHT(u, 2), RIGHT(b, 2), tags, ST_AsText(at)) FROM keyed ORDER BY n",
			copied:   []string{"1 01 01 []", `2 02 02 ["a","b"] POINT(1 2)`},
			streamed: []string{`2 02 01 ["a","b"] POINT(1 2)`, `3 03 03 ["b"]`},
		}.follow(t)
	})
	t.Run("in a table that rowrelay made", func(t *testing.T) {
		t.Parallel()
		source := testenv.MySQL(t).NewDatabase(t)
		target := spatial(t)
		source.Exec(t, withIDs(`CREATE TABLE made (u char(32) PRIMARY KEY, at point, f bit(8), tags set('a','b'));
			INSERT INTO made VALUES (ID1, POINT(1, 2), 5, 'a,b')`))
		mirror := relay.Mirror(t, source.URL(), target.URL())
		mirror.CatchUp(t)
		target.Exec(t, `ALTER TABLE made ALTER u TYPE uuid USING u::uuid, ALTER at TYPE gis.geometry USING NULL,
			ALTER f TYPE bytea USING NULL, ALTER tags TYPE text[] USING NULL`)
		source.Exec(t, withIDs("INSERT INTO made VALUES (ID2, POINT(3, 4), 6, 'b')"))
		const query = "SELECT gis.ST_AsText(at), encode(f, 'hex'), tags::text FROM made ORDER BY u"
		testenv.Eventually(t, func() error { return target.Expect(query, "NULL|NULL|NULL", "POINT(3 4)|06|{b}") })
		ask(t, mirror, 0, "resync", mirror.Name, "--table", "made")
		testenv.Eventually(t, func() error { return target.Expect(query, "POINT(1 2)|05|{a,b}", "POINT(3 4)|06|{b}") })
		ask(t, mirror, 0, "verify", mirror.Name)
	})
}
