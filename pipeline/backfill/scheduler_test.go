package backfill_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"rowrelay/pipeline/capture"
	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/internal/parttest"
	"rowrelay/pipeline/state"
	"rowrelay/replicator"
	"rowrelay/schema"
)

func awaitCopied(t *testing.T, r *parttest.Run, c *capture.Capture) {
	t.Helper()
	parttest.Must(t, r.State.Await(r.Ctx, func(v state.View) bool { return v.TargetTable("db", 1).End > 0 }))
	_, err := c.AwaitHead(r.Ctx)
	parttest.Must(t, err)
}

func requireEqual(t *testing.T, r *parttest.Run, source *parttest.Source) {
	t.Helper()
	rows := map[int]schema.Row{}
	parttest.Apply(rows, r.Records(0))
	if want := source.Rows(); !reflect.DeepEqual(rows, want) {
		t.Fatalf("the log leads to %d rows that differ from the source's %d", len(rows), len(want))
	}
}

func TestChunksAreTrueThoughTheirRowsChangeAfterEachRead(t *testing.T) {
	r := parttest.New(t, parttest.Database)
	source := parttest.NewSource(5000)
	random := rand.New(rand.NewPCG(1, 2))
	source.OnRead = func(replicator.Span) {
		for range 200 {
			source.Set(1+random.IntN(5500), []string{"", "second", "third"}[random.IntN(3)])
		}
	}
	awaitCopied(t, r, r.Capture(source))
	requireEqual(t, r, source)
}

func TestACopyGoesOnFromItsCursorInTheNextRun(t *testing.T) {
	store := parttest.NewStore(t)
	source := parttest.NewSource(1000)
	first := parttest.Start(t, store, changelog.Options{}, parttest.Database)
	source.OnRead = func(span replicator.Span) {
		if span.After != nil {
			<-first.Ctx.Done()
		}
	}
	first.Capture(source)
	parttest.Must(t, first.State.Changed().Await(first.Ctx, func() bool {
		return slices.ContainsFunc(first.Records(0), func(r schema.Record) bool { return r.Op == schema.Read })
	}))
	first.Stop()

	second := parttest.Start(t, store, changelog.Options{}, parttest.Database)
	source.OnRead = nil
	awaitCopied(t, second, second.Capture(source))
	requireEqual(t, second, source)
	counts := map[schema.Op]int{}
	for _, record := range second.Records(0) {
		counts[record.Op]++
	}
	if counts[schema.CopyBegin] != 1 || counts[schema.Read] != 1000 {
		t.Fatalf("the log has %d copies with %d rows", counts[schema.CopyBegin], counts[schema.Read])
	}
}
