package delivery

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"rowrelay/applier"
	"rowrelay/config/spec"
	"rowrelay/pipeline/cascade/expansion"
	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/internal/parttest"
	"rowrelay/pipeline/state"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// source streams, as far as a delivery can tell.
type source struct{}

func (source) HasStreamed() bool    { return true }
func (source) IsFailing() bool      { return false }
func (source) HasReachedHead() bool { return true }

func (source) Source() (replicator.Source, error)    { return nil, errors.ErrUnsupported }
func (source) NewSource() (replicator.Source, error) { return nil, errors.ErrUnsupported }

// newDelivery is to a target that may be nil, if the test only reads feeds.
func newDelivery(t *testing.T, store *parttest.Store, r *parttest.Run, of state.TargetSettings, target applier.Target) *Delivery {
	cascades, err := expansion.Open(r.Ctx, r.State, r.Log, store, func() bool { return false })
	parttest.Must(t, err)
	return New(Options{
		ID:       of.ID,
		Pipeline: "shop",
		Settings: spec.Target{
			Name:         of.ID,
			Open:         func(func(string)) (applier.Target, error) { return target, nil },
			Capabilities: func() applier.Capabilities { return of.Can },
		},
		State:      r.State,
		Log:        r.Log,
		Cascades:   cascades,
		Health:     parttest.Health(t),
		Source:     source{},
		Leadership: store,
		Explain:    func(err error) error { return err },
		Abort:      func(error) bool { return false },
	})
}

func startFeed(t *testing.T, d *Delivery, checkpoint *schema.Position) *feed {
	t.Helper()
	f := d.newFeed()
	parttest.Must(t, f.Start(checkpoint))
	return f
}

func newDatabase(t *testing.T) (*parttest.Run, *Delivery, *schema.Table) {
	store := parttest.NewStore(t)
	r := parttest.Start(t, store, changelog.Options{}, parttest.Database)
	return r, newDelivery(t, store, r, parttest.Database, nil), r.Create(1, "items")
}

// readUntil reads up to a batch that ends with an operation, and returns the inserts on the way.
func readUntil(t *testing.T, f *feed, op schema.Op) (ids []int) {
	t.Helper()
	for {
		batch, err := f.Next(t.Context())
		parttest.Must(t, err)
		ids = append(ids, parttest.Inserted(batch.Records)...)
		if batch.Records[len(batch.Records)-1].Op == op {
			return ids
		}
	}
}

var large = strings.Repeat("x", changelog.BatchSize)

// script writes random transactions through a capture, and knows which rows must come out of the log.
type script struct {
	t         *testing.T
	random    *rand.Rand
	table     *schema.Table
	rows      int
	committed []int
	held      map[string][]int
}

// insert appends a few rows, now and then enough to span several entries.
func (s *script) insert(host replicator.Host) (ids []int) {
	size := []int{10, 10, 10, changelog.BatchSize / 2}[s.random.IntN(4)]
	for range s.random.IntN(6) {
		s.rows++
		ids = append(ids, s.rows)
		parttest.Must(s.t, host.Append(new(parttest.Insert(s.table, s.rows, large[:size]))))
	}
	return ids
}

func (s *script) step(host replicator.Host) {
	id := strconv.Itoa(s.random.IntN(3))
	switch s.random.IntN(6) {
	case 0:
		s.insert(host)
		parttest.Must(s.t, host.Rollback())
	case 1:
		parttest.Must(s.t, host.Hold(id))
		s.held[id] = s.insert(host)
	case 2:
		known, err := host.Release(id)
		if _, want := s.held[id]; err != nil || known != want {
			s.t.Fatalf("Release(%s) = %t, %v", id, known, err)
		}
		s.committed = append(s.committed, s.held[id]...)
		delete(s.held, id)
	case 3:
		host.Discard(id)
		delete(s.held, id)
	default:
		s.committed = append(s.committed, s.insert(host)...)
	}
	parttest.Must(s.t, host.Commit([]byte(strconv.Itoa(s.rows))))
}

// play ends in the middle of a transaction.
func (s *script) play(r *parttest.Run) {
	if s.table == nil {
		s.table = r.Create(1, "items")
	}
	host := r.Host()
	for range 60 {
		s.step(host)
	}
	parttest.Must(s.t, r.Log.Appender().Flush(r.Ctx))
	if got := string(host.Durable()); got != strconv.Itoa(s.rows) {
		s.t.Fatalf("the durable position is %s, want %d", got, s.rows)
	}
	for range 8 {
		s.insert(host)
	}
}

func (s *script) check(f *feed) {
	var got []int
	for f.Ready() {
		batch, err := f.Next(s.t.Context())
		parttest.Must(s.t, err)
		got = append(got, parttest.Inserted(batch.Records)...)
		if last := batch.Records[len(batch.Records)-1]; last.Op != schema.Commit && !f.Ready() {
			s.t.Fatalf("the feed ends in an open transaction, at record %d", last.Seq)
		}
	}
	if !slices.Equal(got, s.committed) {
		s.t.Fatalf("the feed has the rows %v, want %v", got, s.committed)
	}
}

