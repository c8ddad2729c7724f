package sqltarget

import (
	"context"
	"errors"
	"fmt"
	"time"

	"rowrelay/applier"
	"rowrelay/schema"
)

// checkEvery is how often a session with nothing to do makes sure that the target still has what it was given.
const checkEvery = 3 * time.Second

var errCheckpointMoved = errors.New("the target's checkpoint has changed: it was restored or emptied, or another node has taken over")

// next waits for a batch. Meanwhile it checks the target, and tries again the copies that wait to be merged.
func (s *session) next() (applier.Batch, error) {
	for !s.feed.Ready() {
		if err := s.await(); err != nil {
			return applier.Batch{}, err
		}
		due, work := s.nextCheck, s.checkTarget
		if s.waiting != nil && s.now.ahead == 0 && s.retry.Before(due) {
			due, work = s.retry, s.finish
		}
		if time.Now().Before(due) {
			batch, err := s.nextBefore(due)
			expired := errors.Is(err, context.DeadlineExceeded) && s.ctx.Err() == nil && !time.Now().Before(due)
			if !expired {
				return batch, err
			}
		}
		if err := work(); err != nil {
			return applier.Batch{}, err
		}
	}
	return s.read(s.ctx)
}

func (s *session) nextBefore(deadline time.Time) (applier.Batch, error) {
	ctx, cancel := context.WithDeadline(s.ctx, deadline)
	defer cancel()
	return s.read(ctx)
}

func (s *session) read(ctx context.Context) (applier.Batch, error) {
	s.idle.Store(true)
	defer s.idle.Store(false)
	return s.feed.Next(ctx)
}

// checkTarget fails if the server, the checkpoint or a table is no longer as the session left it.
func (s *session) checkTarget() error {
	defer func() {
		s.calls.Add(1)
		s.nextCheck = time.Now().Add(checkEvery)
	}()
	if s.begun { // the commit will compare the checkpoint
		_, err := s.conn.Query(s.ctx, "SELECT 1")
		return err
	}
	rows, err := s.conn.Query(s.ctx, "SELECT 1 FROM "+s.checkpoints()+" WHERE "+s.mine()+s.asStored())
	if err != nil && s.conn.Classify(err) != Missing {
		return fmt.Errorf("read the target's checkpoint: %w", err)
	}
	if len(rows) == 0 {
		return errCheckpointMoved
	}
	if err := s.checkTables(); err != nil {
		return err
	}
	return s.conn.Rest(s.ctx)
}

// checkTables asks for a copy of each table that was dropped in the target.
func (s *session) checkTables() error {
	entries := make([]*entry, 0, len(s.tables))
	for _, t := range s.all() {
		entries = append(entries, &t.entry)
	}
	absent, err := s.absent(entries)
	if err != nil {
		return err
	}
	var gone []schema.TableID
	for _, e := range entries {
		if !absent[e.ID] || s.feed.Stale(e.ID) {
			continue
		}
		// A listing may miss a table that is being rebuilt.
		found, err := s.describe(e.Name)
		if err != nil {
			return err
		}
		if found == nil {
			gone = append(gone, e.ID)
		}
	}
	if gone != nil {
		return needsCopy("the table is gone from the target", gone...)
	}
	return nil
}
