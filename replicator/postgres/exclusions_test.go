package postgres

import (
	"fmt"
	"strings"
	"testing"

	"rowrelay/replicator"
)

const usersAndCards = `CREATE TABLE users (id int PRIMARY KEY, name text, pw text DEFAULT 'hunter2'); INSERT INTO users VALUES (1, 'ann');
	CREATE TABLE cards (n int PRIMARY KEY, pan text); INSERT INTO cards VALUES (1, 'hunter2')`

func newExcludingRig(t *testing.T, setup ...string) *rig {
	r := newRig(t, append([]string{usersAndCards}, setup...)...)
	r.options.Filter = replicator.Filter{ExcludeColumns: []string{"users.pw"}, ExcludeTables: []string{"cards"}}
	return r
}

// meanwhile runs scripts while nothing captures, and then catches up.
func (r *rig) meanwhile(scripts ...string) {
	r.Helper()
	if r.capture != nil {
		r.capture.Stop()
	}
	r.exec(scripts...)
	r.start()
	r.capture.CatchUp(r)
}

// expectColumns takes tables and their columns by turns, and also checks that no excluded value is in the log.
func (r *rig) expectColumns(pairs ...string) {
	r.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := r.log.Columns(pairs[i]); got != pairs[i+1] {
			r.Errorf("%s has the columns %q, want %q", pairs[i], got, pairs[i+1])
		}
	}
	if found := r.log.Find("hunter2"); found != "" {
		r.Errorf("an excluded value is in %s", found)
	}
}

func TestATableThatOnlyLooksLikeAnExcludedOneIsMirrored(t *testing.T) {
	t.Parallel()
	r := newExcludingRig(t)
	r.meanwhile()
	r.meanwhile(`CREATE TABLE skillets (n int PRIMARY KEY, pan text); CREATE TABLE cards2 (LIKE cards); INSERT INTO cards2 TABLE cards`)
	r.expectColumns("skillets", "n pan")
}

func TestAnExclusionIsCheckedWhenItIsFirstGiven(t *testing.T) {
	t.Parallel()
	r := newExcludingRig(t, `CREATE TABLE parted (n int PRIMARY KEY) PARTITION BY RANGE (n); CREATE TABLE part PARTITION OF parted DEFAULT`)
	r.options.Filter.ExcludeColumns = []string{"Users.PW"}
	_ = r.expectRefusal(`"Users.PW" matches no column`, `the nearest is "users.pw"`)
	if _, err := r.source().Check(t.Context()); err == nil || !strings.Contains(err.Error(), "Users.PW") {
		t.Errorf("the check gave %v", err)
	}
	r.options.Filter.ExcludeColumns = []string{"users.pw"}
	r.meanwhile()
	r.meanwhile(`DROP TABLE cards`)
	r.expectWarning(`"cards" matches no table`)
	r.capture.Stop()
	r.options.Filter.ExcludeTables = []string{"cards", "part"}
	_ = r.expectRefusal("the partition public.part, whose rows are mirrored with public.parted")
}

func TestAnExclusionFollowsRenames(t *testing.T) {
	t.Parallel()
	r := newExcludingRig(t)
	r.meanwhile()
	r.meanwhile(`ALTER TABLE users RENAME pw TO pw2; ALTER TABLE cards RENAME TO vault; INSERT INTO users VALUES (2)`,
		`CREATE SCHEMA away; ALTER TABLE users SET SCHEMA away; ALTER TABLE away.users RENAME TO people`,
		`INSERT INTO vault VALUES (2, 'hunter2')`)
	r.expectWarning("away.people.pw2 is left out", "public.vault is left out")

	r.stop()
	r.db.Exec(t, `SELECT pg_drop_replication_slot('`+r.slot()+`')`)
	r.log.ForgetPosition()
	r.meanwhile(`ALTER TABLE away.people RENAME pw2 TO pw3; ALTER TABLE vault RENAME TO safe`)
	r.expectColumns("people", "id name", "safe", "")

	// The catalog can't say what the rows of a table that is gone were called.
	r.meanwhile(`CREATE TABLE passing (LIKE away.people INCLUDING ALL)`)
	r.meanwhile(`ALTER TABLE passing RENAME pw3 TO pw4; INSERT INTO passing VALUES (1)`, `DROP TABLE passing`)
	r.expectColumns()

	r.capture.Stop()
	r.options.Filter = replicator.Filter{}
	r.mirror()
}

