package sqltarget_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/feedtest"
	"rowrelay/internal/fault"
	"rowrelay/schema"
	"rowrelay/testenv"
)

// checkRows tries rows in batches of two, and returns the findings.
func (r *rig) checkRows(table *schema.Table, rows ...[]string) (warnings string, err error) {
	r.Helper()
	return r.checkSource(sourceRows{table: rows})
}

func (r *rig) checkSource(source sourceRows) (warnings string, err error) {
	r.Helper()
	tables := slices.SortedFunc(maps.Keys(source), func(a, b *schema.Table) int { return cmp.Compare(a.ID, b.ID) })
	check, err := r.target().CheckRows(r.Context(), r.Owner, tables)
	r.must(err)
	defer check.Close()
	for _, table := range tables {
		_, err := source.Read(table, func(rows []schema.Row) error { return check.Try(r.Context(), table, rows) })
		r.must(err)
	}
	r.must(check.(applier.Rereader).Reread(r.Context(), source))
	all, err := check.Findings()
	return strings.Join(all, "\n"), err
}

// sourceRows implements [applier.Rows].
type sourceRows map[*schema.Table][][]string

func (sourceRows) IsWhole(*schema.Table) bool { return true }

func (s sourceRows) Read(table *schema.Table, emit func([]schema.Row) error) (bool, error) {
	for batch := range slices.Chunk(asRows(s[table]), 2) {
		if err := emit(batch); err != nil {
			return false, err
		}
	}
	return true, nil
}

func asRows(rows [][]string) (all []schema.Row) {
	for _, row := range rows {
		all = append(all, feedtest.Row(row...))
	}
	return all
}

func (r *rig) finds(err error, words ...string) {
	r.Helper()
	if fault.Of(err) == nil {
		r.Fatalf("want a fault that mentions %q, got: %v", words, err)
	}
	r.mentions(err.Error(), words...)
}

// followCures runs, as the administrator, each statement that ends a finding.
func (r *rig) followCures(findings error) {
	r.Helper()
	var done []string
	for line := range strings.Lines(findings.Error()) {
		_, cure, has := strings.Cut(strings.TrimSpace(line), "run: ")
		if has && !slices.Contains(done, cure) {
			done = append(done, cure)
			r.server.Exec(r.T, cure)
		}
	}
}

// asNewUser has the target log in as a user with no rights but these, in which USER stands for its name.
func (r *rig) asNewUser(grants ...string) {
	user := r.server.NewUser(r.T)
	for _, grant := range grants {
		r.server.Exec(r.T, strings.NewReplacer("USER", user, "DB", r.server.Name).Replace(grant))
	}
	r.options.URL = r.server.URLAs(user, testenv.Password)
}

func TestCheckFindsEachColumnThatNothingFills(t *testing.T) {
	conform(t, func(r *rig) {
		counted := map[string]string{onPostgres: "serial", onSQLite: "int DEFAULT 1 NOT NULL"}[r.engine]
		if r.isMySQL() {
			counted = "int NOT NULL AUTO_INCREMENT UNIQUE"
		}
		r.exec("CREATE TABLE people (id int PRIMARY KEY, tenant int NOT NULL, region varchar(9) NOT NULL, stamp int NOT NULL DEFAULT 7, " +
			"counted " + counted + ", twice int GENERATED ALWAYS AS (id * 2) STORED)")
		people := table(1, "people", "id int key")
		err := r.check(people)
		r.finds(err, "column tenant", "column region", "NOT NULL")
		if lines := strings.Count(err.Error(), "\n") + 1; lines != 2 {
			r.Fatalf("want two findings, got: %v", err)
		}
		if r.engine == onSQLite {
			return
		}
		r.followCures(err)
		r.must(r.check(people))
		r.copy(people, "1")
		r.expect("SELECT id, stamp, counted FROM people", "1|7|1")
	})
}

func TestCheckLeavesAColumnToATrigger(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE people (id int PRIMARY KEY, tenant int NOT NULL, region int NOT NULL)")
		if r.isMySQL() {
			r.exec("CREATE TRIGGER fill BEFORE INSERT ON people FOR EACH ROW SET NEW.tenant = 4")
		} else {
			r.exec("CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.tenant = 4; RETURN NEW; END'",
				"CREATE TRIGGER fill BEFORE INSERT ON people FOR EACH ROW EXECUTE FUNCTION fill()")
		}
		people := table(1, "people", "id int key")
		err := r.check(people)
		r.finds(err, "column region")
		// MariaDB wants a value before the trigger runs.
		if strings.Contains(err.Error(), "column tenant") != (r.engine == onMariaDB) {
			r.Fatalf("got %v", err)
		}
		r.followCures(err)
		r.must(r.check(people))
		r.copy(people, "1")
		r.expect("SELECT id, tenant FROM people", "1|4")
	}, servers...)
}

