package sqltarget_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/sqlite"
)

// stands checks what a new connection finds.
func (r *rig) stands(want string) {
	r.Helper()
	standing, err := r.target().Standing(r.Context(), r.Owner)
	r.must(err)
	got := "no checkpoint"
	if standing.Checkpoint != nil {
		got = fmt.Sprintf("at %d, missing %v, staged %v", standing.Checkpoint.Seq, standing.Missing, standing.Staged)
	}
	if got != want {
		r.Fatalf("the standing is %q, want %q", got, want)
	}
}

func TestStanding(t *testing.T) {
	conform(t, func(r *rig) {
		r.stands("no checkpoint")
		r.catchUp()
		r.stands("at 0, missing [], staged []")
		r.another().stands("no checkpoint")

		items := table(1, "Items", "id int key", "copy int")
		old := table(2, "old", "id int key")
		r.copy(items, "1|1")
		r.copy(old)
		r.Commit(beginCopy(items), read(items, "1|2"))
		r.catchUp()
		r.stands("at 10, missing [], staged [1]")
		r.mentions(fmt.Sprint(r.Staged()), "[1]")

		r.Commit(endCopy(items), dropped(old))
		r.catchUp()
		r.stands("at 13, missing [], staged []")
		r.mentions(fmt.Sprint(r.Staged()), "[]")

		r.stop()
		r.exec(`DROP TABLE "Items"`, "DROP TABLE old")
		r.stands("at 13, missing [1], staged []")
	})
}

func TestRefusedMergeStaysStaged(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec("CREATE TABLE seats (id int PRIMARY KEY, place int UNIQUE)")
		r.copy(table(1, "seats", "id int key", "place int"), "1|1", "2|1")
		_ = r.faults(false, "seats")
		r.mentions(fmt.Sprint(r.Staged()), "[1]")
		r.stands("at 5, missing [], staged [1]")
	})
}

func TestStandingMakesNoFile(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	target, err := sqlite.New(applier.DatabaseOptions{URL: "sqlite:" + filepath.Join(folder, "copy.db")})
	if err != nil {
		t.Fatal(err)
	}
	standing, err := target.Standing(t.Context(), applier.Owner{})
	files, _ := os.ReadDir(folder)
	if err != nil || standing.Checkpoint != nil || len(files) > 0 {
		t.Fatalf("got %v and %v, and the files %v", standing, err, files)
	}
}
