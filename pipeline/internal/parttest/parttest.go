// Package parttest runs parts of a pipeline in process, on a real store in memory and without Raft.
package parttest

import (
	"context"
	"log/slog"
	"math"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"rowrelay/applier"
	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/health"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
	"rowrelay/wal"
	"rowrelay/wal/pebbledb"
)

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Store applies each write at once.
type Store struct {
	*wal.Store
	mu sync.Mutex
}

// NewStore returns an empty one. It works within a synctest bubble too.
func NewStore(t *testing.T) *Store {
	disk := pebbledb.Disk{FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler), Fatal: func(err error) { t.Error(err) }}
	opened, err := wal.Open(disk, "/log")
	Must(t, err)
	t.Cleanup(func() { Must(t, opened.Close()) })
	return &Store{Store: opened}
}

// Write stores a write, unless ctx has ended.
func (s *Store) Write(ctx context.Context, write wal.Write) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for step := range write.Steps(0) {
		if err := s.Apply(step, nil); err != nil {
			return err
		}
	}
	return nil
}

// Propose is Write.
func (s *Store) Propose(ctx context.Context, write wal.Write) func() error {
	err := s.Write(ctx, write)
	return func() error { return err }
}

// Fence returns a first leader's fence.
func (*Store) Fence() uint64 { return 1 }

// Lease is always granted.
func (*Store) Lease(context.Context) (time.Time, error) { return time.Now().Add(time.Minute), nil }

// The targets that tests choose from.
var (
	Database = state.TargetSettings{ID: "db", Can: applier.Mirror}
	Consumer = state.TargetSettings{ID: "hook", OnGap: state.ResendGaps}
)

// Run is the state and the log of one run of a pipeline.
type Run struct {
	State *state.State
	Log   *changelog.Log
	// Ctx ends with the run.
	Ctx context.Context

	t       *testing.T
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup
}

// Start loads what a store has, and runs its log's appender until Stop or the end of the test.
func Start(t *testing.T, store *Store, options changelog.Options, targets ...state.TargetSettings) *Run {
	r := &Run{t: t}
	r.Ctx, r.cancel = context.WithCancelCause(t.Context())
	t.Cleanup(r.Stop)
	var err error
	r.State, err = state.Load(r.Ctx, store, store.Store, "log", r.cancel)
	Must(t, err)
	r.Update(func(e *state.Edit) {
		e.ReconcileTargets(targets)
		e.BeginEpoch()
	})
	if options.SizeLimit == nil {
		options.SizeLimit = func() int64 { return math.MaxInt32 }
	}
	if options.Warn == nil {
		options.Warn = func(_, _ string) {}
	}
	r.Log, err = changelog.Open(r.State, store, options)
	Must(t, err)
	r.Go(r.Log.Appender().Run)
	return r
}

// New is Start on an empty store.
func New(t *testing.T, targets ...state.TargetSettings) *Run {
	return Start(t, NewStore(t), changelog.Options{}, targets...)
}

// Go starts work that ends with the run.
func (r *Run) Go(work func(context.Context)) { r.workers.Go(func() { work(r.Ctx) }) }

// Stop ends the run, and waits for its work.
func (r *Run) Stop() {
	r.cancel(nil)
	r.workers.Wait()
}

// Update edits the state.
func (r *Run) Update(plan func(*state.Edit)) {
	r.t.Helper()
	Must(r.t, r.State.Update(plan))
}

// Append adds records to the open transaction, and returns the last one's number.
func (r *Run) Append(records ...schema.Record) (seq uint64) {
	r.t.Helper()
	for _, record := range records {
		var err error
		seq, err = r.Log.Appender().Append(r.Ctx, &record)
		Must(r.t, err)
	}
	return seq
}

// Commit ends the open transaction with an edit, which may be nil, and waits until it is visible.
func (r *Run) Commit(edit func(*state.Edit)) {
	r.t.Helper()
	_, err := r.Log.Appender().Commit(r.Ctx, changelog.Commit{Edit: edit})
	Must(r.t, err)
	Must(r.t, r.Log.Appender().Flush(r.Ctx))
}

// Transact logs records as one transaction, and returns the last one's number.
func (r *Run) Transact(records ...schema.Record) uint64 {
	r.t.Helper()
	seq := r.Append(records...)
	r.Commit(nil)
	return seq
}

// Define logs a definition.
func (r *Run) Define(table *schema.Table) {
	r.t.Helper()
	previous := r.State.Table(table.ID)
	table.Version++
	seq := r.Append(schema.Record{Op: schema.Define, Table: table})
	r.Commit(func(e *state.Edit) { e.Define(previous, table, state.Point{Seq: seq}) })
}

// Copy logs a copy of a table, with some rows.
func (r *Run) Copy(table *schema.Table, rows ...schema.Row) {
	r.t.Helper()
	begin := r.Append(schema.Record{Op: schema.CopyBegin, Table: table})
	for _, row := range rows {
		r.Append(Change(schema.Read, table, nil, row))
	}
	end := r.Append(schema.Record{Op: schema.CopyEnd, Table: table})
	r.Commit(func(e *state.Edit) {
		e.BeginCopy(table, state.Point{Seq: begin}, begin)
		e.EndCopy(table.ID, end, int64(len(rows)))
	})
}

// Create logs a new table, and its copy of no rows.
func (r *Run) Create(id schema.TableID, name string) *schema.Table {
	r.t.Helper()
	table := Table(id, name)
	r.Define(table)
	r.Copy(table)
	return table
}

// Table returns the definition of a table with the key id, and a note.
func Table(id schema.TableID, name string) *schema.Table {
	return &schema.Table{
		ID:     id,
		Engine: schema.Postgres,
		Name:   schema.Name{Namespace: "public", Local: name},
		Key:    []int{0},
		Columns: []schema.Column{
			{ID: 1, Name: "id", Type: schema.Type{Kind: schema.Int}},
			{ID: 2, Name: "note", Type: schema.Type{Kind: schema.Text}},
		},
	}
}

// Row returns one of such a table.
func Row(id int, note string) schema.Row {
	return schema.Row{}.AppendData([]byte(strconv.Itoa(id))).AppendData([]byte(note))
}

// IDOf is the inverse of Row.
func IDOf(row schema.Row) int {
	key, _ := row.Next()
	id, _ := strconv.Atoi(string(key.Data))
	return id
}

// Change returns a record that was committed just now.
func Change(op schema.Op, table *schema.Table, before, after schema.Row) schema.Record {
	return schema.Record{Op: op, Table: table, Before: before, After: after, Origin: &schema.Origin{Time: time.Now()}}
}

// Insert returns the record that inserts a row.
func Insert(table *schema.Table, id int, note string) schema.Record {
	return Change(schema.Insert, table, nil, Row(id, note))
}

// Inserted returns the ids of the inserts among some records.
func Inserted(records []schema.Record) (ids []int) {
	for _, record := range records {
		if record.Op == schema.Insert {
			ids = append(ids, IDOf(record.After))
		}
	}
	return ids
}

type noMask struct{}

func (noMask) Text(text string) string { return text }
func (noMask) Error(err error) error   { return err }

// Health returns one that logs to the test, and hides nothing.
func Health(t *testing.T) *health.Health {
	return health.New(slog.New(slog.NewTextHandler(t.Output(), nil)), noMask{})
}