func TestCheckFindsEachMissingRightInOneRun(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE people (id int PRIMARY KEY, name varchar(20))", "INSERT INTO people VALUES (9, 'old')")
		r.options.Existing = "replace"
		if r.isMySQL() {
			r.asNewUser("GRANT SELECT, INSERT, UPDATE, DELETE, CREATE ON DB.* TO USER")
		} else {
			r.exec("ALTER TABLE people ADD counted serial, ENABLE ROW LEVEL SECURITY",
				"CREATE FUNCTION one() RETURNS int RETURN 1; REVOKE ALL ON FUNCTION one FROM PUBLIC",
				"ALTER TABLE people ADD rank int DEFAULT one()")
			r.asNewUser("GRANT CREATE ON SCHEMA public TO USER", "GRANT SELECT ON people TO USER")
		}
		people := table(1, "people", "id int key", "name short", "added int")
		far := table(2, "far", "id int key")
		far.Name.Namespace = r.server.Name + "x"
		if r.isMySQL() {
			r.Cleanup(func() { r.exec("DROP DATABASE IF EXISTS " + far.Name.Namespace) })
		}
		err := r.check(people, far)
		if r.isMySQL() {
			r.finds(err, "lacks ALTER", "lacks DROP", "CREATE on the target's database "+far.Name.Namespace)
		} else {
			r.finds(err, "INSERT, UPDATE, DELETE", "row-level security", "only its owner", "SEQUENCE", "FUNCTION",
				"no schema "+far.Name.Namespace)
		}
		r.followCures(err)
		r.must(r.check(people, far))
		r.copy(people, "1|ann|2")
		r.copy(far, "3")
		r.expect("SELECT id, name, added FROM people", "1|ann|2")
		r.must(r.check(people, far))
	}, servers...)
}

func TestCheckFindsMissingExtensionsAndTakenNames(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TYPE taken AS ENUM ('a')", "CREATE VIEW seen AS SELECT 1 AS id")
		r.asNewUser("GRANT CREATE ON SCHEMA public TO USER")
		mail := table(1, "mail", "id int key", "address text")
		citext := schema.Name{Namespace: "public", Local: "citext"}
		mail.Columns[1].Type = schema.Type{Kind: schema.Text, Native: `"public"."citext"`, Base: "citext", Defined: &citext}
		mail.Types = []schema.UserType{{Name: citext, Form: schema.ExtensionForm, Extension: "citext"}}
		err := r.check(mail, table(2, "taken", "id int key"), table(3, "seen", "id int key"))
		r.finds(err, "run: CREATE EXTENSION", "type public.taken", "public.seen")
		r.followCures(err)
		r.must(r.check(mail))
		r.has("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
		r.copy(mail, "1|Ann")
		r.expect("SELECT address FROM mail", "Ann")
	}, onPostgres)
}

func TestCheckTakesNoWriteLockOfSQLite(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE own (id int)", "CREATE INDEX taken ON own (id)", "CREATE TABLE people (id int PRIMARY KEY)")
		// Had the check taken the write lock, it would wait for this transaction.
		writing, err := r.db.Begin()
		r.must(err)
		defer func() { r.must(writing.Rollback()) }()
		_, err = writing.Exec("INSERT INTO own VALUES (1)")
		r.must(err)
		people := table(2, "people", "id int key")
		r.finds(r.check(table(1, "taken", "id int key"), people), "index taken")
		_, err = r.checkRows(people, []string{"1"})
		r.must(errors.Join(err, r.target().CheckTriggers(r.Context(), r.Owner.Pipeline, r.Source())))
	}, onSQLite)
}

