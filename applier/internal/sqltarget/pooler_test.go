package sqltarget_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/testenv"
)

// pooled returns a rig whose target is behind a PgBouncer.
func pooled(t *testing.T, mode testenv.PoolMode, settings ...string) *rig {
	t.Parallel()
	r := newRig(t, onPostgres)
	r.options.URL = r.server.URLVia(testenv.StartPooler(t, r.server.Server, mode, settings...).Addr())
	return r
}

// neighbour is another client of the target's pool. It returns the last row of what it runs.
func (r *rig) neighbour() (run func(sql string) string) {
	conn, err := pgconn.Connect(r.Context(), r.options.URL+"?application_name=neighbour")
	r.must(err)
	r.Cleanup(func() { _ = conn.Close(context.Background()) })
	return func(sql string) (last string) {
		r.Helper()
		results, err := conn.Exec(r.Context(), sql).ReadAll()
		r.must(err)
		for _, row := range results[len(results)-1].Rows {
			last = fmt.Sprintf("%s", row)
		}
		return last
	}
}

// numbered returns rows of a key and a text, enough for loaders.
func numbered(text string) []string {
	rows := make([]string, 4000)
	for i := range rows {
		rows[i] = fmt.Sprintf("%d|%s", i+1, text)
	}
	return rows
}

func TestTargetBehindAPooler(t *testing.T) {
	t.Parallel()
	for name, pool := range map[string]struct {
		mode     testenv.PoolMode
		settings []string
	}{
		"session":                    {testenv.PoolSession, nil},
		"one connection":             {testenv.PoolTransaction, []string{"default_pool_size=1"}},
		"new backend at each commit": {testenv.PoolTransaction, []string{"server_lifetime=0"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := pooled(t, pool.mode, pool.settings...)
			_, err := r.target().Inspect(r.Context())
			r.must(err)
			items := table(1, "items", "id int key", "name text")
			postings := table(2, "postings", "n int")
			r.must(r.check(items))
			r.copy(items, numbered("a")...)
			r.expect("SELECT count(*) FROM items", "4000")
			r.copy(postings, "1", "1", "2")
			for _, name := range []string{"b", "c"} {
				r.Commit(update(items, "", "1|"+name), remove(postings, "1"), insert(postings, "3"))
				r.expect("SELECT name FROM items WHERE id = 1", name)
			}
			r.stop()
			wider := altered(items, "id int key", "name text", "n int")
			r.Commit(define(wider), insert(wider, "0|z|5"))
			r.expect("SELECT n FROM items WHERE id = 0 UNION ALL SELECT n FROM postings", "5", "2", "3", "3")
			r.copy(wider, numbered("d|7")...)
			r.expect("SELECT count(*), min(name), min(n) FROM items", "4000|d|7")
			r.stop()
			r.must(r.target().Release(r.Context(), r.Owner))
			r.has("SELECT log FROM _rowrelay_checkpoints")
		})
	}
}

func TestPooledBackendIsLeftAsItWasFound(t *testing.T) {
	r := pooled(t, testenv.PoolTransaction, "default_pool_size=1")
	visitor := r.server.NewUser(t)
	r.exec("CREATE SCHEMA theirs", "CREATE TABLE items (id int PRIMARY KEY, name text, seen text)",
		`CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
			NEW.seen = concat_ws(' ', current_user, current_schema, current_setting('bytea_output'), current_setting('synchronous_commit'));
			RETURN NEW; END$$`,
		"CREATE TRIGGER see BEFORE INSERT OR UPDATE ON items FOR EACH ROW EXECUTE FUNCTION see()",
		"ALTER DATABASE "+r.server.Name+" SET synchronous_commit = off")
	other := r.neighbour()
	other(`CREATE TEMP TABLE items (n int); PREPARE write1 AS SELECT 1; SELECT pg_advisory_lock(1);
		SET search_path = theirs; SET session_replication_role = replica; SET bytea_output = escape; SET statement_timeout = '9s';
		SET default_transaction_isolation = serializable; SET default_transaction_read_only = on; SET ROLE ` + visitor)
	const state = `SELECT pg_backend_pid(), current_user,
		(SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings WHERE name !~ '^plpgsql'),
		(SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_class WHERE relpersistence = 't'),
		(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())`
	before := other(state)

	items := table(1, "items", "id int key", "name text")
	r.copy(items, "1|a")
	r.catchUp()
	r.Commit(update(items, "", "1|b"))
	r.expect("SELECT name, seen FROM public.items", "b|postgres public hex local")
	// A new leader has nobody to end.
	r.run = nil
	r.Commit(insert(items, "2|c"))
	r.expect("SELECT count(*) FROM public.items", "2")
	if after := other(state); after != before {
		t.Errorf("the other client's session was\n%s\nand is\n%s", before, after)
	}
}

