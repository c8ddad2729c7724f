package sqltarget

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	watchInterval = 2 * time.Second
	probeTimeout  = 8 * time.Second
)

var errSilent = errors.New("the target has gone silent")

// Wait is what holds up a connection's statement, as far as the user may see.
type Wait struct {
	// Lock describes the lock that it waits for, and is empty if there is none to be seen.
	Lock string
	// Blocker is the id of a session that holds that lock, if it is known, and End the statement that ends that session.
	Blocker, End string
	// Hint says how to learn more.
	Hint string
}

func (w Wait) describe(since time.Duration) string {
	text := fmt.Sprintf("a statement has been running in the target for %d s", int(since.Seconds()))
	if w.Lock != "" {
		text += ", and waits for " + w.Lock
	}
	if w.Blocker != "" {
		text += fmt.Sprintf(", behind session %s; let that finish, or run: %s", w.Blocker, w.End)
	}
	if w.Hint != "" {
		text += "; " + w.Hint
	}
	return text
}

// watch looks into a call that gets no answer, from a second connection. It shows what the call waits for,
// or ends the session if no answer will come. A time limit couldn't tell that from a long statement.
func (s *session) watch(cancel context.CancelCauseFunc) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	seen, since, shown := s.calls.Load(), time.Now(), ""
	stuck := func() bool { return s.calls.Load() == seen && (s.flying.Load() || !s.idle.Load()) }
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		}
		text := ""
		if stuck() {
			wait, err := s.probe()
			if err != nil && stuck() {
				cancel(fmt.Errorf("%w: %s", errSilent, err.Error()))
				return
			}
			text = wait.describe(time.Since(since))
		}
		if !stuck() {
			seen, since, text = s.calls.Load(), time.Now(), ""
		}
		if text != shown && s.feed != nil {
			s.feed.Waiting(text)
			shown = text
		}
	}
}

func (s *session) probe() (Wait, error) {
	ctx, cancel := context.WithTimeout(s.ctx, probeTimeout)
	defer cancel()
	wait, err := s.conn.Probe(ctx)
	loading := s.loading.Load()
	if err != nil || wait.Lock != "" || loading == nil {
		return wait, err
	}
	for _, loader := range *loading {
		theirs, err := loader.Probe(ctx)
		if err != nil || theirs.Lock != "" {
			return theirs, err
		}
	}
	return wait, nil
}
