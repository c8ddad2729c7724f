package pipeline

import (
	"context"
	"errors"

	"rowrelay/replicator"
)

// errand is work that another goroutine has for a capture, between two of the source's transactions.
type errand struct {
	ctx context.Context
	// after, if set, must be passed first.
	after replicator.Watermark
	// do ends the capture if it fails with anything but a [setback].
	do   func(at replicator.Place) error
	done chan error
}

// setback is why some work has to be done again, with nothing wrong.
type setback string

func (s setback) Error() string { return string(s) }

func isSetback(err error) bool {
	_, is := errors.AsType[setback](err)
	return is
}

const errCaptureEnded = setback("the source was disconnected")

// send queues an errand. They are done in order.
func (c *capture) send(ctx context.Context, after replicator.Watermark, do func(at replicator.Place) error) (wait func() error) {
	e := &errand{ctx, after, do, make(chan error, 1)}
	select {
	case c.errands <- e:
		c.slicer.Wake()
	case <-ctx.Done():
	case <-c.ctx.Done():
	}
	return func() error {
		select {
		case err := <-e.done:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-c.ctx.Done():
			return errCaptureEnded
		}
	}
}

// atHead runs an errand once the log has all that the source has committed by now.
func (c *capture) atHead(ctx context.Context, do func(at replicator.Place) error) error {
	head, err := c.slicer.Head(ctx)
	if err != nil {
		return err
	}
	return c.send(ctx, head, do)()
}

func (c *capture) RunPending() error {
	c.noteStreaming()
	for {
		if c.errand == nil {
			select {
			case c.errand = <-c.errands:
			default:
				return nil
			}
		}
		e, at := c.errand, replicator.Place{}
		if e.ctx.Err() != nil {
			c.errand = nil
			continue
		}
		if e.after != nil {
			place, passed, err := e.after(c.ctx)
			if at = place; err != nil || !passed {
				return err
			}
		}
		c.errand = nil
		err := e.do(at)
		if e.done <- err; err != nil && !isSetback(err) {
			return err
		}
	}
}
