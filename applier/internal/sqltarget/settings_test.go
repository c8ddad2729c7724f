package sqltarget_test

import (
	"fmt"
	"testing"

	"rowrelay/testenv"
)

// setForUser connects as a new user with these settings, and returns its name.
func (r *rig) setForUser(settings ...string) string {
	user := r.server.NewUser(r.T)
	r.options.URL = r.server.URLAs(user, testenv.Password)
	r.exec("GRANT ALL ON SCHEMA public TO " + user)
	for _, setting := range settings {
		r.exec("ALTER ROLE " + user + " SET " + setting)
	}
	return user
}

func TestPostgresSettingsArePinned(t *testing.T) {
	conform(t, func(r *rig) {
		pins := map[string]string{
			"transform_null_equals": "off", "gin_fuzzy_search_limit": "0", "exit_on_error": "off", "default_table_access_method": "heap",
			"statement_timeout": "0", "lock_timeout": "0", "idle_in_transaction_session_timeout": "0", "idle_session_timeout": "0",
			"transaction_isolation": "read committed", "synchronous_commit": "local", "row_security": "off", "bytea_output": "hex",
			"array_nulls": "on", "xmloption": "content", "intervalstyle": "postgres", "timezone": "UTC", "client_min_messages": "notice",
		}
		r.exec("CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler")
		user := r.setForUser("transform_null_equals = on", "gin_fuzzy_search_limit = 1", "exit_on_error = on",
			"default_table_access_method = other", "statement_timeout = '5s'", "lock_timeout = 1",
			"idle_in_transaction_session_timeout = '5s'",
			"idle_session_timeout = '5s'", "default_transaction_isolation = serializable", "synchronous_commit = off",
			"bytea_output = escape",
			"array_nulls = off", "xmloption = document", "client_min_messages = error")
		r.options.URL += "?intervalstyle=iso_8601&options=-c%20timezone%3DAsia/Tokyo"
		r.exec("CREATE TABLE seen (name text PRIMARY KEY, setting text)", "ALTER TABLE seen OWNER TO "+user,
			"CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.setting = current_setting(NEW.name); RETURN NEW; END$$",
			"CREATE TRIGGER see BEFORE INSERT ON seen FOR EACH ROW EXECUTE FUNCTION see()")
		var names, want []string
		for name, value := range pins {
			names = append(names, name)
			want = append(want, name+"|"+value)
		}
		r.copy(table(1, "seen", "name text key"), names...)
		r.expect("SELECT * FROM seen", want...)
	}, onPostgres)
}

