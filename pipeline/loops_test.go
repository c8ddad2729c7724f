package pipeline

import (
	"fmt"
	"strings"
	"testing"

	"rowrelay/applier"
	"rowrelay/config"
	"rowrelay/pipeline/check"
	"rowrelay/pipeline/status"
	"rowrelay/testenv"
)

// linking is a pipeline with a data folder and a supervisor of its own, which hasn't been started.
func linking(t *testing.T, from, to *testenv.Database, tables ...string) *harness {
	target := config.Target{Name: "out", URL: to.URL()}
	target.Existing = applier.Replace
	return &harness{t: t, source: from, folder: t.TempDir(), settings: config.Pipeline{
		Name:    from.Name + "_to_" + to.Name,
		Source:  config.Source{URL: from.URL(), Tables: tables},
		Targets: []config.Target{target},
	}}
}

func (h *harness) mirror() *harness {
	h.t.Helper()
	h.start()
	h.catchUp()
	return h
}

func (h *harness) awaitRefusal(words ...string) {
	h.t.Helper()
	h.await("a refusal with "+strings.Join(words, ", "), func(status status.Pipeline) bool {
		return containsAll(status.Targets[0].Error, words)
	})
}

func (h *harness) expectCheck(words ...string) (text string) {
	h.t.Helper()
	text = strings.Join(check.Run(h.t.Context(), []config.Pipeline{h.settings}, check.Options{})[1].Errors, "\n")
	if !containsAll(text, words) || words == nil && text != "" {
		h.t.Errorf("the check found %q, want %q", text, words)
	}
	return text
}

func containsAll(text string, words []string) bool {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

func expectNoBookkeeping(t *testing.T, db *testenv.Database) {
	t.Helper()
	const count = `SELECT count(*) FROM information_schema.tables WHERE table_name LIKE '_rowrelay%' AND table_schema = `
	must(t, db.Expect(count+"'"+db.Name+"'", "0"))
}

const createK = `CREATE TABLE k (id int PRIMARY KEY); INSERT INTO k VALUES (1)`

func TestASelectedTableOfTheSourceIsNeverWritten(t *testing.T) {
	t.Parallel()
	for _, engine := range []testenv.Engine{testenv.EngineMySQL, testenv.EngineMariaDB} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			server := testenv.Shared(t, engine)
			shop := server.NewDatabase(t)
			sales := server.NewDatabase(t)
			replica := server.NewDatabase(t)
			shop.Exec(t, createK)
			pipeline := func(tables ...string) *harness {
				h := linking(t, shop, replica, tables...)
				h.settings.Targets[0].URL = replica.URLVia(testenv.NewProxy(t, server.Addr()).Addr())
				return h
			}
			const refusal = "itself a selected table of the source"

			renamed := pipeline()
			renamed.settings.Targets[0].TargetSchema = shop.Name
			for _, h := range []*harness{pipeline("k", replica.Name+".*"), renamed} {
				h.expectCheck(refusal)
				h.start()
				h.awaitRefusal(refusal)
				h.stop()
			}
			expectNoBookkeeping(t, shop)
			expectNoBookkeeping(t, replica)

			h := pipeline("k", sales.Name+".*")
			h.expectCheck()
			h.mirror()
			sales.Exec(t, `CREATE TABLE audit (note text); INSERT INTO audit VALUES ('one row')`)
			h.awaitRefusal(refusal, sales.Name+".audit")
			h.stop()
			h.settings.Source.ExcludeTables = []string{"audit"}
			shop.Exec(t, `INSERT INTO k VALUES (2)`)
			h.mirror()
			must(t, replica.Expect(`SELECT count(*) FROM k`, "2"))
			must(t, sales.Expect(`SELECT * FROM audit`, "one row"))
			expectNoBookkeeping(t, sales)
		})
	}
}

func TestALoopIsRefusedUntilItsFirstLinkIsRemoved(t *testing.T) {
	t.Parallel()
	a := testenv.Postgres(t).NewDatabase(t)
	b := testenv.MySQL(t).NewDatabase(t)
	c := testenv.Postgres(t).NewDatabase(t)
	a.Exec(t, createK)
	// The later link is added upstream, so the first has to pass the news on.
	b.Exec(t, createK)
	bc := linking(t, b, c).mirror()
	ab := linking(t, a, b).mirror()
	ca := linking(t, c, a)
	ca.start()
	ca.awaitRefusal("would close a loop", ab.settings.Name, bc.settings.Name)
	linking(t, b, a).expectCheck("would close a loop", ab.settings.Name)

	a.Exec(t, `INSERT INTO k VALUES (2)`)
	ab.catchUp()
	bc.catchUp()
	must(t, c.Expect(`SELECT count(*) FROM k`, "2"))

	_, err := ab.Remove(ab.settings.Name, Removal{})
	must(t, err)
	b.Exec(t, `INSERT INTO k VALUES (3)`)
	testenv.Eventually(t, func() error { return a.Expect(`SELECT count(*) FROM k`, "3") })
}

