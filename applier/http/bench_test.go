package http

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"rowrelay/applier"
	"rowrelay/applier/internal/feedtest"
	"rowrelay/schema"
)

// repeatingFeed hands out one batch over and over, so that a benchmark measures the target alone.
type repeatingFeed struct {
	applier.Feed
	records     []schema.Record
	after, last uint64
	finish      context.CancelFunc
}

func (*repeatingFeed) Start(*schema.Position) error { return nil }

func (*repeatingFeed) Owner() applier.Owner { return feedtest.New().Owner }

func (f *repeatingFeed) Ready() bool { return f.after < f.last }

func (f *repeatingFeed) Next(ctx context.Context) (applier.Batch, error) {
	if f.after == f.last {
		<-ctx.Done()
		return applier.Batch{}, ctx.Err()
	}
	records := f.records[:min(uint64(len(f.records)), f.last-f.after)]
	for i := range records {
		f.after++
		records[i].Seq = f.after
	}
	return applier.Batch{Records: records}, nil
}

func (f *repeatingFeed) Delivered(position schema.Position) {
	if position.Seq == f.last {
		f.finish()
	}
}

// BenchmarkDeliver posts updates like pgbench's, with their schema, to a receiver in the same process that discards them.
func BenchmarkDeliver(b *testing.B) {
	integer := schema.Type{Kind: schema.Int, Length: 4}
	accounts := &schema.Table{
		ID: 1, Engine: schema.Postgres, Database: "bench", Name: schema.Name{Namespace: "public", Local: "pgbench_accounts"},
		Key: []int{0}, PrimaryKey: []int{0},
		Columns: []schema.Column{
			{Name: "aid", Type: integer}, {Name: "bid", Type: integer}, {Name: "abalance", Type: integer},
			{Name: "filler", Type: schema.Type{Kind: schema.Text}},
		},
	}
	records := make([]schema.Record, 4000)
	for i := range records {
		records[i] = schema.Record{
			Op: schema.Update, Table: accounts, Offset: 24023128,
			After:  feedtest.Row(strconv.Itoa(i*37), "4", "-1234", fmt.Sprintf("%84s", "")),
			Origin: &schema.Origin{Time: time.UnixMicro(1_700_000_000_000_000 + int64(i)), Transaction: 555, PreviousCommit: 24022000},
		}
	}
	for _, c := range []struct {
		batch, flight int
		delay         time.Duration
	}{{1, 1, 0}, {1000, 1, 0}, {1000, 4, 0}, {1000, 1, 20 * time.Millisecond}, {1000, 32, 20 * time.Millisecond}} {
		b.Run(fmt.Sprintf("batch=%d,flight=%d,delay=%s", c.batch, c.flight, c.delay), func(b *testing.B) {
			receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				time.Sleep(c.delay)
			}))
			defer receiver.Close()
			made, err := New(Options{URL: receiver.URL, BatchSize: c.batch, InFlight: c.flight})
			if err != nil {
				b.Fatal(err)
			}
			ctx, finish := context.WithCancel(b.Context())
			defer finish()
			b.ReportAllocs()
			err = made.Apply(ctx, &repeatingFeed{records: records, last: uint64(b.N), finish: finish})
			if ctx.Err() == nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
