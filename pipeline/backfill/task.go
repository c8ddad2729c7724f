package backfill

import (
	"context"

	"rowrelay/pipeline/internal/retryable"
	"rowrelay/replicator"
)

const errCaptureEnded = retryable.Error("the source was disconnected")

// Task is work that another goroutine has for the capture's, between two of the source's transactions.
// It is told the source's place if it has waited for one. An error that isn't retryable ends the capture.
type Task func(at replicator.Place) error

type task struct {
	ctx context.Context
	// after, if set, must be passed first.
	after replicator.Watermark
	run   Task
	done  chan error
}

// Do runs a task, and returns its error. Any goroutine but the capture's may call it.
func (s *Scheduler) Do(ctx context.Context, run Task) error { return s.submit(ctx, nil, run)() }

// DoAtHead is Do, once the log has all that the source has committed by now.
func (s *Scheduler) DoAtHead(ctx context.Context, run Task) error {
	head, err := s.chunker.Head(ctx)
	if err != nil {
		return err
	}
	return s.submit(ctx, head, run)()
}

// submit queues a task. Tasks run in order.
func (s *Scheduler) submit(ctx context.Context, after replicator.Watermark, run Task) (wait func() error) {
	t := &task{ctx: ctx, after: after, run: run, done: make(chan error, 1)}
	select {
	case s.tasks <- t:
		s.chunker.Wake()
	case <-ctx.Done():
	case <-s.ctx.Done():
	}
	return func() error {
		select {
		case err := <-t.done:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.ctx.Done():
			return errCaptureEnded
		}
	}
}

// RunPending runs the queued tasks, up to one whose watermark the stream has yet to pass.
func (s *Scheduler) RunPending() error {
	s.endSnapshotWait()
	for {
		if s.nextTask == nil {
			select {
			case s.nextTask = <-s.tasks:
			default:
				return nil
			}
		}
		t := s.nextTask
		if t.ctx.Err() != nil {
			s.nextTask = nil
			continue
		}
		at, passed, err := t.place(s.ctx)
		if err != nil || !passed {
			return err
		}
		s.nextTask = nil
		err = t.run(at)
		t.done <- err
		if err != nil && !retryable.Is(err) {
			return err
		}
	}
}

func (t *task) place(ctx context.Context) (at replicator.Place, passed bool, err error) {
	if t.after == nil {
		return replicator.Place{}, true, nil
	}
	return t.after(ctx)
}
