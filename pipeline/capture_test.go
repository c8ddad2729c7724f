package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"rowrelay/cluster"
	"rowrelay/config"
	"rowrelay/replicator"
	"rowrelay/schema"
	"rowrelay/testenv"
)

// script writes random transactions to a real log, and knows which rows must come out of it.
type script struct {
	t         *testing.T
	random    *rand.Rand
	table     *schema.Table
	rows      int
	committed []string
	held      map[string][]string
}

// insert appends a few rows, now and then enough to span several entries.
func (s *script) insert(c *capture) (ids []string) {
	size := []int{10, 10, 10, batchSize / 2}[s.random.IntN(4)]
	for range s.random.IntN(6) {
		s.rows++
		ids = append(ids, strconv.Itoa(s.rows))
		row := schema.Row(nil).AppendData([]byte(ids[len(ids)-1])).AppendData(make([]byte, size))
		must(s.t, c.Append(&schema.Record{Op: schema.Insert, Table: s.table, After: row, Origin: &schema.Origin{Time: time.Now()}}))
	}
	return ids
}

func (s *script) step(c *capture) {
	id := strconv.Itoa(s.random.IntN(3))
	switch s.random.IntN(6) {
	case 0:
		s.insert(c)
		must(s.t, c.Rollback())
	case 1:
		must(s.t, c.Hold(id))
		s.held[id] = s.insert(c)
	case 2:
		known, err := c.Release(id)
		if _, want := s.held[id]; err != nil || known != want {
			s.t.Fatalf("Release(%s) = %t, %v", id, known, err)
		}
		s.committed = append(s.committed, s.held[id]...)
		delete(s.held, id)
	case 3:
		c.Discard(id)
		delete(s.held, id)
	default:
		s.committed = append(s.committed, s.insert(c)...)
	}
	must(s.t, c.Commit([]byte(strconv.Itoa(s.rows))))
}

func (s *script) open(p *pipeline) (*appender, *capture) {
	a := newAppender(p.ledger, p.room, 0)
	p.workers.Go(func() { a.run(p.ctx) })
	c, err := p.newCapture(p.ctx, a)
	must(s.t, err)
	if s.table == nil {
		s.table = &schema.Table{ID: c.NewTableID(), Columns: make([]schema.Column, 2)}
		must(s.t, c.Define(s.table))
		must(s.t, replicator.Empty(c, s.table))
		must(s.t, c.Commit(nil))
	}
	return a, c
}

// session is one leadership, which ends in the middle of a transaction.
func (s *script) session(p *pipeline) {
	a, c := s.open(p)
	for range 60 {
		s.step(c)
	}
	must(s.t, a.flush(p.ctx))
	if got := string(c.Durable()); got != strconv.Itoa(s.rows) {
		s.t.Fatalf("the durable position is %s, want %d", got, s.rows)
	}
	for range 8 {
		s.insert(c)
	}
}

func (s *script) check(p *pipeline) {
	f := &feed{delivery: p.deliveries[0], ledger: p.ledger}
	must(s.t, f.Start(nil))
	var got []string
	for f.Ready() {
		batch, err := f.Next(p.ctx)
		must(s.t, err)
		for _, record := range batch.Records {
			if record.Op == schema.Insert {
				got = append(got, string(record.After.Values(nil)[0].Data))
			}
		}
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
			s := &script{t: t, random: rand.New(rand.NewPCG(seed, 0)), held: map[string][]string{}}
			folder := t.TempDir()
			for range 3 {
				p, stop := loadIn(t, folder, "http://unused")
				s.session(p)
				s.check(p)
				stop()
			}
		})
	}
}

// loadIn loads a pipeline with one target, and starts none of its work.
func loadIn(t *testing.T, folder, targetURL string) (p *pipeline, stop func()) {
	stored := spec{Format: stateFormat, Log: "log", Config: config.Pipeline{Targets: []config.Target{{Name: "only", URL: targetURL}}}}
	loaded := make(chan *pipeline, 1)
	stop = lead(t, folder, func(node *cluster.Node) func(context.Context, *cluster.Term) {
		return func(ctx context.Context, term *cluster.Term) {
			p, err := load(ctx, term, node.Store(), stored, &Options{Logger: slog.New(slog.DiscardHandler)}, func() int64 { return 1 << 40 })
			if err != nil {
				t.Error(err)
				return
			}
			loaded <- p
			<-ctx.Done()
			p.halt()
		}
	})
	select {
	case p = <-loaded:
	case <-time.After(testenv.Patience):
		t.Fatal("the pipeline didn't load")
	}
	return p, stop
}

func TestDatabaseGetsATailEarlyAndNeverItsReplacement(t *testing.T) {
	p, _ := loadIn(t, t.TempDir(), "sqlite:unused")
	s := &script{t: t}
	a, c := s.open(p)
	tailOf := func(id string) {
		row := schema.Row(nil).AppendData([]byte(id)).AppendData(make([]byte, batchSize))
		must(t, c.Append(&schema.Record{Op: schema.Insert, Table: s.table, After: row, Origin: &schema.Origin{Time: time.Now()}}))
	}
	// until reads up to a record of an operation, and returns the first value of the rows on the way.
	until := func(f *feed, op schema.Op) (ids string) {
		for {
			batch, err := f.Next(p.ctx)
			must(t, err)
			for _, record := range batch.Records {
				if record.Op == schema.Insert {
					ids += string(record.After.Values(nil)[0].Data)
				}
			}
			if batch.Records[len(batch.Records)-1].Op == op {
				return ids
			}
		}
	}
	start := func() *feed {
		f := &feed{delivery: p.deliveries[0], ledger: p.ledger}
		must(t, f.Start(nil))
		return f
	}
	early := start()
	tailOf("a")
	if got := until(early, schema.Insert); got != "a" {
		t.Fatalf("the tail has %q", got)
	}
	must(t, c.Rollback())
	tailOf("b")
	tailOf("c")
	must(t, c.Commit(nil))
	must(t, a.flush(p.ctx))
	if _, err := early.Next(p.ctx); !errors.Is(err, errTailDropped) {
		t.Fatalf("after its tail was dropped, the feed gave %v", err)
	}
	again := start()
	if got := until(again, schema.Insert) + until(again, schema.Commit); got != "bc" {
		t.Fatalf("the next feed has %q", got)
	}
}

func TestFeedEndsWhenATableGoesStaleInsideATransaction(t *testing.T) {
	p, _ := loadIn(t, t.TempDir(), "sqlite:unused")
	s := &script{t: t}
	a, c := s.open(p)
	for range 3 {
		row := schema.Row(nil).AppendData([]byte("1")).AppendData(make([]byte, batchSize))
		must(t, c.Append(&schema.Record{Op: schema.Insert, Table: s.table, After: row, Origin: &schema.Origin{Time: time.Now()}}))
	}
	must(t, c.Commit(nil))
	must(t, a.flush(p.ctx))
	f := &feed{delivery: p.deliveries[0], ledger: p.ledger}
	must(t, f.Start(nil))
	for begun := false; !begun; {
		batch, err := f.Next(p.ctx)
		must(t, err)
		begun = batch.Records[len(batch.Records)-1].Op == schema.Insert
	}
	c.Stale(s.table.ID, "it was altered")
	must(t, c.Commit(nil))
	if batch, err := f.Next(p.ctx); !errors.Is(err, errWentStale) {
		t.Fatalf("the rest of the transaction is %+v, %v", batch.Records, err)
	}
}
