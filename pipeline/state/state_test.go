package state_test

import (
	"bytes"
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"rowrelay/applier"
	"rowrelay/pipeline/backfill"
	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/internal/parttest"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
	"rowrelay/wal"
)

func TestAStateComesBackAsItWasLeft(t *testing.T) {
	store := parttest.NewStore(t)
	first := parttest.Start(t, store, changelog.Options{}, parttest.Database, parttest.Consumer)
	items := first.Create(1, "items")
	first.Define(parttest.Table(2, "orders"))
	first.Update(func(e *state.Edit) { e.PutDeadLetter(state.DeadLetter{Target: "hook", Seq: 3, Table: items.ID}) })
	first.Stop()

	second := parttest.Start(t, store, changelog.Options{}, parttest.Database)
	second.State.View(func(v state.View) {
		if !slices.Equal(v.Wanted(), []schema.TableID{2}) || v.TargetTable("db", 1).State() != state.TableLoading {
			t.Errorf("%v are wanted, and the first table is %+v", v.Wanted(), v.TargetTable("db", 1))
		}
		if v.Target("db").Can != applier.Mirror || v.End() != first.State.End() {
			t.Errorf("the database is %+v, and the log ends at %d", v.Target("db"), v.End())
		}
		if v.Target("hook").ID != "" || v.HasDeadLetters() || v.TargetTable("hook", 1).Copies != 0 {
			t.Error("something is left of the target that was removed")
		}
	})
	if summary := state.Summarize(store.Store, "log"); summary.Tables != 2 || len(summary.Targets) != 1 {
		t.Errorf("the summary is %+v", summary)
	}
}

func TestBothFormatsReadATargetsClass(t *testing.T) {
	store := parttest.NewStore(t)
	firstFormat := wal.Write{Puts: map[string][]byte{"log/target/db": []byte(`{"name":"db","database":true}`)}}
	parttest.Must(t, store.Write(t.Context(), firstFormat))
	r := parttest.Start(t, store, changelog.Options{}, state.TargetSettings{ID: "db"})
	if can := r.State.Target("db").Can; can != applier.Mirror {
		t.Errorf("a database of the first format can %+v", can)
	}
	r.Update(func(e *state.Edit) { e.AllowTakeOver("db") })
	stored, err := store.Get("log/target/db")
	if err != nil || !bytes.Contains(stored, []byte(`"database":true`)) || !bytes.Contains(stored, []byte("takes_over")) {
		t.Errorf("a node of the first format would read %s, %v", stored, err)
	}
}

func TestAStaleTableStopsForADatabaseAndIsResentToAConsumer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := parttest.NewStore(t)
		r := parttest.Start(t, store, changelog.Options{}, parttest.Database, parttest.Consumer)
		items := r.Create(1, "items")
		deliver := func() {
			report := state.Report{Delivered: r.State.End(), Known: true}
			r.Update(func(e *state.Edit) { e.RecordTables("hook", report, nil, true) })
		}
		deliver()
		r.Update(func(e *state.Edit) { e.MarkStale(items.ID, "altered") })
		change := parttest.Insert(items, 1, "a")
		change.Seq = r.State.End() + 1
		db := r.State.TargetTable("db", items.ID)
		hook := r.State.TargetTable("hook", items.ID)
		if db.Gets(&change) || !hook.Gets(&change) || !db.IsWanted() || !hook.IsWanted() {
			t.Fatalf("the database has %+v, and the consumer %+v", db, hook)
		}

		r.Copy(items)
		begin := schema.Record{Op: schema.CopyBegin, Table: items, Seq: r.State.TargetTable("hook", items.ID).Begin}
		r.State.TargetTable("hook", items.ID).AsDelivered(&begin)
		if begin.Op != schema.Truncate {
			t.Fatalf("the consumer's second copy begins with the operation %d", begin.Op)
		}

		// The copy takes 10 s, so the next one waits for 90 s.
		time.Sleep(10 * time.Second)
		deliver()
		r.Update(func(e *state.Edit) { e.MarkStale(items.ID, "altered again") })
		r.Go(func(ctx context.Context) { backfill.RunResends(ctx, r.State, func() uint64 { return 0 }) })
		time.Sleep(89 * time.Second)
		if r.State.TargetTable("hook", items.ID).IsWanted() {
			t.Fatal("the pause was cut short")
		}
		time.Sleep(2 * time.Second)
		if !r.State.TargetTable("hook", items.ID).IsWanted() {
			t.Fatal("the table isn't sent again after the pause")
		}
	})
}

func TestATargetRejoinsOnlyIfItNeedsOtherThingsOfTheLog(t *testing.T) {
	r := parttest.New(t, parttest.Database)
	items := r.Create(1, "items")
	settings := parttest.Database
	settings.Can.Verifiable = false
	r.Update(func(e *state.Edit) { e.Reclassify(settings) })
	if r.State.Target("db").Can != settings.Can || r.State.TargetTable("db", items.ID).IsWanted() {
		t.Fatalf("a database that can't be verified is %+v", r.State.Target("db"))
	}
	r.Update(func(e *state.Edit) { e.Reclassify(state.TargetSettings{ID: "db"}) })
	if !r.State.TargetTable("db", items.ID).IsWanted() {
		t.Fatal("a database that has become an endpoint gets no copy")
	}
}
