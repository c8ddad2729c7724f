package publication

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/fake"
	"rowrelay/replicator/postgres/internal/stored"
)

func statementsOf(steps []step) (statements []string) {
	for _, s := range steps {
		statements = append(statements, s.statements...)
	}
	return statements
}

func TestATableThatLostItsKeyIsMovedFirst(t *testing.T) {
	keyless := fake.Class(100, "keyless", "id")
	keyless.Indexes = nil
	cat := fake.Catalog(keyless, fake.Class(200, "fresh", "id"), fake.Class(300, "fine", "id"))
	delete(cat.Publications["slot"].Tables, 200)
	m := NewManager(Config{Metadata: fake.Metadata, Options: replicator.Options{FullReplicaIdentity: true}})
	want := []string{
		`ALTER PUBLICATION "slot" DROP TABLE ONLY "public"."keyless"`,
		`ALTER PUBLICATION "slot_inserts" ADD TABLE ONLY "public"."keyless"`,
		`ALTER PUBLICATION "slot" ADD TABLE ONLY "public"."fresh"`,
		`ALTER TABLE ONLY "public"."keyless" REPLICA IDENTITY FULL`,
	}
	if got := statementsOf(m.plan(cat)); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}

	cat.Publications["other"] = &catalog.Publication{Update: true, Tables: map[uint32]catalog.Entry{100: {Columns: []int16{1}}}}
	if got := statementsOf(m.plan(cat)); !slices.Equal(got, want[:3]) {
		t.Errorf("beside a column list: %q", got)
	}
}

func TestAFilterOutsideTheIdentityIsWarnedOf(t *testing.T) {
	class := fake.Class(100, "a", "id", "v")
	cat := fake.Catalog(class)
	filtered := map[uint32]catalog.Entry{100: {Inputs: []int16{2}}}
	cat.Publications["other"] = &catalog.Publication{Name: "other", Delete: true, Tables: filtered}
	warnings := fake.Warnings{}
	addCoverageWarnings(warnings, cat, class)
	const want = "refuses the application's DELETE on public.a, since the row filter of the publication other uses v"
	if !strings.Contains(warnings.String(), want) {
		t.Errorf("got %q", warnings)
	}
}

func TestAPublicationThatMayBeCreatedIsOursUnlessADBAHasIt(t *testing.T) {
	meta := fake.Metadata
	meta.Publication = "named"
	for _, c := range []struct {
		comment fake.Answers
		want    string
	}{
		{nil, "[named named_inserts]"},
		{fake.Answers{{meta.Mark()}}, "[named named_inserts]"},
		{fake.Answers{{stored.MarkPrefix + "other"}}, "[slot slot_inserts]"},
		{fake.Answers{{""}}, "[named]"},
	} {
		chosen, err := ChooseOwner(t.Context(), &c.comment, meta, replicator.State{})
		if got := fmt.Sprint(chosen.Publications()); got != c.want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, c.want)
		}
	}
}
