package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"rowrelay/replicator"
	"rowrelay/schema"
	"rowrelay/testenv"
)

func TestCopyThenStream(t *testing.T) {
	t.Parallel()
	r := newRig(t, `
		CREATE TABLE pets (kind text, tag int, name text, PRIMARY KEY (tag, kind));
		CREATE TABLE "Odd ""one"".x" ("a b" int PRIMARY KEY);
		CREATE TABLE hollow ();
		CREATE TABLE base (id int PRIMARY KEY); CREATE TABLE heir (more text, PRIMARY KEY (id)) INHERITS (base);
		INSERT INTO pets VALUES ('cat', 1, 'Tom'); INSERT INTO base VALUES (1); INSERT INTO heir VALUES (1, 'x');
		INSERT INTO hollow DEFAULT VALUES`)
	r.mirror()
	r.live(`INSERT INTO pets VALUES ('dog', 2, NULL); UPDATE pets SET name = 'Rex' WHERE tag = 2; INSERT INTO "Odd ""one"".x" VALUES (1)`)
	r.offline(`UPDATE pets SET tag = 3 WHERE tag = 2; DELETE FROM pets WHERE tag = 1; TRUNCATE ONLY base;
		INSERT INTO hollow DEFAULT VALUES`, `VACUUM FULL pets`)
	r.expectChanges("pets", "c  > dog|2|NULL", "u  > dog|2|Rex", "u dog|2|ABSENT > dog|3|Rex", "d cat|1|ABSENT > ")
	r.expectCopies(1, "pets", "base", "heir", "hollow")
	if key := r.log.Table("pets").Key; !slices.Equal(key, []int{1, 0}) {
		t.Errorf("the key is %v", key)
	}
}

func TestValuesAreTheSameFromCopyAndStream(t *testing.T) {
	t.Parallel()
	const row = `E'a\tb\n\\N\r\b\f\x0b é', '\N', '', '\x005c', '2031-02-03', '2031-02-03 04:05:06.7+08', '-1 day 2 hours',
		0.1::float8 + 0.2, 12.5, '{{"a b",NULL}}'`
	r := newRig(t, `CREATE TABLE v (id int PRIMARY KEY, a text, b text, c text, d bytea, e date, f timestamptz, g interval, h float8,
		i money, j text[]);
		INSERT INTO v VALUES (1, `+row+`)`)
	for _, setting := range []string{"DateStyle = 'German'", "TimeZone = 'Asia/Tokyo'", "IntervalStyle = iso_8601", "bytea_output = escape",
		"extra_float_digits = -5", "quote_all_identifiers = on", "default_transaction_read_only = on", "statement_timeout = 1"} {
		r.db.Exec(t, "ALTER ROLE "+r.user+" SET "+setting)
	}
	r.mirror()
	r.live(`INSERT INTO v VALUES (2, ` + row + `)`)
	const want = "|a\tb\n\\N\r\b\f\v é|\\N||\\x005c|2031-02-03|" +
		"2031-02-02 20:05:06.7+00|-1 days +02:00:00|0.30000000000000004|$12.50|{{\"a b\",NULL}}"
	if got := r.log.Rows("v"); !slices.Equal(got, []string{"1" + want, "2" + want}) {
		t.Errorf("got %q", got)
	}
}

func TestAnotherEncoding(t *testing.T) {
	t.Parallel()
	db := testenv.Postgres(t).NewDatabase(t, "ENCODING 'WIN1252' LOCALE 'C' TEMPLATE template0")
	r := newRigIn(t, db, `CREATE TABLE a (U&"cl\00e9" text, id serial PRIMARY KEY); INSERT INTO a VALUES (chr(128))`)
	r.mirror()
	r.live(`INSERT INTO a VALUES (chr(255))`)
	if got := fmt.Sprint(r.log.Table("a").Columns[0].Name, r.log.Rows("a")); got != "clé[ÿ|2 €|1]" {
		t.Errorf("got %s", got)
	}
	// This byte is no character, yet the server stores it.
	r.stop()
	r.exec(`INSERT INTO a VALUES (chr(129))`)
	r.expectLost("no form in UTF-8")
	r.log.ForgetPosition()
	_ = r.expectRefusal("public.a", "no form in UTF-8", "correct the value")
	r.exec(`DELETE FROM a WHERE id = 3`)
	r.mirror()
}