func TestFeedHasExactlyWhatWasCommitted(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := &script{t: t, random: rand.New(rand.NewPCG(seed, 0)), held: map[string][]int{}}
			store := parttest.NewStore(t)
			for range 3 {
				r := parttest.Start(t, store, changelog.Options{}, parttest.Consumer)
				d := newDelivery(t, store, r, parttest.Consumer, nil)
				s.play(r)
				s.check(startFeed(t, d, nil))
				r.Stop()
			}
		})
	}
}

func TestDatabaseGetsATailEarlyAndNeverItsReplacement(t *testing.T) {
	r, d, items := newDatabase(t)
	early := startFeed(t, d, nil)
	r.Append(parttest.Insert(items, 1, large))
	if got := readUntil(t, early, schema.Insert); !slices.Equal(got, []int{1}) {
		t.Fatalf("the tail has %v", got)
	}
	r.Log.Appender().Rollback()
	r.Transact(parttest.Insert(items, 2, large), parttest.Insert(items, 3, large))
	if _, err := early.Next(r.Ctx); !errors.Is(err, changelog.ErrTailDropped) {
		t.Fatalf("after its tail was dropped, the feed gave %v", err)
	}
	again := startFeed(t, d, nil)
	got := append(readUntil(t, again, schema.Insert), readUntil(t, again, schema.Commit)...)
	if !slices.Equal(got, []int{2, 3}) {
		t.Fatalf("the next feed has %v", got)
	}
}

func TestFeedEndsWhenATableGoesStaleInsideATransaction(t *testing.T) {
	r, d, items := newDatabase(t)
	r.Transact(parttest.Insert(items, 1, large), parttest.Insert(items, 2, large), parttest.Insert(items, 3, large))
	f := startFeed(t, d, nil)
	readUntil(t, f, schema.Insert)
	r.Update(func(e *state.Edit) { e.MarkStale(items.ID, "it was altered") })
	if batch, err := f.Next(r.Ctx); !errors.Is(err, errWentStale) {
		t.Fatalf("the rest of the transaction is %+v, %v", batch.Records, err)
	}
}

func TestACheckpointIsResumedRefusedOrReplacedByACopy(t *testing.T) {
	r, d, items := newDatabase(t)
	readUntil(t, startFeed(t, d, nil), schema.Commit)
	checkpoint := schema.Position{Epoch: r.State.EpochAt(r.State.End()), Seq: r.State.End()}
	r.Transact(parttest.Insert(items, 1, "a"))
	if f := startFeed(t, d, &checkpoint); f.reader.Position() != checkpoint.Seq {
		t.Errorf("the feed starts at %d, and not at the checkpoint", f.reader.Position())
	}
	for _, unknown := range []schema.Position{{Epoch: checkpoint.Epoch + 1, Seq: checkpoint.Seq}, {Epoch: checkpoint.Epoch, Seq: 99}} {
		if err := d.newFeed().Start(&unknown); !errors.Is(err, errAhead) {
			t.Errorf("the checkpoint %+v of another history gave %v", unknown, err)
		}
	}
	r.Update(func(e *state.Edit) { d.Record(e) })
	if f := startFeed(t, d, nil); f.reader.Position() != r.State.End() || !r.State.TargetTable("db", items.ID).IsWanted() {
		t.Errorf("an emptied target starts at %d, with the table %+v", f.reader.Position(), r.State.TargetTable("db", items.ID))
	}
}

// endpoint takes what it is sent, unless it is down.
type endpoint struct {
	applier.Target
	down  atomic.Bool
	taken atomic.Int32
}

func (e *endpoint) Apply(ctx context.Context, feed applier.Feed) error {
	if err := feed.Start(nil); err != nil {
		return err
	}
	for {
		batch, err := feed.Next(ctx)
		if err != nil {
			return err
		}
		if e.down.Load() {
			return errors.New("down")
		}
		e.taken.Add(int32(len(parttest.Inserted(batch.Records))))
		feed.Delivered(schema.Position{Epoch: batch.Epoch, Seq: batch.Records[len(batch.Records)-1].Seq})
	}
}

func TestDeliveryOutlastsAnOutageAndAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := parttest.NewStore(t)
		r := parttest.Start(t, store, changelog.Options{}, parttest.Consumer)
		r.Update(func(e *state.Edit) { e.ChangeSource(func(s *state.Source) { s.Identity = "known" }) })
		target := &endpoint{}
		d := newDelivery(t, store, r, parttest.Consumer, target)
		items := r.Create(1, "items")
		r.Go(d.Run)
		expect := func(when string, taken int32, failing bool) {
			t.Helper()
			time.Sleep(5 * time.Second)
			if target.taken.Load() != taken || d.Health().IsFailing() != failing {
				t.Fatalf("%s the target has %d rows, and the error %v", when, target.taken.Load(), d.Health().Err())
			}
		}
		target.down.Store(true)
		r.Transact(parttest.Insert(items, 1, "a"))
		expect("during the outage", 0, true)
		target.down.Store(false)
		expect("after the outage", 1, false)
		Group{d}.SetPaused(true)
		r.Transact(parttest.Insert(items, 2, "b"))
		expect("during the pause", 1, false)
		Group{d}.SetPaused(false)
		expect("after the pause", 2, false)
	})
}
