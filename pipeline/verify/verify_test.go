package verify_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"rowrelay/applier"
	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/health"
	"rowrelay/pipeline/internal/parttest"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/verify"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// database is a target in memory, which applies the log whenever it is looked at. It is its own auditor and table.
type database struct {
	run    *parttest.Run
	health *health.Health

	mu      sync.Mutex
	rows    map[int]schema.Row
	applied uint64
}

func (*database) ID() string               { return "db" }
func (*database) Name() string             { return "db" }
func (*database) IsStrict() bool           { return true }
func (*database) IsPaused() bool           { return false }
func (d *database) Health() *health.Health { return d.health }
func (*database) Close()                   {}
func (*database) Computes(int) bool        { return false }
func (*database) Shared() bool             { return false }
func (*database) Repairable() bool         { return true }

func (d *database) Audit(context.Context) (applier.Auditor, error)   { return d, nil }
func (d *database) Table(*schema.Table) (applier.TargetTable, error) { return d, nil }
func (*database) Stored(dst []byte, _ int, data []byte) []byte       { return append(dst, data...) }

func (*database) Expected(dst []byte, _ int, raw []byte) ([]byte, bool, error) {
	return append(dst, raw...), false, nil
}

func (*database) CopyAgain([]schema.TableID, string) error { return errors.New("rows should do") }

func (d *database) Report() state.Report {
	d.mu.Lock()
	defer d.mu.Unlock()
	if records := d.run.Records(d.applied); records != nil {
		parttest.Apply(d.rows, records)
		d.applied = records[len(records)-1].Seq
	}
	return state.Report{Delivered: d.applied, Known: true, Current: true}
}

func (d *database) Scan(_ context.Context, emit func([]schema.Value) error) (schema.Position, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, row := range d.rows {
		if err := emit(row.Values(nil)); err != nil {
			return schema.Position{}, err
		}
	}
	return schema.Position{Seq: d.applied}, nil
}

func start(t *testing.T, store *parttest.Store) (*parttest.Source, *database, *verify.Verifier) {
	r := parttest.Start(t, store, changelog.Options{}, parttest.Database)
	source := parttest.NewSource(20)
	db := &database{run: r, health: parttest.Health(t), rows: map[int]schema.Row{}}
	options := verify.Options{State: r.State, Log: r.Log, Capture: r.Capture(source), Targets: []verify.Target{db}, Scratch: t.TempDir()}
	parttest.Must(t, r.State.Await(r.Ctx, func(v state.View) bool { return v.TargetTable("db", 1).End > 0 }))
	db.Report()
	return source, db, verify.New(options)
}

func TestDifferencesAreFoundAndRepairedWhileTheSourceIsWritten(t *testing.T) {
	source, db, verifier := start(t, parttest.NewStore(t))
	db.rows[1] = parttest.Row(1, "edited")
	db.rows[99] = parttest.Row(99, "extra")
	delete(db.rows, 2)
	reads := 0
	source.OnRead = func(replicator.Span) {
		reads++
		source.Set(10, fmt.Sprint("written after read ", reads))
	}
	for _, step := range []struct {
		repair                bool
		result                state.Verdict
		differences, repaired int64
	}{
		{false, state.Different, 3, 0},
		{true, state.Equal, 0, 3},
		{false, state.Equal, 0, 0},
	} {
		report, err := verifier.Verify(t.Context(), verify.Request{Repair: step.repair})
		parttest.Must(t, err)
		found := report.Targets[0]
		if found.Result != step.result || found.Differences != step.differences || found.Repaired != step.repaired {
			t.Fatalf("found %+v, want %+v", found, step)
		}
		if stored := db.run.State.Target("db").Verified; stored != found.Verified {
			t.Fatalf("the state has %+v", stored)
		}
	}
}

func TestAnOutageEndsAComparisonWithoutAVerdict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := parttest.NewStore(t)
		_, db, verifier := start(t, store)
		db.health.Fail(errors.New("down"))
		// The source reads 1 row a second, and so is still at it when the outage has lasted.
		report, err := verifier.Verify(t.Context(), verify.Request{Rate: 1})
		if err != nil || report.Result != state.Unknown || !strings.Contains(report.Targets[0].Error, "can't be reached or written: down") {
			t.Fatalf("found %+v, %v", report, err)
		}
	})
}
