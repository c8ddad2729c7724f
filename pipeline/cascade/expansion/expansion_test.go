package expansion_test

import (
	"slices"
	"testing"

	"rowrelay/pipeline/cascade/expansion"
	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/internal/parttest"
	"rowrelay/schema"
)

func TestACascadeBecomesTheDeletesOfItsRowsOnceTheIndexHasIt(t *testing.T) {
	store := parttest.NewStore(t)
	r := parttest.Start(t, store, changelog.Options{}, parttest.Consumer)
	indexer, err := expansion.Open(r.Ctx, r.State, r.Log, store, func() bool { return false })
	parttest.Must(t, err)
	parents := r.Create(1, "parents")
	children := parttest.Table(2, "children")
	children.Columns[1].Type = parents.Columns[0].Type
	children.ForeignKeys = []schema.ForeignKey{
		{Columns: []schema.ColumnID{2}, Parent: parents.ID, ParentColumns: []schema.ColumnID{1}, OnDelete: schema.CascadeAction},
	}
	r.Define(children)
	r.Copy(children, parttest.Row(1, "7"), parttest.Row(2, "8"), parttest.Row(3, "7"))
	before := r.State.End()
	r.Transact(parttest.Change(schema.Cascade, children, schema.Row{}.AppendAbsent().AppendData([]byte("7")), nil))

	expander := indexer.NewExpander("hook", 0)
	records, through, _, err := expander.Expand(r.Records(before))
	if err != nil || len(records) > 0 || through != before || expander.Ready() {
		t.Fatalf("ahead of the index it gave %+v through %d, %v", records, through, err)
	}
	r.Go(indexer.Run)
	parttest.Must(t, r.State.Changed().Await(r.Ctx, expander.Ready))
	records, through, _, err = expander.Expand(r.Records(before))
	var deleted []int
	for _, record := range records {
		if record.Op == schema.Delete {
			deleted = append(deleted, parttest.IDOf(record.Before))
		}
	}
	if err != nil || !slices.Equal(deleted, []int{1, 3}) || through != r.State.End() {
		t.Fatalf("it deletes %v through %d, %v", deleted, through, err)
	}
}