func TestCheckNamesTheIndexesThatWontBeMade(t *testing.T) {
	conform(t, func(r *rig) {
		notes := table(1, "notes", "id int key", "body json", "title short")
		for _, column := range notes.Columns[1:] {
			notes.Indexes = append(notes.Indexes, schema.Index{Name: "by_" + column.Name, Columns: []schema.ColumnID{column.ID}})
		}
		notes.OtherIndexes = []string{"by_lower"}
		warnings, err := r.target().Check(r.Context(), r.Owner.Pipeline, []*schema.Table{notes})
		r.must(err)
		if len(warnings) != 1 {
			r.Fatalf("want one warning, got %q", warnings)
		}
		r.mentions(warnings[0], ": by_lower of public.notes, by_body of public.notes;")
	}, onPostgres)
}

func TestCheckNamesTheValuesThatAColumnRefuses(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE people (id int PRIMARY KEY, name varchar(3) DEFAULT 'x', age smallint, " +
			"score decimal(4,3), city varchar(20) NOT NULL)")
		if r.isMySQL() { // with no temporary tables
			r.asNewUser("GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP ON DB.* TO USER")
		}
		people := table(1, "people", "id int key", "name long", "age int", "score numeric", "city short")
		rows := [][]string{
			{"1", "ann", "32767", "9.999", "a"},
			{"2", "bert", "32768", "10.000", null},
			{"3", strings.Repeat("é", 100), "-32768", "-9.999", "c"},
		}
		_, err := r.checkRows(people, rows...)
		r.finds(err, `column name: the value is longer`,
			`in 2 rows: (id=2) with "bert", (id=3) with "`+strings.Repeat("é", 60)+`"... (200 bytes)`,
			`column age`, `1 row: (id=2) with "32768"`, `column score`, `1 row: (id=2) with "10.000"`, `column city`, `(id=2) with NULL`)
		r.followCures(err)
		_, err = r.checkRows(people, rows...)
		r.must(err)
		r.Copy(people, asRows(rows)...)
		r.exec("INSERT INTO people (id, city) VALUES (9, '')")
		r.has("SELECT name FROM people", "x")
		r.exec("DELETE FROM people")
		r.expect("SELECT id, age FROM people", "1|32767", "2|32768", "3|-32768")
	}, servers...)
}

func TestCheckWidensANumberThatTextFills(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE counts (id int PRIMARY KEY, n smallint)")
		counts := table(1, "counts", "id int key", "n text")
		row := []string{"1", "70000"}
		_, err := r.checkRows(counts, row)
		r.finds(err, "column n", "bigint")
		r.followCures(err)
		r.Copy(counts, feedtest.Row(row...))
		r.expect("SELECT n + 1 FROM counts", "70001")
	}, servers...)
}

func TestCheckNamesTheValuesWithNoEqual(t *testing.T) {
	conform(t, func(r *rig) {
		days := mysqlTable(1, "days", "id int key", "day date")
		rows := [][]string{{"1", "2020-01-01"}}
		r.options.Strict = true
		if warnings, err := r.checkRows(days, rows...); warnings != "" || err != nil {
			r.Fatalf("clean rows got %q, %v", warnings, err)
		}
		for id := range 4 {
			rows = append(rows, []string{fmt.Sprint(id + 2), "1987-06-00"})
		}
		const named = `table shop.days, column day: the value has no equal in the target, in 4 rows, such as (id=2) with "1987-06-00"`
		_, err := r.checkRows(days, rows...)
		r.finds(err, named, "--strict=false")
		r.options.Strict = false
		warnings, err := r.checkRows(days, rows...)
		r.must(err)
		r.mentions(warnings, named)
	}, onPostgres)
}

func TestCheckTriesTheUsersConstraints(t *testing.T) {
	conform(t, func(r *rig) {
		blind := map[string]string{onSQLite: "text COLLATE NOCASE", onPostgres: "citext"}[r.engine]
		if r.isMySQL() {
			blind = "varchar(20) COLLATE utf8mb4_general_ci"
		} else if r.engine == onPostgres {
			r.exec("CREATE EXTENSION citext")
		}
		r.exec("CREATE TABLE tags (name " + blind + " PRIMARY KEY, code int UNIQUE, uses int, CONSTRAINT used CHECK (uses > 0))")
		tags := table(1, "tags", "name short key", "code int", "uses int", "added int")
		rows := [][]string{{"go", null, "1", "0"}, {"c", null, "1", "0"}, {"d", "5", "0", "0"}, {"e", "6", "1", "0"}, {"GO", "7", "1", "0"}}
		_, err := r.checkRows(tags, rows...)
		r.finds(err, "used", `1 row: (name="d")`, `1 row: (name="GO")`)
		r.has("SELECT count(*) FROM tags", "0")
		if !r.isMySQL() {
			return
		}
		r.asNewUser("GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP ON DB.* TO USER")
		warnings, err := r.checkRows(tags, append(rows, []string{"c ", "6", "1", "0"})...)
		r.finds(err, "on (`name`)", `2 rows: (name="GO") with "GO", (name="c ")`, "on (`code`)", `1 row: (name="c ") with "6"`)
		r.mentions(warnings, "CHECK constraints")
		r.followCures(errors.New(warnings))
		_, err = r.checkRows(tags, rows...)
		r.finds(err, "used", `(name="d")`)
	})
}

