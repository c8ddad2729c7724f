package excluded_test

import (
	"strings"
	"testing"

	"rowrelay/replicator"
	"rowrelay/replicator/internal/exclusion"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/excluded"
	"rowrelay/replicator/postgres/internal/fake"
)

// log keeps the record that was saved last.
type log struct {
	fake.Warnings
	record []byte
}

func (l *log) SetExclusions(record []byte) { l.record = record }

func open(t *testing.T, l *log, identity string) *excluded.Tracker {
	t.Helper()
	filter := replicator.Filter{ExcludeColumns: []string{"users.pw"}}
	tracker, err := excluded.Open(l, filter, replicator.State{Exclusions: l.record}, identity, exclusion.Record{})
	if err != nil {
		t.Fatal(err)
	}
	return tracker
}

func mark(tracker *excluded.Tracker, generation int, classes ...*catalog.Class) *catalog.Catalog {
	cat := fake.Catalog(classes...)
	cat.Generation = generation
	tracker.Mark(cat)
	return cat
}

func TestAnExclusionHoldsThroughARenameACopyAndARestore(t *testing.T) {
	l := &log{Warnings: fake.Warnings{}}
	tracker := open(t, l, "first")
	mark(tracker, 1, fake.Class(100, "users", "id", "pw"))
	renamed := fake.Class(100, "users", "id", "secret")
	copied := fake.Class(200, "users_copy", "id", "secret")
	unrelated := fake.Class(300, "posts", "n", "title", "body")
	tracker.Warn(mark(tracker, 2, renamed, copied, unrelated))
	if renamed.Exclusion(2) == nil || copied.Exclusion(2) == nil || unrelated.Excluded.Excludes() {
		t.Errorf("got %+v, %+v and %+v", renamed.Excluded, copied.Excluded, unrelated.Excluded)
	}
	if !strings.Contains(l.String(), "public.users_copy.secret is left out") {
		t.Errorf("the warnings are %q", l)
	}

	tracker.Save()
	restored := fake.Class(900, "users", "id", "secret")
	mark(open(t, l, "second"), 1, restored)
	if restored.Exclusion(2) == nil {
		t.Error("the column isn't excluded under the OIDs of another database")
	}
}

func TestTheColumnsOfADroppedTableAreGuessedUntilItIsForgotten(t *testing.T) {
	tracker := open(t, &log{Warnings: fake.Warnings{}}, "first")
	mark(tracker, 1, fake.Class(100, "users", "id", "pw"))
	without := mark(tracker, 2)
	rel := fake.Relation(100, "people", "id", "secret")
	if tracker.Guess(without, rel).Columns[1].Origin == nil {
		t.Error("a renamed column of the dropped table isn't excluded")
	}
	tracker.Forget(without)
	if tracker.Guess(without, rel).Excludes() {
		t.Error("the table is still known")
	}
}
