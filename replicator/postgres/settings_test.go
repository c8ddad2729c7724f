package postgres

import (
	"fmt"
	"strings"
	"testing"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/schema"
	"rowrelay/testenv"
)

// follow runs the statements that end a message.
func (r *rig) follow(message string) {
	r.Helper()
	_, cure, found := strings.Cut(message, "run: ")
	if !found {
		r.Fatalf("no statement in %q", message)
	}
	r.db.Exec(r, cure)
}

// finding returns the one warning of a check that has these words.
func (r *rig) finding(parts ...string) string {
	r.Helper()
	report, err := r.source().Check(r.Context())
	for _, warning := range report.Warnings {
		if containsParts(warning, parts) == nil && err == nil {
			return warning
		}
	}
	r.Fatalf("want %q, got %q: %v", parts, report.Warnings, err)
	return ""
}

func (r *rig) needsVersion(major int) {
	if pgdb.Version(r.connect()) < major {
		r.Skip("it needs PostgreSQL ", major)
	}
}

func TestSettingsOfTheRoleAndTheURLChangeNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE a (n int PRIMARY KEY, b bytea, x text GENERATED ALWAYS AS (xmlelement(name b, b)::text) STORED,
			m money DEFAULT 1.5, at timestamptz DEFAULT '2024-01-02 03:04Z', f float8 DEFAULT 0.1::float8 + 0.2,
			i interval DEFAULT '1 day');
		INSERT INTO a SELECT n, 'abc' FROM generate_series(1, 3) n;
		DO $$ BEGIN FOR n IN 1..30 LOOP
			EXECUTE format('CREATE TABLE w%s (n int PRIMARY KEY, %s)', n,
				(SELECT string_agg('c' || c || ' int', ',') FROM generate_series(1, 40) c));
		END LOOP; END $$`)
	for _, setting := range []string{
		"xmlbinary = hex", "temp_file_limit = 0", "work_mem = 64", "enable_indexscan = off", "enable_hashjoin = off",
		"enable_nestloop = off",
		"default_transaction_read_only = on", "default_transaction_deferrable = on", "default_transaction_isolation = serializable",
		"synchronous_commit = off", "wal_sender_timeout = 1", "logical_decoding_work_mem = 64", "transform_null_equals = on",
		"client_min_messages = debug2", "track_activities = off", "plan_cache_mode = force_generic_plan", "client_encoding = latin1",
	} {
		r.db.Exec(t, fmt.Sprintf("ALTER ROLE %s IN DATABASE %s SET %s", r.user, r.db.Name, setting))
	}
	r.options.URL += "?replication=database&Default_Transaction_Read_Only=on&options=-c%20bytea_output%3Descape%20-c%20DateStyle%3DGerman"
	r.mirror()
	r.live(`INSERT INTO a VALUES (4, 'abcd'); ALTER TABLE w1 ADD d date DEFAULT '2024-01-02'; INSERT INTO w1 VALUES (1)`)
}

func TestPlannerSettingsHideNoRowFromAFilteredCopy(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.needsVersion(15)
	r.exec(`CREATE FUNCTION bound() RETURNS int IMMUTABLE LANGUAGE sql RETURN 100;
		CREATE TABLE a (n int PRIMARY KEY CHECK (n < bound())); INSERT INTO a VALUES (50);
		CREATE OR REPLACE FUNCTION bound() RETURNS int IMMUTABLE LANGUAGE sql RETURN 10;
		CREATE PUBLICATION theirs FOR TABLE a WHERE (n > 20); ALTER ROLE CURRENT_USER SET constraint_exclusion = on`)
	r.options.Publication = "theirs"
	r.mirror()
}

func TestDefaultRole(t *testing.T) {
	t.Parallel()
	for name, setup := range map[string]string{
		"that has no rights": ``,
		"that owns the tables": `ALTER ROLE $user NOINHERIT; REVOKE $role FROM $user; GRANT $role TO $user;
			ALTER TABLE a OWNER TO $role`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, oneTable)
			names := strings.NewReplacer("$user", r.user, "$role", r.db.NewUser(t))
			r.db.Exec(t, names.Replace(`GRANT $role TO $user; ALTER ROLE $user SET role = $role;`+setup))
			if setup != "" {
				_, err := r.source().Check(t.Context())
				cure, _, _ := strings.Cut(fmt.Sprint(err), "; or ")
				r.follow(cure)
			}
			r.mirror()
			r.db.Exec(t, `INSERT INTO a VALUES (2)`)
			r.check()
			// It has to end the capture's sessions.
			if err := r.source().Remove(t.Context(), r.log.Resume().Metadata); err != nil {
				t.Fatal(err)
			}
			r.expectUntouched()
			_ = r.capture.Failure(t)
		})
	}
}

func TestLimitOnTemporaryFilesHasACure(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.db.Exec(t, "ALTER DATABASE "+r.db.Name+" SET temp_file_limit = 0")
	s := r.source().(*source)
	sort := func() error {
		conn, err := pgdb.Connect(t.Context(), s.config)
		if err != nil {
			return err
		}
		defer pgdb.Close(conn)
		_, err = conn.Exec(t.Context(), "SET work_mem = 64; SELECT FROM generate_series(1, 9000) n ORDER BY -n")
		return s.provider.Explain(t.Context(), err)
	}
	r.follow(fmt.Sprint(sort()))
	if err := sort(); err != nil {
		t.Error(err)
	}
}

func TestCatalogTextWithNoFormInUTF8(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	legacy := r.db.Name + "_ascii"
	r.db.Exec(t, "CREATE DATABASE "+legacy+" TEMPLATE template0 ENCODING SQL_ASCII LOCALE 'C'")
	defer r.db.Exec(t, "DROP DATABASE "+legacy+" (FORCE)")
	r.options.URL = strings.Replace(r.db.URL(), r.db.Name, legacy, 1)
	conn, err := pgdb.Connect(t.Context(), r.source().(*source).config)
	if err != nil {
		t.Fatal(err)
	}
	defer pgdb.Close(conn)
	checkAfter := func(sql string) error {
		if _, err := conn.Exec(t.Context(), sql); err != nil {
			t.Fatal(err)
		}
		_, err := r.source().Check(t.Context())
		return err
	}
	err = checkAfter(`CREATE TABLE public.sizes (n int PRIMARY KEY, v text DEFAULT E'gro\xdf');
		CREATE TABLE public.fine (v text DEFAULT 'é')`)
	if fault.Of(err) == nil || !strings.HasSuffix(err.Error(), `look at "public.sizes"`) {
		t.Fatal(err)
	}
	if err := checkAfter(`ALTER TABLE public.sizes ALTER v SET DEFAULT 'groß'`); err != nil {
		t.Error(err)
	}
}

func TestIdleTimeoutSparesTheSlotOfAFirstCopy(t *testing.T) {
	t.Parallel()
	newRig(t).needsVersion(18)
	r := newRigOn(t, testenv.StartPostgres(t, "idle_replication_slot_timeout=3s"), oneTable)
	r.finding("idle_replication_slot_timeout is 3s", "ALTER SYSTEM SET idle_replication_slot_timeout = 0")
	const slot = `SELECT coalesce(invalidation_reason, 'valid') FROM pg_replication_slots`
	slowly := func(record *schema.Record) {
		if record.Op != schema.Read {
			return
		}
		begun := r.db.Value(t, "SELECT now()::text")
		testenv.Eventually(t, func() error { return r.db.Expect("SELECT (now() - '"+begun+"' > '4s')::text", "true") })
		r.db.Exec(t, "CHECKPOINT")
	}
	r.capture = r.log.Start(t, hookedSource{r.source(), slowly})
	r.check()
	r.stop()
	testenv.Eventually(t, func() error {
		r.db.Exec(t, "CHECKPOINT")
		return r.db.Expect(slot, "idle_timeout")
	})
	r.expectLost("idle_replication_slot_timeout")
}

// expectOutage returns a check's only error, which may pass by itself and yet has a cure.
func (r *rig) expectOutage(cure string) string {
	r.Helper()
	_, err := r.source().Check(r.Context())
	if !fault.HasCure(err) || fault.Of(err) != nil || strings.Contains(err.Error(), "\n") || !strings.Contains(err.Error(), cure) {
		r.Fatalf("want one outage with the cure %q, got: %v", cure, err)
	}
	return err.Error()
}

func TestDatabaseThatAllowsNoConnections(t *testing.T) {
	t.Parallel()
	r, other := newRig(t, oneTable), newRig(t)
	other.db.Exec(t, "ALTER DATABASE "+r.db.Name+" ALLOW_CONNECTIONS false")
	other.follow(r.expectOutage("ALLOW_CONNECTIONS"))
	r.mirror()
}

func TestKeyWithTwoCodesLosesNoRow(t *testing.T) {
	t.Parallel()
	// This № sorts before あ, and the one that UTF-8 converts to sorts after it.
	r := newRigIn(t, testenv.Postgres(t).NewDatabase(t, "ENCODING 'EUC_JP' LOCALE 'C' TEMPLATE template0"),
		`CREATE TABLE a (k text PRIMARY KEY);
		INSERT INTO a SELECT convert_from(code, 'EUC_JP') || n FROM unnest('{\\x8fa2f1,\\xa4a2}'::bytea[]) code, generate_series(1, 3) n`)
	report, err := r.source().Check(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	sampler, err := report.OpenSampler(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer sampler.Close()
	rows := 0
	count := func(schema.Row) error {
		rows++
		return nil
	}
	for from := new(replicator.Cursor); !from.Done && err == nil; {
		err = sampler.Read(t.Context(), report.Tables[0], from, 2, count)
	}
	if err != nil || rows != 6 {
		t.Fatalf("got %d rows, want 6: %v", rows, err)
	}
}

func TestHiddenCatalogs(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneTable, "CREATE TABLE keyless (n int)")
	r.db.Exec(t, "REVOKE SELECT ON pg_roles, pg_locks, pg_stat_activity, pg_database, pg_stat_replication FROM PUBLIC")
	for _, needed := range []string{"pg_roles", "pg_locks, pg_stat_activity;"} {
		_, err := r.source().Check(t.Context())
		if fault.Of(err) == nil || !strings.Contains(err.Error(), needed) {
			t.Fatal(err)
		}
		r.follow(err.Error())
	}
	if _, err := r.source().Check(t.Context()); err != nil {
		t.Fatal(err)
	}
	r.mirror()
}