func TestNewLeaderBehindAPooler(t *testing.T) {
	r := pooled(t, testenv.PoolTransaction)
	// The role that this user becomes may not end the user's sessions.
	user := r.server.NewUser(t)
	owner := r.server.NewUser(t)
	r.exec("GRANT "+owner+" TO "+user, "ALTER ROLE "+user+" SET role = "+owner, "GRANT ALL ON SCHEMA public TO "+owner)
	r.options.URL = strings.Replace(r.options.URL, "postgres:"+testenv.Password, user+":"+testenv.Password, 1)
	postings := table(1, "postings", "n int")
	r.copy(postings, "1")
	r.catchUpAndStop()

	// The old leader holds the rows.
	r.Commit(insert(postings, "2"), remove(postings, "1"))
	old, wake := r.freezeBeforeCommit()
	r.expect("SELECT n FROM postings", "2")
	wake()
	_ = old.Failure(t)
	r.stop()

	// The old leader is between transactions, where it holds nothing. It must not get as far as a row.
	freezes := make(chan bool, 1)
	reached := make(chan bool, 1)
	woken := make(chan struct{})
	r.intercept = func(w *rowbatch.Write, send func() error) error {
		if len(freezes) > 0 && strings.HasPrefix(w.SQL, "BEGIN") {
			reached <- true
			<-woken
		} else if len(freezes) > 0 && w.Layout != nil {
			t.Error("the old leader writes a row")
		}
		return send()
	}
	r.catchUp()
	old = r.run
	r.run = nil
	r.intercept = nil
	freezes <- true
	r.Commit(insert(postings, "3"))
	<-reached
	r.catchUp()
	close(woken)
	r.mentions(old.Failure(t).Error(), "taken over")
	r.expect("SELECT n FROM postings", "2", "3")
}

func TestWaitBehindAPoolerIsShown(t *testing.T) {
	r := pooled(t, testenv.PoolTransaction)
	items := table(1, "items", "id int key", "n int")
	r.copy(items, "1|0")
	r.catchUp()
	r.hold("BEGIN", "LOCK items")
	r.Commit(update(items, "", "1|1"))
	_, cure, _ := strings.Cut(r.waitsFor("a lock on table items"), "run: ")
	r.exec(cure)
	r.expect("SELECT n FROM items", "1")
}

func TestPoolOfOneSessionIsRefused(t *testing.T) {
	r := pooled(t, testenv.PoolSession, "default_pool_size=1")
	r.neighbour()("SELECT 1") // which keeps the connection
	r.options.URL += "?connect_timeout=2"
	_, err := r.target().Inspect(r.Context())
	if !errors.Is(err, pgdb.ErrPoolIsFull) || fault.Of(err) != nil {
		t.Errorf("a pool that others have filled is an outage, got: %v", err)
	}
	r.exec("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity " +
		"WHERE application_name = 'neighbour' AND datname = current_database()")
	_, err = r.target().Inspect(r.Context())
	r.finds(err, "PgBouncer", "pool_size")
}