func TestDefinition(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN cents AS numeric(9, 2); CREATE TYPE pair AS (m mood, c cents);
		CREATE TABLE d (id serial PRIMARY KEY, a varchar(7) COLLATE "POSIX" NOT NULL DEFAULT 'it''s', b cents, c pair[], e time(3),
		f bool DEFAULT true,
			g int DEFAULT -4, h bit(5), i interval day, j date DEFAULT '2030-01-02', k mood DEFAULT 'sad', l text DEFAULT 'a' || 'b');
		CREATE INDEX by_g ON d (g, a) INCLUDE (b); CREATE INDEX ON d (lower(a))`)
	r.mirror()
	def := r.log.Table("d")
	var got []string
	for _, c := range def.Columns {
		text := fmt.Sprintf("%s %s %s %d %d %d %s",
			c.Type.Kind, c.Type.Native, c.Type.Base, c.Type.Length, c.Type.Precision, c.Type.Scale, c.Type.Collation)
		if c.Default != nil {
			text += "=" + string(c.Default.Data)
		} else if c.ComputedDefault {
			text += "=?"
		}
		got = append(got, strings.TrimSpace(text))
	}
	for _, user := range def.Types {
		got = append(got, fmt.Sprint(user.Name, " ", user.Form, user.Labels, len(user.Fields)))
	}
	want := []string{
		"int integer int4 4 0 0 =?",
		"text character varying(7) varchar 7 0 0 POSIX=it's",
		`decimal "public"."cents" numeric 0 9 2`,
		`array "public"."pair"[] _pair 0 0 0`,
		"time time(3) without time zone time 0 0 3",
		"bool boolean bool 0 0 0 =t",
		"int integer int4 4 0 0 =-4",
		"bits bit(5) bit 5 0 0",
		"interval interval day interval 0 0 6",
		"date date date 0 0 0 =2030-01-02",
		`enum "public"."mood" mood 0 0 0 =sad`,
		"text text text 0 0 0 =?",
		"public.cents domain[] 0",
		"public.mood enum[sad glad] 0",
		"public.pair composite[] 2",
	}
	if !slices.Equal(got, want) || fmt.Sprint(def.Indexes) != "[{by_g [7 2]}]" {
		t.Errorf("got %q and %v", got, def.Indexes)
	}
	// Rows alone define nothing.
	r.offline(`INSERT INTO d DEFAULT VALUES`)
	if version := r.log.Table("d").Version; version != def.Version {
		t.Errorf("the version went from %d to %d", def.Version, version)
	}
}

func TestLargeUnchangedValues(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE keyed (id int PRIMARY KEY, body text); CREATE TABLE whole (n int, body text);
		ALTER TABLE whole REPLICA IDENTITY FULL;
		INSERT INTO keyed VALUES (1, `+large+`); INSERT INTO whole SELECT * FROM keyed`)
	r.mirror()
	r.live(`UPDATE keyed SET id = 2; UPDATE whole SET n = 2`)
	r.live(`CREATE TABLE big (body text)`)
	r.live(`INSERT INTO big VALUES ('a'), (repeat('xy', 1e6::int)), ('b')`)
	body := r.db.Value(t, "SELECT "+large)
	r.expectChanges("keyed", "u 1|ABSENT > 2|ABSENT")
	r.expectChanges("whole", "u 1|"+body+" > 2|"+body)
}