func TestCheckFindsWhatOnlyPostgresRefuses(t *testing.T) {
	t.Parallel()
	r := rigOn(t, testenv.Postgres(t), "ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
	_, err := r.checkRows(table(1, "words", "id int key", "word text"), []string{"1", "é"}, []string{"2", "雪"})
	r.finds(err, "column word", `1 row: (id=2) with "雪"`)
	seasons := table(4, "seasons", "id int key", "season text")
	season := schema.Name{Namespace: "public", Local: "season"}
	seasons.Columns[1].Type = schema.Type{Kind: schema.Enum, Native: `"public"."season"`, Base: "season", Defined: &season}
	seasons.Types = []schema.UserType{{Name: season, Form: schema.EnumForm, Labels: []string{"雪"}}}
	r.finds(r.check(seasons), "LATIN1", "exclude the columns of that type")

	r.exec("CREATE TABLE parts (id int PRIMARY KEY, counted serial) PARTITION BY RANGE (id)",
		"CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10)")
	_, err = r.checkRows(table(2, "parts", "id int key"), []string{"1"}, []string{"10"})
	r.finds(err, "some partition takes the row", "1 row: (id=10)")
	r.has("SELECT is_called::text FROM parts_counted_seq", "false")

	r.exec("ALTER TABLE parts ADD size int; CREATE TABLE high PARTITION OF parts DEFAULT",
		"ALTER TABLE low ADD UNIQUE (size), ADD CONSTRAINT some_size CHECK (size > 0), ALTER size SET NOT NULL")
	sized := table(2, "parts", "id int key", "size int")
	rows := [][]string{{"1", "5"}, {"10", "5"}, {"11", "5"}, {"12", "0"}, {"13", null}}
	_, err = r.checkRows(sized, rows...)
	r.must(err)
	_, err = r.checkRows(sized, append(rows, []string{"2", "5"}, []string{"3", "0"}, []string{"4", null})...)
	r.finds(err, "low_size_key", "1 row: (id=2)", "some_size", "2 rows: (id=3), (id=4)")

	r.exec("CREATE TABLE lands (id int PRIMARY KEY); INSERT INTO lands VALUES (7)",
		"CREATE TABLE towns (id int PRIMARY KEY, land int REFERENCES lands, near int REFERENCES towns)")
	towns := table(3, "towns", "id int key", "land int", "near int")
	_, err = r.checkRows(towns, []string{"1", "7", "2"}, []string{"2", null, null}, []string{"3", "8", null})
	r.finds(err, "foreign key towns_land_fkey", "1 row: (id=3)")
}

func TestCheckTriesTheDefaultsOfOwnColumnsAndTheRowsThatStay(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE people (id int PRIMARY KEY, code int UNIQUE, level int DEFAULT 0, "+
			"CONSTRAINT ranked CHECK (code > 0 OR level > 0))",
			"INSERT INTO people VALUES (1, -1, 1), (2, 3, 0), (9, 7, 0)")
		r.options.Existing = applier.Keep
		people := table(1, "people", "id int key", "code int")
		// The first keeps its level, and the second takes the code that the last gives up.
		rows := [][]string{{"1", "-1"}, {"3", "3"}, {"2", "2"}}
		_, err := r.checkRows(people, rows...)
		r.must(err)
		_, err = r.checkRows(people, append(rows, []string{"4", "-4"}, []string{"5", "7"})...)
		r.finds(err, "ranked", "1 row: (id=4)", "a row that stays", `is ("9");`)
	})
}