func TestAnExclusionFollowsIntoCopies(t *testing.T) {
	t.Parallel()
	r := newExcludingRig(t, `CREATE TABLE admins (id int PRIMARY KEY, name text, pw text)`,
		`CREATE TABLE heir (extra int) INHERITS (users); INSERT INTO heir (id) VALUES (7)`,
		`CREATE TABLE audit (n int PRIMARY KEY, was users[], card cards)`,
		`INSERT INTO audit SELECT 1, ARRAY[u], c FROM ONLY users u, cards c`,
		`CREATE TABLE _users_new (LIKE users); ALTER TABLE _users_new RENAME pw TO secret; INSERT INTO _users_new SELECT * FROM users`)
	r.meanwhile()
	r.expectColumns("admins", "id name pw", "heir", "id name extra", "audit", "n", "_users_new", "id name")

	const fill = `; INSERT INTO %s SELECT * FROM ONLY users`
	r.meanwhile(`CREATE TABLE alike (LIKE users INCLUDING ALL)`+fmt.Sprintf(fill, "alike"),
		`CREATE TABLE altered (LIKE users INCLUDING ALL)`+fmt.Sprintf(fill, "altered")+
			`; ALTER TABLE altered RENAME pw TO code; ALTER TABLE altered DROP name, ADD age int`,
		`ALTER TABLE alike ADD loud text GENERATED ALWAYS AS (pw || '!') STORED`,
		`CREATE TABLE queried AS SELECT pw, now() AS at, id FROM users`,
		`CREATE TABLE cards2 (LIKE cards); INSERT INTO cards2 SELECT * FROM cards`,
		`CREATE TABLE admins_copy (LIKE admins INCLUDING ALL)`,
		`CREATE TABLE posts (id int PRIMARY KEY, name text, body text DEFAULT '')`,
		`CREATE TABLE logins (id int PRIMARY KEY, day date, pw text)`)
	r.expectColumns("alike", "id name", "altered", "id age", "queried", "at id", "cards2", "",
		"admins_copy", "id name pw", "posts", "id name body", "logins", "id day pw")

	r.meanwhile(`CREATE TABLE next (LIKE users INCLUDING ALL)` + fmt.Sprintf(fill, "next") + `; DROP TABLE users CASCADE`)
	r.expectColumns("next", "id name")

	r.expectWarning(`add "!public.queried.pw" to the excluded columns`)
	r.options.Filter.ExcludeColumns = append(r.options.Filter.ExcludeColumns, "!public.queried.pw")
	r.meanwhile()
	if got := r.log.Columns("queried"); got != "pw at id" || r.log.Columns("alike") != "id name" {
		t.Errorf("the spared table has %q", got)
	}
}

