package sqltarget

import (
	"context"
	"errors"
	"fmt"
	"time"

	"rowrelay/applier"
	"rowrelay/schema"
)

const (
	// checkEvery is how often a session makes sure that the target still has what it was given.
	checkEvery = 3 * time.Second
	// checkShare spaces the checks out where the catalog is so large that they would take more than one part in this many of the time.
	checkShare = 10
)

// ErrCheckpointMoved ends a session that may no longer write.
var ErrCheckpointMoved = errors.New("the target's checkpoint has changed: it was restored or emptied, or another node has taken over")

// next waits for a batch. Meanwhile it checks the target, and tries again the copies that wait to be merged.
func (s *session) next() (applier.Batch, error) {
	if s.feed.Ready() && !time.Now().Before(s.nextCheck) {
		if err := s.checkTables(); err != nil {
			return applier.Batch{}, err
		}
	}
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
	defer s.calls.Add(1)
	if s.begun { // the commit will compare the checkpoint
		s.nextCheck = time.Now().Add(checkEvery)
		_, err := s.conn.Query(s.ctx, "SELECT 1")
		return err
	}
	rows, err := s.conn.Query(s.ctx, "SELECT 1 FROM "+s.checkpoints()+" WHERE "+s.mine()+s.asStored())
	if err != nil && s.conn.Classify(err) != Missing {
		return fmt.Errorf("read the target's checkpoint: %w", err)
	}
	if len(rows) == 0 {
		return ErrCheckpointMoved
	}
	// To a session that holds a lock, MariaDB's catalog leaves out a table that is being altered, instead of waiting for it.
	if err := s.conn.Rest(s.ctx); err != nil {
		return err
	}
	if err := s.checkTables(); err != nil {
		return err
	}
	if err := s.followSourceTriggers(nil); err != nil {
		return err
	}
	if len(s.unsaved) > 0 && s.now.ahead == 0 && !s.undelivered {
		if err := s.commit(); err != nil {
			return err
		}
	}
	return s.conn.Rest(s.ctx)
}

// checkTables asks for a copy of each table that has lost what it was given. Of the others, the next commit stores what has changed.
func (s *session) checkTables() error {
	if err := s.await(); err != nil {
		return err
	}
	started := time.Now()
	var entries []*entry
	for _, t := range s.all() {
		if !t.Dropped && !s.feed.Stale(t.ID) {
			entries = append(entries, &t.entry)
		}
	}
	present, err := s.incarnations(entries)
	if err != nil {
		return err
	}
	s.nextCheck = time.Now().Add(max(checkEvery, min(checkShare*time.Since(started), time.Minute)))
	losses, err := s.losses(entries, present)
	if err != nil {
		return err
	}
	lost := map[loss][]schema.TableID{}
	for _, e := range entries {
		now, listed := present[e.ID]
		if losses[e.ID] != "" {
			lost[losses[e.ID]] = append(lost[losses[e.ID]], e.ID)
		} else if listed && now.or(e.Incarnation) != e.Incarnation {
			e.Incarnation, s.unsaved[e.ID] = now.or(e.Incarnation), true
		}
	}
	for _, how := range []loss{tableGone, tableReplaced, tableEmptied, columnGone} {
		if lost[how] != nil {
			return needsCopy(string(how), lost[how]...)
		}
	}
	return nil
}
