package history_test

import (
	"context"
	"testing"

	"rowrelay/replicator/internal/exclusion"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/fake"
	"rowrelay/replicator/postgres/internal/history"
	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/schema"
)

// rig is a history that has defined the table a (id, v), with the OID 100.
type rig struct {
	*testing.T
	*history.History
	log      fake.Log
	catalogs fake.Catalogs
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t}
	r.History = history.New(history.Saved{}, history.Config{Log: &r.log, Catalogs: &r.catalogs, Exclusions: r})
	r.expect(r.Reconcile(fake.Catalog(fake.Class(100, "a", "id", "v"))), "define a 1:id 2:v?")
	return r
}

func (*rig) Guess(*catalog.Catalog, pgoutput.Relation) *exclusion.Table { return &exclusion.Table{} }

func (*rig) Flush(context.Context) error { return nil }

func (r *rig) expect(err error, want string) {
	r.Helper()
	if got := r.log.Take(); got != want || err != nil {
		r.Errorf("got %q, %v; want %q", got, err, want)
	}
}

// stream binds a relation in a transaction that a view has seen.
func (r *rig) stream(view *catalog.View, rel pgoutput.Relation) error {
	r.catalogs.View = view
	r.Begin(&schema.Origin{Transaction: 50})
	defer r.End()
	_, err := r.Layout(r.Context(), r.Announce(rel), r)
	return err
}

func TestRowsAreBoundToTheColumnsThatTheyHad(t *testing.T) {
	for _, c := range []struct {
		sent, now []string
		want      string
	}{
		{[]string{"id", "v"}, []string{"id", "v", "later"}, ""},
		{[]string{"id", "between"}, []string{"id", "renamed"}, "define a 1:id 2:between?"},
		{[]string{"id", "v", "added"}, []string{"id", "", "added"}, "define a 1:id 2:v? 3:added?"},
		{[]string{"id", "v"}, []string{"id", "", "v"}, "stale: its columns changed in more ways than can be told apart afterwards"},
	} {
		r := newRig(t)
		class := fake.Class(100, "a", c.now...)
		if class.Attributes[1].Dropped {
			class.Attributes[1].Stamp = 60 // after the rows were written
		}
		r.expect(r.stream(&catalog.View{Catalog: fake.Catalog(class)}, fake.Relation(100, "a", c.sent...)), c.want)
	}
}

func TestANameIsFreedBeforeRowsTakeIt(t *testing.T) {
	r := newRig(t)
	cat := fake.Catalog(fake.Class(100, "old_a", "id", "v"), fake.Class(200, "a", "n"))
	r.expect(r.stream(&catalog.View{Catalog: cat}, fake.Relation(200, "a", "n")), "define old_a 1:id 2:v?; define a 1:n")
}

func TestANewFileIsStaleOnlyWithAChangedColumn(t *testing.T) {
	r := newRig(t)
	vacuumed := fake.Class(100, "a", "id", "v")
	vacuumed.File = 101
	r.expect(r.Reconcile(fake.Catalog(vacuumed)), "define a 1:id 2:v?")
	rewritten := fake.Class(100, "a", "id", "v")
	rewritten.File = 102
	rewritten.Attributes[1].Stamp = 60
	r.expect(r.Reconcile(fake.Catalog(rewritten)), "stale: it was altered, and rewritten or truncated; define a 1:id 2:v?")
	r.expect(r.Reconcile(fake.Catalog()), "drop a")
}

func TestAnOlderViewCannotTurnADefinitionBack(t *testing.T) {
	r := newRig(t)
	older := &catalog.View{Catalog: fake.Catalog(fake.Class(100, "a", "id", "v")), Serial: 1, Head: 10}
	newer := &catalog.View{Catalog: fake.Catalog(fake.Class(100, "a", "id", "v", "w")), Serial: 2, Head: 20}
	if !r.ChooseView(older, nil) || r.ChooseView(newer, nil) || r.DueView(9) != nil || r.DueView(10) != older {
		t.Fatal("the first view doesn't wait for the stream")
	}
	r.expect(r.stream(newer, fake.Relation(100, "a", "id", "v", "w")), "define a 1:id 2:v? 3:w?")
	if r.DueView(20) != nil || !r.ChooseView(newer, nil) || r.DueView(20) != newer {
		t.Fatal("the older view is still due")
	}
	if _, err := r.Reach(newer); err != nil {
		t.Fatal(err)
	}
	quiet := &catalog.View{Catalog: newer.Catalog, Serial: 3}
	if !r.Reflects(quiet) || r.HasReached(quiet) || r.ChooseView(quiet, nil) || !r.ChooseView(quiet, quiet) {
		t.Error("a view without DDL must be chosen only when it is needed")
	}
}