func TestAnExclusionHoldsForPartitions(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE parted (n int PRIMARY KEY, a text, b text) PARTITION BY RANGE (n);
		CREATE TABLE part PARTITION OF parted DEFAULT; INSERT INTO parted VALUES (1, 'hunter2', 'hunter2')`)
	r.options.Filter.ExcludeColumns = []string{"parted.a", "part.b"}
	r.meanwhile()
	r.meanwhile(`ALTER TABLE parted DETACH PARTITION part`)
	r.expectColumns("parted", "n", "part", "n")
}

func TestAnExclusionHoldsInToolsTablesThatOtherPatternsMatch(t *testing.T) {
	t.Parallel()
	r := newExcludingRig(t, `CREATE TABLE _users_new AS SELECT * FROM users`)
	r.options.Filter = replicator.Filter{ExcludeColumns: []string{"users.pw", "*.name"}, ExcludeTables: []string{"cards", "_*_gho"}}
	r.meanwhile(`CREATE TABLE _other_gho ()`)
	r.meanwhile(`ALTER TABLE cards RENAME TO vault; CREATE TABLE _vault_gho AS SELECT * FROM vault`)
	r.meanwhile(`DROP TABLE vault; ALTER TABLE _vault_gho RENAME TO vault`)
	r.expectColumns("_users_new", "id", "vault", "")
}

func TestTheTablesOfPgRepackAreNotMirrored(t *testing.T) {
	t.Parallel()
	r := newExcludingRig(t, `CREATE SCHEMA repack; CREATE TABLE repack.log_2024 (n int PRIMARY KEY)`)
	r.db.Exec(t, `CREATE PUBLICATION everything FOR ALL TABLES`)
	r.options.Publication = "everything"
	r.meanwhile()
	oid := r.db.Value(t, `SELECT 'users'::regclass::oid`)
	work := strings.ReplaceAll(`CREATE TABLE repack.log_OID (id bigserial PRIMARY KEY, pk int, row users);
		CREATE TABLE repack.table_OID AS SELECT * FROM users; INSERT INTO repack.log_OID (row) SELECT u FROM users u`, "OID", oid)
	r.meanwhile(work, strings.ReplaceAll(`DROP TABLE repack.log_OID, repack.table_OID`, "OID", oid), work,
		`CREATE TABLE passing AS SELECT * FROM users; CREATE TABLE passing2 AS SELECT * FROM cards`, `DROP TABLE passing, passing2`)
	r.expectColumns("log_2024", "n")
	for _, record := range r.log.Records() {
		if record.Table != nil && strings.HasSuffix(record.Table.Name.Local, oid) {
			t.Fatalf("the log has %s", record.Table.Name)
		}
	}
}

func TestAnExclusionFollowsAColumnThatAQuerySelects(t *testing.T) {
	t.Parallel()
	r := newExcludingRig(t, `CREATE TABLE orders (n int PRIMARY KEY, buyer int); INSERT INTO orders VALUES (1, 1)`)
	r.meanwhile()
	r.meanwhile(`CREATE TABLE aliased AS SELECT id AS who, pw FROM users`,
		`CREATE TABLE orders_wide AS SELECT o.*, pw FROM orders o JOIN users ON id = buyer`,
		`CREATE TABLE grouped AS SELECT pw, count(*) FROM users GROUP BY pw`,
		`CREATE TABLE keyed AS SELECT id AS who, pw FROM users; ALTER TABLE keyed ADD PRIMARY KEY (who)`,
		`CREATE TABLE numbered AS SELECT pw FROM users; ALTER TABLE numbered ADD n serial PRIMARY KEY`,
		`CREATE TABLE preset AS SELECT id, pw FROM users; ALTER TABLE preset ADD PRIMARY KEY (id);
		ALTER TABLE preset ALTER id SET DEFAULT 0`,
		`CREATE TABLE watts AS SELECT 1 AS lamp, 60 AS pw`)
	r.expectColumns("aliased", "who", "orders_wide", "n buyer", "grouped", "count", "keyed", "who", "numbered", "n", "preset", "id",
		"watts", "lamp pw")
}

func TestAnOrdinaryTableKeepsAColumnThatHasAnExcludedName(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE notes (id int PRIMARY KEY, tag text, body text); INSERT INTO notes VALUES (1, 'a', 'hunter2')`)
	r.options.Filter.ExcludeColumns = []string{"notes.body"}
	r.meanwhile()
	r.meanwhile(`CREATE TABLE posts (id serial PRIMARY KEY, tag text, title text, body text)`,
		`CREATE TABLE comments (id int PRIMARY KEY, body text)`,
		`CREATE TABLE pages (id int PRIMARY KEY, tag int, body text)`,
		`CREATE TABLE mails (id int PRIMARY KEY, tag text, body text NOT NULL)`,
		`CREATE TABLE old_notes (id int PRIMARY KEY, body text)`,
		`CREATE TABLE tagged (LIKE notes, PRIMARY KEY (tag)); INSERT INTO tagged TABLE notes`)
	r.expectColumns("posts", "id tag title body", "comments", "id body", "pages", "id tag body", "mails", "id tag body",
		"old_notes", "id", "tagged", "id tag")

	// No catalog shows the model as it was copied.
	r.meanwhile(`ALTER TABLE notes DROP tag`, `CREATE TABLE spare (LIKE notes INCLUDING ALL); INSERT INTO spare TABLE notes`,
		`ALTER TABLE notes ADD day date`)
	r.expectColumns("spare", "id")
}

func TestATableThatNeedsAColumnWhichAnExclusionFollowedToIsLeftOut(t *testing.T) {
	t.Parallel()
	r := newExcludingRig(t)
	r.meanwhile()
	r.meanwhile(`CREATE TABLE lone AS SELECT pw FROM users`, `CREATE TABLE later AS SELECT id, pw FROM users`,
		`CREATE TABLE blocked (pw text PRIMARY KEY); INSERT INTO blocked VALUES ('x')`)
	r.expectColumns("lone", "", "blocked", "", "later", "id")
	r.expectWarning("public.lone is left out", "public.blocked is left out", `add "!public.blocked.pw" to the excluded columns`)
	r.meanwhile(`ALTER TABLE later ADD PRIMARY KEY (pw); INSERT INTO later VALUES (2, 'hunter2!')`, `INSERT INTO blocked VALUES ('y')`)
	r.expectColumns("later", "")
	r.meanwhile(`ALTER TABLE later DROP CONSTRAINT later_pkey, ADD PRIMARY KEY (id)`)
	r.expectColumns("later", "id")

	r.options.Filter.ExcludeColumns = append(r.options.Filter.ExcludeColumns, "!public.blocked.pw")
	r.meanwhile()
	r.expectColumns("blocked", "pw")
}

func TestATableWithAnExcludedKeyStopsNothingOnceItIsDropped(t *testing.T) {
	t.Parallel()
	r := newExcludingRig(t)
	r.db.Exec(t, `CREATE PUBLICATION everything FOR ALL TABLES`)
	r.options.Publication = "everything"
	r.options.Filter.ExcludeColumns = []string{"users.pw", "*.pan"}
	r.meanwhile()
	r.capture.Stop()
	r.exec(`CREATE TABLE named (pan text PRIMARY KEY, day date); INSERT INTO named VALUES ('hunter2')`)
	_ = r.expectRefusal("pan is part of the key of public.named")
	r.meanwhile(`CREATE TABLE followed (pw text PRIMARY KEY); INSERT INTO followed SELECT pw FROM users`, `DROP TABLE named, followed`)
	r.expectColumns("users", "id name")
}
