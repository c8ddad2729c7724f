package connection

import (
	"context"
	"errors"
	"fmt"
	"time"

	"rowrelay/applier/internal/sqltarget/dialect"
)

const (
	watchInterval = 2 * time.Second
	probeTimeout  = 8 * time.Second
)

// ErrSilent is in the chain of the error of [Conn.Watch].
var ErrSilent = errors.New("the target has gone silent")

// Prober says what further connections of the session wait for.
type Prober interface {
	Probe(ctx context.Context) (dialect.Wait, error)
}

// SetIdle tells the watcher whether the session is waiting for something other than the target.
func (c *Conn) SetIdle(idle bool) { c.idle.Store(idle) }

// Watch looks into a call that gets no answer, from a second connection. It shows what the call waits for, and an empty text
// afterwards. It fails if no answer will come, which a time limit couldn't tell from a long statement.
// Otherwise it runs until the context ends.
func (c *Conn) Watch(others Prober, show func(text string)) error {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	seen := c.calls.Load()
	since := time.Now()
	shown := ""
	stuck := func() bool { return c.calls.Load() == seen && (c.working.Load() || !c.idle.Load()) }
	for {
		select {
		case <-c.ctx.Done():
			return nil
		case <-ticker.C:
		}
		text := ""
		if stuck() {
			wait, err := c.probe(others)
			if err != nil && stuck() {
				return fmt.Errorf("%w: %s", ErrSilent, err.Error())
			}
			text = wait.Describe(time.Since(since))
		}
		if !stuck() {
			seen = c.calls.Load()
			since = time.Now()
			text = ""
		}
		if text != shown {
			show(text)
			shown = text
		}
	}
}

func (c *Conn) probe(others Prober) (dialect.Wait, error) {
	ctx, cancel := context.WithTimeout(c.ctx, probeTimeout)
	defer cancel()
	own, err := c.engine.Probe(ctx)
	if err != nil || own.Lock != "" {
		return own, err
	}
	theirs, err := others.Probe(ctx)
	if err != nil || theirs.Lock != "" {
		return theirs, err
	}
	return own, nil
}
