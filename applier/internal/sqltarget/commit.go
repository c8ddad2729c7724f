package sqltarget

import (
	"slices"

	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/schema"
)

// commit ends the target's transaction, does the maintenance that is due, and tells the feed what is delivered.
func (s *session) commit() error {
	tables := s.Store.Tables()
	position, moved := s.Store.Progress().Deliver()
	s.mergeDue = false
	if !tables.AnyChanged() && s.Merger.Blocked() == nil {
		return s.Store.LaunchCommit(func() { s.feed.Delivered(position) })
	}
	if err := s.Store.Commit(); err != nil {
		return err
	}
	s.reportIncomplete() // since the maintenance may fail
	if err := s.maintain(); err != nil {
		return err
	}
	s.reportIncomplete()
	if !tables.AnyCopying() {
		s.Tx.Loaders().Close()
	}
	// A merge may wait for another copy. With none under way, it needs a person.
	underWay := func(t *bookkeeping.Table) bool { return t.Copy == bookkeeping.Running && !s.feed.LeavesOut(t.ID) }
	stalled := s.Merger.Blocked() != nil && tables.Find(underWay) == nil
	if moved || !stalled {
		s.feed.Delivered(position)
	}
	if stalled {
		s.feed.Stalled(s.Merger.Blocked())
	}
	return nil
}

// maintain does the work that follows a commit, each piece in a transaction of its
// own. The entries say what is due, so a crash only puts it off.
func (s *session) maintain() error {
	if err := s.Assigner.TidyWorkingTables(); err != nil {
		return err
	}
	if err := s.Merger.MergeEnded(); err != nil {
		return err
	}
	tables := s.Store.Tables()
	if !tables.AnyChanged() {
		return nil
	}
	if err := s.Assigner.TidyDisplaced(); err != nil {
		return err
	}
	for _, id := range tables.Changed() {
		t := tables.Get(id)
		if t == nil {
			continue
		}
		if err := s.Editor.FollowIndexes(t); err != nil {
			return failure.Blame(id, err)
		}
	}
	tables.ForgetChanged()
	if s.Tx.IsOpen() || tables.AnyUnsaved() {
		return s.Store.Commit()
	}
	return nil
}

// reportIncomplete tells the feed which tables readers don't yet find whole, if that has changed. All entries must be committed.
func (s *session) reportIncomplete() {
	ids := []schema.TableID{}
	for t := range s.Store.Tables().Unordered() {
		if t.IsIncomplete() {
			ids = append(ids, t.ID)
		}
	}
	slices.Sort(ids)
	if s.incomplete == nil || !slices.Equal(ids, s.incomplete) {
		s.incomplete = ids
		s.feed.Staged(slices.Clone(ids))
	}
}