func TestOppositePipelinesGoOnUntilATableClosesALoop(t *testing.T) {
	t.Parallel()
	a, b := testenv.MySQL(t).NewDatabase(t), testenv.Postgres(t).NewDatabase(t)
	a.Exec(t, `CREATE TABLE of_a (id int PRIMARY KEY)`)
	b.Exec(t, `CREATE TABLE of_b (id int PRIMARY KEY)`)
	ab, ba := linking(t, a, b, "of_a", "k*").mirror(), linking(t, b, a, "of_b", "k*").mirror()
	a.Exec(t, createK)
	ba.awaitRefusal("would close a loop", "public.k")
	a.Exec(t, `INSERT INTO k VALUES (2)`)
	ab.catchUp()
	must(t, b.Expect(`SELECT count(*) FROM k`, "2"))
}

func TestOneLinkOfALoopGivesWayWhenAllStartAtOnce(t *testing.T) {
	t.Parallel()
	for _, size := range []int{2, 3} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			var databases []*testenv.Database
			for range size {
				db := testenv.Postgres(t).NewDatabase(t)
				db.Exec(t, `CREATE TABLE n (v int); ALTER TABLE n REPLICA IDENTITY FULL; INSERT INTO n VALUES (1)`)
				databases = append(databases, db)
			}
			var links []*harness
			for i, db := range databases {
				links = append(links, linking(t, db, databases[(i+1)%size]))
				links[i].start()
			}
			head := -1
			testenv.Eventually(t, func() error {
				for i, h := range links {
					if strings.Contains(h.status().Targets[0].Error, "would close a loop") {
						head = (i + 1) % size
						return nil
					}
				}
				return fmt.Errorf("none of %d pipelines is refused", size)
			})
			databases[head].Exec(t, `INSERT INTO n VALUES (2)`)
			for i := range size - 1 {
				links[(head+i)%size].catchUp()
			}
			for _, db := range databases {
				must(t, db.Expect(`SELECT v FROM n ORDER BY v`, "1", "2"))
			}
		})
	}
}

func TestALoopIsSeenByAUserWhoMayNotReadTheBookkeeping(t *testing.T) {
	t.Parallel()
	for engine, grants := range map[testenv.Engine]string{
		testenv.EnginePostgres: `ALTER ROLE $user REPLICATION; GRANT SELECT ON k TO $user; CREATE PUBLICATION kept FOR TABLE k`,
		testenv.EngineMySQL:    `GRANT REPLICATION SLAVE, REPLICATION CLIENT, RELOAD ON *.* TO $user; GRANT SELECT ON k TO $user`,
	} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			server := testenv.Shared(t, engine)
			a, b := testenv.Postgres(t).NewDatabase(t), server.NewDatabase(t)
			a.Exec(t, createK)
			linking(t, a, b).mirror().stop()
			user := b.NewUser(t)
			b.Exec(t, strings.ReplaceAll(grants, "$user", user))
			from := func(to *testenv.Database) *harness {
				h := linking(t, b, to, "k")
				h.settings.Source.URL = b.URLAs(user, testenv.Password)
				if engine == testenv.EnginePostgres {
					h.settings.Source.Publication = "kept"
				}
				return h
			}
			from(server.NewDatabase(t)).expectCheck()
			if engine == testenv.EngineMySQL {
				_, cure, _ := strings.Cut(from(a).expectCheck("may not see", "GRANT SELECT"), "run: ")
				b.Exec(t, cure)
			}
			from(a).expectCheck("would close a loop")
		})
	}
}

func TestTheLinkOfALostDataFolderIsWithdrawnByHand(t *testing.T) {
	t.Parallel()
	for _, engine := range []testenv.Engine{testenv.EnginePostgres, testenv.EngineMySQL} {
		a, b := testenv.Postgres(t).NewDatabase(t), testenv.Shared(t, engine).NewDatabase(t)
		a.Exec(t, createK)
		linking(t, a, b).mirror().stop()
		where := fmt.Sprintf("%d): ", b.Server.Port)
		_, cure, _ := strings.Cut(linking(t, b, a).expectCheck("would close a loop", "run in its target (", where), where)
		if engine == testenv.EnginePostgres {
			linking(t, b, a).expectCheck("database " + b.Name + " on port")
		}
		b.Exec(t, cure)
		linking(t, b, a).expectCheck()
	}
}