func TestPostgresSettingsThatAreRefusedHaveCures(t *testing.T) {
	conform(t, func(r *rig) {
		inspect := func() error {
			_, err := r.target().Inspect(r.Context())
			return err
		}
		space := r.server.Name + "_space"
		owner := r.server.NewUser(r.T)
		r.server.Exec(r.T, "SET allow_in_place_tablespaces = on", "CREATE TABLESPACE "+space+" LOCATION ''")
		user := r.setForUser("default_tablespace = "+space, "default_transaction_read_only = on")
		r.exec("GRANT "+owner+" TO "+user, "ALTER ROLE "+user+" SET role = "+owner, "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
		for _, cause := range []string{"default_transaction_read_only", "schema public", "default_tablespace"} {
			err := inspect()
			r.mentions(fmt.Sprint(err), cause)
			r.cure(err)
		}
		r.must(inspect())
		r.copy(table(1, "items", "id int key"), "1")
		r.expect("SELECT tableowner, tablespace FROM pg_tables WHERE tablename = 'items'", owner+"|"+space)
	}, onPostgres)
}

func TestLimitOnTemporaryFiles(t *testing.T) {
	conform(t, func(r *rig) {
		r.setForUser("temp_file_limit = 0", "work_mem = '64kB'")
		r.exec("CREATE TABLE items (id int PRIMARY KEY)", "GRANT ALL ON items TO PUBLIC",
			"CREATE FUNCTION spill() RETURNS trigger LANGUAGE plpgsql AS "+
				"$$BEGIN PERFORM count(*) FROM generate_series(1, 20000); RETURN NEW; END$$",
			"CREATE TRIGGER spill BEFORE INSERT ON items FOR EACH ROW EXECUTE FUNCTION spill()")
		items := table(1, "items", "id int key")
		r.copy(items, "1")
		r.cure(r.faults(true, "temp_file_limit"))
		r.expect("SELECT id FROM items", "1")
		r.stop()

		// A superuser's is lifted.
		r.options.URL = r.server.URL() + "?temp_file_limit=0&work_mem=64kB"
		r.Commit(insert(items, "2"))
		r.expect("SELECT id FROM items", "1", "2")
	}, onPostgres)
}

func TestSettingsThatChangeWhileRunning(t *testing.T) {
	t.Parallel()
	r := rigOn(t, testenv.StartPostgres(t, "fsync=off"))
	reload := func(name, value string) {
		r.exec("ALTER SYSTEM SET "+name+" = "+value, "SELECT pg_reload_conf()")
		testenv.Eventually(t, func() error { return r.server.Expect("SHOW "+name, value) })
	}
	r.exec("CREATE TABLE items (id int PRIMARY KEY, seen text DEFAULT current_setting('synchronous_commit'))")
	items := table(1, "items", "id int key")
	r.copy(items, "1")
	r.catchUp()
	reload("synchronous_commit", "off")
	r.Commit(insert(items, "2"))
	r.expect("SELECT * FROM items", "1|on", "2|local")

	// Which triggers fire was decided for the old role.
	reload("session_replication_role", "replica")
	r.Commit(insert(items, "3"))
	r.mentions(r.failure().Error(), "session_replication_role has changed")
	r.expect("SELECT count(*) FROM items", "3")
}

func TestPublishedTargetStaysWritable(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE PUBLICATION everything FOR ALL TABLES", "CREATE TABLE theirs (n int)")
		ours := table(1, "ours", "n int")
		theirs := table(2, "theirs", "n int")
		r.copy(ours, "1", "2")
		r.copy(theirs, "1", "2")
		r.catchUp()
		r.copy(ours, "2", "3")
		r.Commit(remove(ours, "2"))
		r.expect("SELECT n FROM ours", "3")
		r.Commit(remove(theirs, "1"))
		r.cure(r.faults(true, "replica identity"))
		r.expect("SELECT n FROM theirs", "2")

		r.exec("CREATE TABLE parted (n int) PARTITION BY LIST (n)", "CREATE TABLE part PARTITION OF parted DEFAULT")
		parted := table(3, "parted", "n int")
		r.must(r.check(ours))
		err := r.check(parted)
		r.finds(err, "parted", "replica identity")
		r.followCures(err)
		r.must(r.check(parted))
		r.copy(parted, "1", "2")
		r.Commit(remove(parted, "1"))
		r.expect("SELECT n FROM parted", "2")
	}, onPostgres)
}

func TestSearchPathThatNamesTheCatalog(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"pg_temp, pg_catalog, public", "public, pg_catalog"} {
		t.Run(path, func(t *testing.T) {
			conform(t, func(r *rig) {
				r.setForUser("search_path = " + path)
				text := table(1, "text", "id int key")
				notes := table(2, "notes", "id int key", "body text")
				r.must(r.check(text))
				r.copy(text, "1")
				r.copy(notes, "1|a")
				r.Commit(insert(notes, "2|b"))
				r.expect("SELECT * FROM public.notes", "1|a", "2|b")
			}, onPostgres)
		})
	}
}

func TestHiddenCatalogs(t *testing.T) {
	conform(t, func(r *rig) {
		r.setForUser("default_tablespace = pg_default")
		r.exec("REVOKE SELECT ON pg_proc, pg_roles, pg_database, pg_stat_activity, pg_stat_replication FROM PUBLIC")
		_, err := r.target().Inspect(r.Context())
		r.mentions(fmt.Sprint(err), "PostgreSQL's pg_proc;")
		r.cure(err)
		_, err = r.target().Inspect(r.Context())
		r.must(err)
		items := table(1, "items", "id int key")
		r.must(r.check(items))
		r.copy(items, "1")
		r.expect("SELECT id FROM items", "1")
	}, onPostgres)
}
