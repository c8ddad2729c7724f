package logtest

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"rowrelay/replicator"
	"rowrelay/schema"
)

const timeout = 2 * time.Minute

// Capture is a running call of a source's Capture.
type Capture struct {
	log    *Log
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// Start runs the source until Stop or the end of the test.
func (l *Log) Start(t testing.TB, source replicator.Source) *Capture {
	l.locked(func() {
		_ = l.Rollback()
		clear(l.warnings)
	})
	ctx, cancel := context.WithCancel(context.Background())
	c := &Capture{log: l, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.err = source.Capture(ctx, l.Host())
	}()
	t.Cleanup(c.Stop)
	return c
}

// Stop ends the capture and waits for it.
func (c *Capture) Stop() {
	c.cancel()
	<-c.done
}

// Failure waits for the capture to end by itself, and returns its error.
func (c *Capture) Failure(t testing.TB) error {
	t.Helper()
	select {
	case <-c.done:
	case <-time.After(timeout):
		t.Fatal("the capture didn't fail")
	}
	return c.err
}

// CatchUp waits until the log has all that the source has committed, and no table is wanted.
func (c *Capture) CatchUp(t testing.TB) {
	t.Helper()
	barrier := c.log.AskForHead()
	deadline := time.After(timeout)
	for {
		reached := c.log.HasReached(barrier)
		if reached && len(c.log.Wanted()) == 0 {
			return
		}
		select {
		case <-c.done:
			t.Fatalf("the capture ended: %v", c.err)
		case <-deadline:
			t.Fatalf("the capture didn't catch up: head reached %t, wanted %v", reached, c.log.Wanted())
		case <-time.Tick(5 * time.Millisecond):
		}
	}
}

// AskForHead raises the barrier, and returns its number.
func (l *Log) AskForHead() (barrier uint64) {
	l.locked(func() {
		l.barrier++
		barrier = l.barrier
	})
	return barrier
}

// HasReached reports whether the source has answered a barrier.
func (l *Log) HasReached(barrier uint64) (reached bool) {
	l.locked(func() { reached = l.reached >= barrier })
	return reached
}

// Lack returns what the source last gave to Lacks.
func (l *Log) Lack() (refusal error) {
	l.locked(func() { refusal = l.lack })
	return refusal
}

// Want asks for a new copy of a table.
func (l *Log) Want(name string) { l.locked(func() { l.named(name).stale = true }) }

// ForgetPosition does what a resync does to a log whose position is lost. No capture may be running.
func (l *Log) ForgetPosition() {
	l.position = nil
	for _, r := range l.tables {
		r.stale = true
	}
}

func (l *Log) named(name string) *replica {
	for _, r := range l.tables {
		if !r.table.Dropped && (r.table.Name.Local == name || r.table.Name.String() == name) {
			return r
		}
	}
	return new(replica)
}

// Table returns the definition in force of "table" or "namespace.table", or nil.
func (l *Log) Table(name string) (table *schema.Table) {
	l.locked(func() { table = l.named(name).table })
	return table
}

// Copies returns how many copies of a table have begun.
func (l *Log) Copies(name string) (copies int) {
	l.locked(func() { copies = l.named(name).copies })
	return copies
}

// Rows returns a table's rows, as by [Format] and sorted.
func (l *Log) Rows(name string) (rows []string) {
	l.locked(func() {
		for _, row := range l.named(name).rows {
			rows = append(rows, format(row))
		}
	})
	slices.Sort(rows)
	return rows
}

// Records returns the committed records.
func (l *Log) Records() (records []schema.Record) {
	l.locked(func() { records = slices.Clone(l.records) })
	return records
}

// Warnings returns the warnings in force, a line each.
func (l *Log) Warnings() (text string) {
	l.locked(func() { text = strings.Join(slices.Sorted(maps.Values(l.warnings)), "\n") })
	return text
}

// LagSample returns the latest one.
func (l *Log) LagSample() (sample replicator.LagSample) {
	l.locked(func() { sample = l.lagSample })
	return sample
}

// Format joins a row's values with "|", writing NULL and ABSENT for those.
func Format(row schema.Row) string { return format(row.Values(nil)) }

func format(row []schema.Value) string {
	texts := make([]string, len(row))
	for i, v := range row {
		switch v.State {
		case schema.Null:
			texts[i] = "NULL"
		case schema.Absent:
			texts[i] = "ABSENT"
		default:
			texts[i] = string(v.Data)
		}
	}
	return strings.Join(texts, "|")
}
