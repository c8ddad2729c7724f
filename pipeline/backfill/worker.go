package backfill

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"rowrelay/internal/fault"
	"rowrelay/pipeline/internal/notify"
	"rowrelay/pipeline/internal/retryable"
	"rowrelay/replicator"
)

// queue has the copies that wait for a worker.
type queue struct {
	mu      sync.Mutex
	waiting []*cursor
	pushed  notify.Signal
}

func (q *queue) push(c *cursor) {
	defer q.pushed.Raise()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, c)
}

// pop returns nil if there is none.
func (q *queue) pop() *cursor {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		return nil
	}
	c := q.waiting[0]
	q.waiting = q.waiting[1:]
	return c
}

// worker reads chunks through one connection, which it has only while there is work. The copies take turns.
type worker struct {
	scheduler *Scheduler
	reader    replicator.Reader
}

func (w *worker) run(ctx context.Context) {
	defer w.disconnect()
	s := w.scheduler
	for ctx.Err() == nil {
		pushed := s.queue.pushed.Raised()
		c := s.queue.pop()
		if c == nil {
			w.disconnect()
			select {
			case <-pushed:
			case <-ctx.Done():
			}
			continue
		}
		t := &turn{scheduler: s, cursor: c, started: time.Now()}
		err := t.run(ctx, w.connect)
		if ctx.Err() != nil || errors.Is(err, errCopyOver) {
			s.warn(warningKey(c), "")
			continue
		}
		w.afterTurn(ctx, t, err)
		s.queue.push(c)
	}
}

// afterTurn deals with a turn's outcome. A few failures are usual, as while a table is being altered.
func (w *worker) afterTurn(ctx context.Context, t *turn, err error) {
	s := w.scheduler
	c := t.cursor
	if err == nil || retryable.Is(err) {
		c.failures = 0
		s.warn(warningKey(c), "")
		return
	}
	if t.window != nil {
		err = fmt.Errorf("copy %s: %w", t.window.table.Name, err)
	}
	w.disconnect()
	c.failures++
	switch {
	case fault.Of(err) != nil && t.window != nil:
		_ = s.Do(ctx, func(replicator.Place) error { return err }) // which ends the capture with it
	case c.failures > 2:
		s.warn(warningKey(c), "a copy is held up, and is tried again: "+err.Error())
	}
	_ = notify.Sleep(ctx, min(time.Duration(c.failures)*100*time.Millisecond, time.Second))
}

func warningKey(c *cursor) string { return fmt.Sprint("chunks ", c.Table) }

func (w *worker) connect(ctx context.Context) (replicator.Reader, error) {
	if w.reader != nil {
		return w.reader, nil
	}
	reader, err := w.scheduler.chunker.Open(ctx)
	if err != nil {
		return nil, err
	}
	w.reader = reader
	return reader, nil
}

func (w *worker) disconnect() {
	if w.reader != nil {
		w.reader.Close()
		w.reader = nil
	}
}
