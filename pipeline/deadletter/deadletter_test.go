package deadletter_test

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"rowrelay/applier"
	"rowrelay/pipeline/deadletter"
	"rowrelay/pipeline/display"
	"rowrelay/pipeline/internal/parttest"
	"rowrelay/pipeline/transform"
	"rowrelay/replicator"
	"rowrelay/schema"
)

type rig struct {
	*parttest.Run
	t     *testing.T
	queue *deadletter.Queue
	items *schema.Table
}

func newRig(t *testing.T, parks bool) *rig {
	r := parttest.New(t, parttest.Consumer)
	queue := deadletter.New(deadletter.Options{
		State:  r.State,
		Log:    r.Log,
		Logger: slog.New(slog.DiscardHandler),
		ID:     "hook",
		Name:   display.TargetName{Pipeline: "shop", Target: "hook"},
		Parks:  parks,
	})
	return &rig{Run: r, t: t, queue: queue, items: r.Create(1, "items")}
}

// refuse logs an insert, and returns the target's refusal of it.
func (r *rig) refuse(id int) *deadletter.Refusal {
	seq := r.Transact(parttest.Insert(r.items, id, "bad"))
	return deadletter.RefusalIn(r.queue.Trace(&applier.Refusal{Err: errors.New("no"), Seq: seq}))
}

// delivered returns the inserts that a new feed of the whole log has.
func (r *rig) delivered() []int {
	filter := r.queue.NewFilter(func(schema.TableID) bool { return false })
	records, err := filter.Apply(r.Records(0))
	parttest.Must(r.t, errors.Join(err, filter.Save()))
	return parttest.Inserted(records)
}

func TestARefusalHoldsItsTargetUntilItIsSkipped(t *testing.T) {
	r := newRig(t, false)
	refusal := r.refuse(7)
	if r.queue.CanBypass(refusal) || !strings.HasSuffix(refusal.Error(), "run: rowrelay skip shop --target hook") {
		t.Fatalf("the refusal is %v", refusal)
	}
	parttest.Must(t, r.queue.Skip(refusal.Record))
	if ids := r.delivered(); ids != nil || len(r.queue.Parked()) > 0 || r.State.TargetTable("hook", r.items.ID).Gap == "" {
		t.Fatalf("the target gets %v, and its table is %+v", ids, r.State.TargetTable("hook", r.items.ID))
	}
}

func TestARetryComesAfterLaterChangesUnlessItsRowHasChanged(t *testing.T) {
	r := newRig(t, true)
	for id := 1; id <= 2; id++ {
		refusal := r.refuse(id)
		if !r.queue.CanBypass(refusal) {
			t.Fatalf("%v isn't parked", refusal)
		}
		parttest.Must(t, r.queue.Bypass(refusal))
	}
	r.Transact(parttest.Change(schema.Update, r.items, nil, parttest.Row(2, "newer")), parttest.Insert(r.items, 3, "good"))
	if ids := r.delivered(); !slices.Equal(ids, []int{3}) {
		t.Fatalf("before the retry the target gets %v", ids)
	}
	_, err := r.queue.Retry(deadletter.Selection{All: true})
	parttest.Must(t, err)
	if ids := r.delivered(); !slices.Equal(ids, []int{3, 1}) {
		t.Fatalf("after the retry the target gets %v", ids)
	}
	entries, err := deadletter.List([]*deadletter.Queue{r.queue}, transform.NewConcealer(replicator.Filter{}), 0, 10)
	if err != nil || len(entries) != 2 || !entries[0].Retrying || entries[1].Retrying || !entries[1].Superseded {
		t.Fatalf("the list is %+v, %v", entries, err)
	}
}
