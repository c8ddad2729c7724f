package parttest

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"rowrelay/pipeline/capture"
	"rowrelay/pipeline/state"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// Source is a database in memory with one table, as from [Table]. It is its own [replicator.Chunker].
type Source struct {
	// The methods that capture doesn't call are missing.
	replicator.Source
	// OnRead, if set, is called after each read has taken its rows.
	OnRead func(replicator.Span)

	wake chan struct{}
	mu   sync.Mutex
	rows map[int]schema.Row
	// changes are all that were ever made. The log has those before streamed.
	changes  []schema.Record
	streamed int
}

// NewSource has rows with the ids from 1 to count.
func NewSource(count int) *Source {
	s := &Source{wake: make(chan struct{}, 1), rows: map[int]schema.Row{}}
	for id := 1; id <= count; id++ {
		s.rows[id] = Row(id, "first")
	}
	return s
}

// Set changes a row, or with an empty note deletes it.
func (s *Source) Set(id int, note string) {
	defer s.Wake()
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.rows[id]
	after := Row(id, note)
	s.rows[id] = after
	switch {
	case note == "":
		delete(s.rows, id)
		s.changes = append(s.changes, Change(schema.Delete, nil, after, nil))
	case before == nil:
		s.changes = append(s.changes, Change(schema.Insert, nil, nil, after))
	default:
		s.changes = append(s.changes, Change(schema.Update, nil, before, after))
	}
}

// Rows returns the table's, by id.
func (s *Source) Rows() map[int]schema.Row {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.rows)
}

// Capture streams the changes, and has the table copied in chunks. Its position is the count of changes.
func (s *Source) Capture(ctx context.Context, host replicator.Host) error {
	resume := host.Resume()
	s.streamed, _ = strconv.Atoi(string(resume.Position))
	host.Offer(s)
	if err := host.Identify("source"); err != nil {
		return err
	}
	table := Table(1, "items")
	if len(resume.Tables) > 0 {
		table = resume.Tables[0]
	} else if err := host.Define(table); err != nil {
		return err
	}
	var answered uint64
	for {
		barrier := host.Barrier()
		if err := s.step(host, table); err != nil {
			return err
		}
		if barrier != answered {
			if err := host.Reached(barrier); err != nil {
				return err
			}
			answered = barrier
		}
		select {
		case <-s.wake:
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s *Source) step(host replicator.Host, table *schema.Table) error {
	s.mu.Lock()
	records := slices.Clone(s.changes[s.streamed:])
	s.mu.Unlock()
	s.streamed += len(records)
	if due := host.Due(false); len(due) > 0 && due[0].Chunked {
		records = append(records, schema.Record{Op: schema.CopyBegin})
	}
	for _, record := range records {
		record.Table = table
		if err := host.Append(&record); err != nil {
			return err
		}
	}
	if err := host.Commit([]byte(strconv.Itoa(s.streamed))); err != nil {
		return err
	}
	return host.RunPending()
}

// Locate returns the count of changes as an LSN.
func (*Source) Locate(position []byte) (replicator.Place, error) {
	count, err := strconv.ParseUint(string(position), 10, 64)
	return replicator.Place{LSN: count}, err
}

// Sorts is true.
func (*Source) Sorts(*schema.Table) bool { return true }

// Columns returns the names of the columns in the definition.
func (*Source) Columns(context.Context, *schema.Table) ([]string, error) {
	return []string{"id", "note"}, nil
}

// Wake ends the capture's pause.
func (s *Source) Wake() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Head is passed once the changes so far are streamed.
func (s *Source) Head(context.Context) (replicator.Watermark, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	head := len(s.changes)
	return func(context.Context) (replicator.Place, bool, error) {
		return replicator.Place{LSN: uint64(s.streamed)}, s.streamed >= head, nil
	}, nil
}

// Open can't fail.
func (s *Source) Open(context.Context) (replicator.Reader, error) { return reader{s}, nil }

type reader struct{ source *Source }

func (r reader) Read(_ context.Context, _ *schema.Table, span replicator.Span, emit func(schema.Row) error) (time.Time, error) {
	rows := r.source.Rows()
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(rows)), func(id int) bool {
		isAskedFor := slices.ContainsFunc(span.Keys, func(key schema.Row) bool { return IDOf(key) == id })
		return span.After != nil && id <= IDOf(span.After) || span.Keys != nil && !isAskedFor
	})
	if span.Limit > 0 {
		ids = ids[:min(len(ids), span.Limit)]
	}
	if r.source.OnRead != nil {
		r.source.OnRead(span)
	}
	for _, id := range ids {
		if err := emit(rows[id]); err != nil {
			return time.Time{}, err
		}
	}
	return time.Now(), nil
}

func (reader) Estimate(context.Context, *schema.Table) int64 { return 0 }

func (reader) Close() {}

// CaptureOptions returns those for a source, with targets that are never behind, and hooks that do nothing.
func (r *Run) CaptureOptions(source replicator.Source) capture.Options {
	return capture.Options{
		State:            r.State,
		Log:              r.Log,
		Health:           Health(r.t),
		Delivered:        func(string) uint64 { return math.MaxUint64 },
		Open:             func() (replicator.Source, error) { return source, nil },
		Handover:         func() *replicator.Handover { return nil },
		StartsOver:       func() bool { return false },
		BeforeFirstStart: func(context.Context, string) error { return nil },
		OnConnected:      func() {},
		OnUnlogged:       func(*state.Edit, *schema.Table, uint64) {},
		Explain:          func(err error) error { return err },
		Abort:            func(error) bool { return false },
	}
}

// Capture runs a source into the log.
func (r *Run) Capture(source replicator.Source) *capture.Capture {
	c := capture.New(r.CaptureOptions(source))
	r.Go(c.Run)
	return c
}

// Script is a source whose Capture is a function.
type Script struct {
	replicator.Source
	Run func(context.Context, replicator.Host) error
}

// Capture calls Run.
func (s Script) Capture(ctx context.Context, host replicator.Host) error { return s.Run(ctx, host) }

// Locate knows no place.
func (Script) Locate([]byte) (replicator.Place, error) { return replicator.Place{}, nil }

// Host starts a capture, and lets the test play its source.
func (r *Run) Host() replicator.Host {
	hosts := make(chan replicator.Host)
	r.Capture(Script{Run: func(ctx context.Context, host replicator.Host) error {
		hosts <- host
		<-ctx.Done()
		return ctx.Err()
	}})
	return <-hosts
}

// Records returns all that are visible past a position.
func (r *Run) Records(after uint64) (all []schema.Record) {
	r.t.Helper()
	for end := r.State.End(); after < end; after = all[len(all)-1].Seq {
		records, err := r.Log.RecordsAfter(after)
		Must(r.t, err)
		all = append(all, records...)
	}
	return all
}

// Apply changes a table's rows as a database target would.
func Apply(rows map[int]schema.Row, records []schema.Record) {
	for _, record := range records {
		switch {
		case record.Op == schema.CopyBegin:
			clear(rows)
		case record.After != nil:
			rows[IDOf(record.After)] = record.After
		case record.Before != nil:
			delete(rows, IDOf(record.Before))
		}
	}
}
