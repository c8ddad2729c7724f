package sqltarget

import (
	"context"
	"errors"
	"time"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/parts"
	"rowrelay/applier/internal/sqltarget/txn"
	"rowrelay/schema"
)

const (
	// checkEvery is how often a session makes sure that the target still has what it was given.
	checkEvery = 3 * time.Second
	// checkShare spaces the checks out where the catalog is so large that they would take more than one part in this many of the time.
	checkShare = 10
)

// session applies a feed on one connection. One goroutine runs it, beside at most one write in the background.
type session struct {
	*parts.Parts
	feed applier.Feed
	// mergeDue says that a copy has ended in staging since the feed was last told of a commit.
	mergeDue bool
	// incomplete is what the feed was last told is staged, and nil before that.
	incomplete []schema.TableID
	nextCheck  time.Time
}

// run claims the target, and applies the feed until something fails that no replay can cure.
func (s *session) run() error {
	if err := s.Store.Claim(); err != nil {
		return err
	}
	err := s.follow()
	for s.replays(err) {
		err = s.rewind()
		if err == nil {
			err = s.follow()
		}
	}
	if t := s.Editor.Outgrown(err); t != nil {
		return s.Editor.AskForPack(t, err)
	}
	return err
}

// replays reports whether an error is met by applying the records since the checkpoint again.
func (s *session) replays(err error) bool {
	if errors.Is(err, txn.ErrReplay) || s.Tx.Guards().Tripped(err, s.Store.Progress().Resumed(), s.Tx.Seq()) {
		return true
	}
	failed := s.Tx.Search().Refusal(err)
	return failed != nil && s.Editor.Outgrown(err) == nil && s.Tx.Search().Narrow(failed)
}

// rewind forgets the records that aren't committed.
func (s *session) rewind() error {
	if err := s.Store.Rollback(); err != nil {
		return err
	}
	s.Tx.Rewind()
	s.Merger.Reset()
	s.mergeDue = false
	return nil
}

// follow applies the feed from the checkpoint, until something fails.
func (s *session) follow() error {
	if err := s.start(); err != nil {
		return err
	}
	for {
		batch, err := s.next()
		if err != nil {
			return err
		}
		if err := s.applyBatch(batch); err != nil {
			return err
		}
	}
}

func (s *session) start() error {
	if err := s.Store.Load(); err != nil {
		return err
	}
	if err := s.Store.EvictLoaders(); err != nil {
		return err
	}
	s.reportIncomplete()
	if err := s.feed.Start(s.Store.Progress().Resume()); err != nil {
		return err
	}
	s.FKActions.Start()
	if err := s.resume(); err != nil {
		return err
	}
	if err := s.checkTables(); err != nil {
		return err
	}
	return s.commit()
}

// resume brings the tables into line with what has changed since the last session.
func (s *session) resume() error {
	s.Store.ForgetWritable()
	if err := s.Assigner.AssertClaims(); err != nil {
		return err
	}
	for _, t := range s.Store.Tables().All() {
		if err := s.Editor.RunPending(t.ID); err != nil {
			return failure.Blame(t.ID, err)
		}
		if err := s.Copier.DiscardStale(t); err != nil {
			return failure.Blame(t.ID, err)
		}
	}
	if err := s.Editor.AddKeys(); err != nil {
		return err
	}
	if err := s.Assigner.FollowOptions(); err != nil {
		return err
	}
	if err := s.Assigner.FollowExisting(); err != nil {
		return err
	}
	return s.Drift.CheckSpelled(s.feed.LeavesOut)
}

// next waits for a batch. Meanwhile it checks the target, and tries again the copies that wait to be merged.
func (s *session) next() (applier.Batch, error) {
	if s.feed.Ready() && !time.Now().Before(s.nextCheck) {
		if err := s.checkTables(); err != nil {
			return applier.Batch{}, err
		}
	}
	ctx := s.Tx.Context()
	for !s.feed.Ready() {
		if err := s.Tx.Await(); err != nil {
			return applier.Batch{}, err
		}
		due, work := s.nextIdleWork()
		if time.Now().Before(due) {
			bounded, cancel := context.WithDeadline(ctx, due)
			batch, err := s.read(bounded)
			cancel()
			expired := errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil && !time.Now().Before(due)
			if !expired {
				return batch, err
			}
		}
		if err := work(); err != nil {
			return applier.Batch{}, err
		}
	}
	return s.read(ctx)
}

func (s *session) nextIdleWork() (due time.Time, work func() error) {
	retry := s.Merger.RetryAt()
	if s.Merger.Blocked() != nil && s.Store.Progress().AtBoundary() && retry.Before(s.nextCheck) {
		return retry, s.commit
	}
	return s.nextCheck, s.checkTarget
}

func (s *session) read(ctx context.Context) (applier.Batch, error) {
	s.Tx.SetIdle(true)
	defer s.Tx.SetIdle(false)
	return s.feed.Next(ctx)
}

// checkTarget fails if the server, the checkpoint or a table is no longer as the session left it.
func (s *session) checkTarget() error {
	if s.Tx.IsOpen() { // the commit will compare the checkpoint
		s.nextCheck = time.Now().Add(checkEvery)
		_, err := s.Tx.Read("SELECT 1")
		return err
	}
	if err := s.Store.CheckUnmoved(); err != nil {
		return err
	}
	// To a session that holds a lock, MariaDB's catalog leaves out a table that is being altered, instead of waiting for it.
	if err := s.Tx.Do(idle); err != nil {
		return err
	}
	if err := s.checkTables(); err != nil {
		return err
	}
	if err := s.Triggers.Follow(nil, s.Binder.Reopen); err != nil {
		return err
	}
	if progress := s.Store.Progress(); s.Store.Tables().AnyUnsaved() && progress.AtBoundary() && !progress.IsUndelivered() {
		if err := s.Store.Commit(); err != nil {
			return err
		}
	}
	return s.Tx.Do(idle)
}

func idle(ctx context.Context, conn dialect.Conn) error { return conn.Idle(ctx) }

func (s *session) checkTables() error {
	took, err := s.Drift.Check(s.feed.LeavesOut)
	s.nextCheck = time.Now().Add(max(checkEvery, min(checkShare*took, time.Minute)))
	return err
}