func TestGeneratedColumns(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE plain (id int PRIMARY KEY);
		CREATE TABLE g (id int PRIMARY KEY, area numeric(6, 1) GENERATED ALWAYS AS (w * h) STORED, w numeric, h int,
			body text, size int GENERATED ALWAYS AS (length(body)) STORED, tail text GENERATED ALWAYS AS (right(body, 0)) STORED);
		CREATE FUNCTION two() RETURNS int IMMUTABLE RETURN 2;
		CREATE FUNCTION doubled(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN n * two(); END';
		CREATE TABLE whole (n int, twice int GENERATED ALWAYS AS (doubled(n)) STORED); ALTER TABLE whole REPLICA IDENTITY FULL;
		CREATE TABLE mixed (id int PRIMARY KEY, body text, sum int GENERATED ALWAYS AS (id + length(body)) STORED);
		INSERT INTO g (id, w, h, body) VALUES (1, 1.25, 3, `+large+`); INSERT INTO mixed VALUES (1, `+large+`)`)
	r.mirror()
	r.live(`INSERT INTO g (id, w, h, body) SELECT n, n / 7.0, nullif(n % 3, 0), repeat('x', n % 2) FROM generate_series(2, 700) n;
		INSERT INTO plain VALUES (1);
		UPDATE g SET h = 5 WHERE id = 1; INSERT INTO whole VALUES (1), (2); UPDATE whole SET n = 3 WHERE n = 1;
		DELETE FROM whole WHERE n = 2`)
	r.offline(`ALTER TABLE g RENAME w TO width`, `UPDATE g SET width = 2 WHERE id < 4; DELETE FROM g WHERE id = 5`,
		`UPDATE mixed SET id = 2`)
	r.expectCopies(1, "g", "whole")
}

func TestTablesWithoutIdentity(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE bare (n int); CREATE TABLE late (n int PRIMARY KEY DEFERRABLE);
		CREATE TABLE mute (n int PRIMARY KEY); ALTER TABLE mute REPLICA IDENTITY NOTHING;
		CREATE TABLE parts (n int) PARTITION BY LIST (n); CREATE TABLE part PARTITION OF parts DEFAULT;
		ALTER TABLE parts REPLICA IDENTITY FULL;
		CREATE TABLE keyed (n int PRIMARY KEY); CREATE UNLOGGED TABLE scratch (n int)`)
	r.mirror()
	tables := []string{"bare", "late", "mute", "parts"}
	each := func(statement string) (script string) {
		for _, table := range tables {
			script += fmt.Sprintf(statement, table)
		}
		return script
	}
	r.live(each("INSERT INTO %s VALUES (1), (2);"))
	r.expectCopies(1, tables...)
	r.expectWarning(`ALTER TABLE ONLY "public"."part" REPLICA IDENTITY FULL`, "public.mute has no usable", "public.scratch is not mirrored")
	r.exec(each("UPDATE %s SET n = n + 2;"))
	testenv.Eventually(t, r.compare)

	r.exec(`ALTER TABLE keyed DROP CONSTRAINT keyed_pkey; ALTER TABLE bare ADD PRIMARY KEY (n)`)
	r.expectWarning("public.keyed has no usable")
	r.live(`INSERT INTO keyed VALUES (1), (1); DELETE FROM bare WHERE n = 3`)
	r.exec(`UPDATE keyed SET n = 2`)
	testenv.Eventually(t, r.compare)
	if r.log.Table("bare").InsertsOnly || !r.log.Table("keyed").InsertsOnly || strings.Contains(r.log.Warnings(), "public.bare") {
		t.Errorf("the tables didn't change places: %s", r.log.Warnings())
	}

	r.capture.Stop()
	r.options.FullReplicaIdentity = true
	r.mirror()
	copies := r.log.Copies("parts")
	r.live(each("DELETE FROM %s WHERE n = 4;"))
	r.expectCopies(copies, "parts")
	r.expectChanges("parts", "c  > 1", "c  > 2", "d 4 > ")
}

func TestResetStatisticsHideNoUpdate(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE bare (n int); INSERT INTO bare VALUES (1)`)
	r.mirror()
	r.capture.Stop()
	r.exec(`UPDATE bare SET n = 2`)
	const updates = `SELECT pg_stat_get_tuples_updated('bare'::regclass)`
	testenv.Eventually(t, func() error { return r.db.Expect(updates, "1") })
	r.db.Exec(t, `SELECT pg_stat_reset()`)
	testenv.Eventually(t, func() error { return r.db.Expect(updates, "0") })
	r.start()
	testenv.Eventually(t, r.compare)
}

// Copies are pinned while a keyless table is being written, so a row that is lost or doubled shows.
func TestCopiesUnderLoad(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE entries (n int); CREATE TABLE quit (); CREATE TABLE other (n int PRIMARY KEY)`)
	written := make(chan error)
	go func() {
		written <- r.db.Run(`DO $$ BEGIN WHILE NOT EXISTS (SELECT FROM quit) LOOP
			INSERT INTO entries VALUES (1); PERFORM pg_sleep(0.001); COMMIT; END LOOP; END $$`)
	}()
	r.start()
	for copies := 1; copies <= 4; copies++ {
		testenv.Eventually(t, func() error {
			if r.log.Copies("entries") < copies || len(r.log.Wanted()) > 0 {
				return fmt.Errorf("copy %d hasn't ended", copies)
			}
			return nil
		})
		if copies < 4 {
			r.log.Want("entries")
		}
	}
	r.exec(`INSERT INTO quit DEFAULT VALUES`)
	if err := <-written; err != nil {
		t.Fatal(err)
	}
	r.check()
}

