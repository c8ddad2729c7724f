package postgres

import (
	"strings"
	"testing"

	"rowrelay/internal/fault"
	"rowrelay/testenv"
)

func TestUnloggedPartition(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE p (n int PRIMARY KEY, v text) PARTITION BY RANGE (n);
		CREATE TABLE kept PARTITION OF p FOR VALUES FROM (0) TO (10)`)
	r.mirror()
	r.live(`CREATE UNLOGGED TABLE fleeting PARTITION OF p DEFAULT; INSERT INTO p VALUES (1), (11), (12)`)
	r.expectWarning(`ALTER TABLE "public"."fleeting" SET LOGGED`)
	for _, change := range []string{`INSERT INTO p VALUES (13)`, `UPDATE p SET n = 2 WHERE n = 11`, `DELETE FROM p WHERE n = 12`} {
		r.exec(change)
		r.eventuallyInStep()
	}
	r.offline(`TRUNCATE fleeting`)
	copies := r.log.Copies("p")
	r.live(`UPDATE kept SET v = 'streamed'`)
	r.expectCopies(copies, "p")
	r.live(`INSERT INTO p VALUES (14); ALTER TABLE fleeting SET LOGGED`)
	if r.log.Table("p").InsertsOnly || strings.Contains(r.log.Warnings(), "fleeting") {
		t.Errorf("the cure didn't take: %s", r.log.Warnings())
	}
}

// eventuallyInStep allows for the statistics of the rig's sessions, which no barrier waits for.
func (r *rig) eventuallyInStep() {
	r.Helper()
	testenv.Eventually(r, func() error {
		r.capture.CatchUp(r)
		return r.compare()
	})
}

func TestForeignPartition(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE p (n int) PARTITION BY RANGE (n); CREATE TABLE near PARTITION OF p FOR VALUES FROM (0) TO (10)`)
	file := r.db.Value(t, `SELECT current_setting('data_directory') || '/' || current_database()`)
	r.db.Exec(t, `CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw`, `COPY (SELECT 11) TO '`+file+`'`,
		`CREATE FOREIGN TABLE far PARTITION OF p DEFAULT SERVER files OPTIONS (filename '`+file+`')`)
	r.mirror()
	r.db.Exec(t, `SET application_name = 'rowrelay test'; COPY (SELECT 12) TO '`+file+`'`)
	r.check()
	r.expectWarning("public.far is foreign", "select the other partitions")

	r.capture.Stop()
	r.options.Filter.Tables = []string{"near"}
	r.mirror()
	r.live(`INSERT INTO p VALUES (1)`)
	if rows := r.log.Rows("near"); len(rows) != 1 || strings.Contains(r.log.Warnings(), "foreign") {
		t.Errorf("near has %v, and the warnings are %s", rows, r.log.Warnings())
	}
}

func TestChangesThatNothingCounts(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE bare (n int); INSERT INTO bare VALUES (1); CREATE TABLE keyed (n int PRIMARY KEY)`)
	r.db.Exec(t, "ALTER DATABASE "+r.db.Name+" SET track_counts = off")
	r.mirror()
	r.live(`SET ROLE NONE; SET track_counts = off; UPDATE bare SET n = 2`)
	r.expectWarning("track_counts is off")
	r.expectCopies(1, "keyed")

	r.capture.Stop()
	r.exec(`SET ROLE NONE; SET track_counts = off; UPDATE bare SET n = 3`, "ALTER DATABASE "+r.db.Name+" RESET track_counts")
	r.mirror()
}

// cure runs the statements of a refusal as a DBA.
func (r *rig) cure(refusal error) {
	r.Helper()
	_, statements, _ := strings.Cut(fault.Of(refusal).Cure, "run: ")
	r.db.Exec(r, statements)
}

func (r *rig) expectLack(parts ...string) error {
	r.Helper()
	r.capture.CatchUp(r)
	lack := r.log.Lack()
	if lack == nil {
		r.Fatalf("nothing is lacking; the warnings are %s", r.log.Warnings())
	}
	if err := containsParts(lack.Error(), parts); err != nil {
		r.Fatal(err)
	}
	return lack
}

func (r *rig) expectWhole() {
	r.Helper()
	r.check()
	if lack := r.log.Lack(); lack != nil {
		r.Fatal(lack)
	}
}

func TestTableOfAnotherOwnerIsLacking(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneTable)
	r.mirror()
	r.db.Exec(t, `CREATE SCHEMA theirs; CREATE TABLE theirs.b (n int PRIMARY KEY); INSERT INTO theirs.b VALUES (1);
		INSERT INTO a VALUES (7)`)
	lack := r.expectLack("theirs.b is not mirrored")
	r.expectChanges("a", "c  > 7")
	r.cure(lack)
	r.expectWhole()
}

func TestTableThatIsNamedMustBeMirrored(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneTable, `CREATE UNLOGGED TABLE scratch (n int PRIMARY KEY); CREATE TABLE b (n int PRIMARY KEY)`,
		`CREATE PUBLICATION theirs FOR TABLE a`)
	r.options.Publication = "theirs"
	r.options.Filter.Tables = []string{"*"}
	if _, err := r.source().Check(t.Context()); err != nil {
		t.Fatalf("a wildcard is refused: %v", err)
	}
	r.options.Filter.Tables = []string{"a", "public.b", "scratch"}
	if _, err := r.source().Check(t.Context()); fault.Of(err) == nil {
		t.Fatalf("the check found %v", err)
	}
	r.cure(r.expectRefusal("public.scratch is not mirrored, since it writes no WAL", "public.b is not mirrored"))
	r.cure(r.expectRefusal("public.scratch is not mirrored, since the publication theirs lacks it"))
	r.mirror()
	r.exec(`ALTER PUBLICATION theirs DROP TABLE b`, `INSERT INTO b VALUES (1)`)
	r.cure(r.expectLack("public.b is not mirrored"))
	r.expectWhole()
}