func TestCheckTriesForeignKeysBetweenTables(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE lands (code char(9) PRIMARY KEY); CREATE TABLE towns (id int PRIMARY KEY, land text REFERENCES lands)",
			"CREATE TABLE flags (land char(9) REFERENCES lands); INSERT INTO lands VALUES ('a'), ('gone'); INSERT INTO flags TABLE lands")
		r.options.Existing = applier.Replace
		towns := table(1, "towns", "id int key", "land short")
		lands := table(2, "lands", "code short key")
		source := sourceRows{towns: {{"1", "a "}, {"2", null}, {"3", "c"}, {"4", "A"}}, lands: {{"a"}, {"b"}, {"c"}}}
		_, err := r.checkSource(source)
		r.finds(err, "towns_land_fkey finds no parent", `1 row: (id=4) with "A"`, "public.flags refers to", `is ("gone     ");`)
		r.followCures(err)
		_, err = r.checkSource(source)
		r.must(err)
	}, onPostgres)
}

func TestCheckTriesMySQLsPartitionsAndCuresThatItTakes(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE ranges (id int) PARTITION BY RANGE (id DIV 2) (PARTITION low VALUES LESS THAN (5))",
			"CREATE TABLE lists (id int, kind int) PARTITION BY LIST COLUMNS (kind, id) (PARTITION known VALUES IN ((1, 1), (NULL, 2)))",
			"CREATE TABLE notes (id int AUTO_INCREMENT PRIMARY KEY, body varchar(2) DEFAULT 'x', tag varchar(9) CHARSET latin1, KEY (tag))")
		_, err := r.checkSource(sourceRows{
			table(1, "ranges", "id int key"):            {{"9"}, {"10"}},
			table(2, "lists", "id int key", "kind int"): {{"1", "1"}, {"2", null}, {"3", "1"}},
		})
		r.finds(err, "no partition takes it), in 1 row: (id=10)", "no partition takes it), in 1 row: (id=3)")
		r.options.Strict = true
		notes := table(3, "notes", "id bigint key", "body text", "tag text")
		long := []string{"5000000000", "long", "far too long"}
		_, err = r.checkRows(notes, long, []string{"1", "a", "雪"})
		r.finds(err, "`id` bigint", "`body` longtext", "its index allows", "varchar(9) CHARACTER SET utf8mb4")
		r.followCures(err)
		_, err = r.checkRows(notes, []string{"5000000000", "long", "a"})
		r.must(err)
	}, onMySQL, onMariaDB)
}

func TestCheckCuresALabelThatMySQLsCatalogHides(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE moods (id int PRIMARY KEY, mood enum('ok 🙂', 'bad') NOT NULL, tags set('🙂', 'b'), KEY (mood)) CHARSET utf8mb4")
		moods := table(1, "moods", "id int key", "mood text", "tags text")
		row := []string{"1", "ok 🙂", "🙂,b"}
		_, err := r.checkRows(moods, row)
		r.finds(err, `shows an emoji in a label as "?"`)
		r.followCures(err)
		_, err = r.checkRows(moods, row)
		r.must(err)
	}, onMySQL, onMariaDB)
}

func TestCheckFindsAReadOnlyMySQLAndASmallPacket(t *testing.T) {
	t.Parallel()
	r := rigOn(t, testenv.StartServer(t, testenv.EngineMariaDB, "max_allowed_packet=1048576", "innodb_flush_log_at_trx_commit=0"))
	r.asNewUser("GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP ON DB.* TO USER")
	r.exec("SET GLOBAL read_only = ON")
	files := mysqlTable(1, "files", "id int key", "body blob")
	rows := [][]string{{"1", strings.Repeat("a", 1<<20)}, {"2", strings.Repeat("b", 1<<20+1)}}
	_, tooLarge := r.checkRows(files, rows...)
	r.finds(tooLarge, "max_allowed_packet", "1 row: (id=2)")
	wide := mysqlTable(2, "wide", series(400, "blob", "id int key")...)
	_, packTooLarge := r.checkRows(wide, append([]string{"1"}, slices.Repeat([]string{strings.Repeat("c", 4000)}, 400)...))
	r.finds(packTooLarge, "pack", "max_allowed_packet", "1 row: (id=1)")
	readOnly := r.check(files)
	r.finds(readOnly, "read-only")
	r.followCures(errors.Join(readOnly, tooLarge))
	r.must(r.check(files))
	r.Copy(files, asRows(rows)...)
	r.expect("SELECT length(body) FROM files", "1048576", "1048577")
}