// The server is private, since an open transaction would hold up every other test's slots.
func TestStreamGoesOnWhileACopyWaits(t *testing.T) {
	t.Parallel()
	r := newRigOn(t, testenv.StartPostgres(t, "fsync=off"),
		`CREATE TABLE a (n int PRIMARY KEY); CREATE TABLE b (n int PRIMARY KEY); CREATE TABLE c (n int PRIMARY KEY)`)
	r.mirror()
	writer := r.connect()
	if _, err := writer.Exec(t.Context(), `BEGIN; INSERT INTO public.a VALUES (1)`); err != nil {
		t.Fatal(err)
	}
	r.log.Want("a")
	testenv.Eventually(t, func() error { return r.db.Expect(`SELECT count(*) FROM pg_replication_slots WHERE temporary`, "1") })
	r.exec(`INSERT INTO b VALUES (1)`)
	testenv.Eventually(t, func() error { return containsParts(fmt.Sprint(r.log.Rows("b")), []string{"1"}) })
	r.expectCopies(1, "a")
	if _, err := writer.Exec(t.Context(), `COMMIT`); err != nil {
		t.Fatal(err)
	}
	r.check()
	r.expectCopies(2, "a")
}

// hookedLog calls a function before each record.
type hookedLog struct {
	replicator.Log
	before func(*schema.Record)
}

func (l hookedLog) Append(record *schema.Record) error {
	l.before(record)
	return l.Log.Append(record)
}

type hookedSource struct {
	replicator.Source
	before func(*schema.Record)
}

func (s hookedSource) Capture(ctx context.Context, host replicator.Host) error {
	host.Log = hookedLog{host.Log, s.before}
	return s.Source.Capture(ctx, host)
}

func TestTableAlteredDuringTheCopyIsNotReadFromThatSnapshot(t *testing.T) {
	t.Parallel()
	setup := `CREATE TABLE a (n int PRIMARY KEY); INSERT INTO a VALUES (1);`
	for i := range replicator.MaxReaders { // which are read along with a
		setup += fmt.Sprintf("CREATE TABLE a%d (n int PRIMARY KEY);", i)
	}
	r := newRig(t, setup+`CREATE TABLE b (n int PRIMARY KEY); CREATE TABLE c (n int PRIMARY KEY); INSERT INTO b VALUES (1);
		INSERT INTO c VALUES (1)`)
	r.capture = r.log.Start(t, hookedSource{r.source(), func(record *schema.Record) {
		if record.Op == schema.CopyBegin && record.Table.Name.Local == "a" {
			// A rewritten table is empty to an older snapshot.
			if err := r.db.Run(`ALTER TABLE b ALTER n TYPE bigint; DROP TABLE c`); err != nil {
				t.Error(err)
			}
		}
	}})
	r.check()
	r.expectCopies(1, "a", "b")
}

func TestExclusions(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE people (id int PRIMARY KEY, secret text DEFAULT 'hidden', name text); CREATE TABLE skipped (n int);
		INSERT INTO people VALUES (1)`)
	r.options.Filter = replicator.Filter{Tables: []string{"p*", "typo"}, ExcludeColumns: []string{"people.id"}}
	_ = r.expectRefusal("id is part of the key of public.people")
	r.options.Filter.ExcludeColumns = []string{"*.secret*"}
	r.mirror()
	r.offline(`INSERT INTO people VALUES (2)`, `ALTER TABLE people ADD secret2 text DEFAULT 'hidden', REPLICA IDENTITY FULL`,
		`UPDATE people SET name = 'x'`)
	r.expectWarning(`"typo" matches no table`)
	for _, record := range r.log.Records() {
		if stored, _ := json.Marshal(record.Table); strings.Contains(string(record.Before)+string(record.After)+string(stored), "hidden") {
			t.Errorf("record %d has an excluded value", record.Seq)
		}
	}
	r.expectCopies(1, "people")
	r.exec(`ALTER TABLE people RENAME secret TO known; INSERT INTO people VALUES (3)`)
	r.capture.CatchUp(t)
	if len(r.log.Table("people").Columns) != 2 {
		t.Error("a renamed column is no longer excluded")
	}
	r.capture.Stop()
	r.options.Filter = replicator.Filter{}
	r.mirror()
}
