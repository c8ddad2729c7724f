package sqltarget

import (
	"maps"
	"slices"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/schema"
)

const (
	// flushSize bounds the records that are held in memory, and is the size at
	// which a transaction is worth committing though more is waiting.
	flushSize = 4 << 20
	// maxCreated bounds the tables that a transaction creates, since each takes many locks.
	maxCreated = 200
)

func (s *session) applyBatch(batch applier.Batch) error {
	progress := s.Store.Progress()
	records := batch.Records
	if restarted := progress.BeginBatch(batch.Epoch, records[0].Seq); restarted {
		s.forgetCopyPositions()
	}
	if err := s.Triggers.Follow(records, s.Binder.Reopen); err != nil {
		return err
	}
	if err := s.prefetch(records); err != nil {
		return err
	}
	defer s.Tx.ForgetPrefetched()
	for len(records) > 0 && progress.WasCommitted(&records[0]) {
		s.FKActions.Observe(&records[0])
		records = records[1:]
	}
	for len(records) > 0 {
		end := slices.IndexFunc(records, func(r schema.Record) bool { return r.Op == schema.Commit }) + 1
		if end == 0 {
			end = len(records)
		}
		if err := s.applyTransaction(records[:end]); err != nil {
			return err
		}
		records = records[end:]
	}
	size := s.Tx.Size()
	if s.hasOnlyWholeTransactions() && (size.Uncommitted >= flushSize || !s.feed.Ready()) {
		return s.commit()
	}
	if size.Unsent >= flushSize {
		return s.Tx.Flush()
	}
	return nil
}

// hasOnlyWholeTransactions reports whether there is something to commit, and no record of a later source transaction after it.
func (s *session) hasOnlyWholeTransactions() bool {
	progress := s.Store.Progress()
	return progress.AtBoundary() && progress.IsUndelivered()
}

// forgetCopyPositions is for a log that has started again before the checkpoint, so that its numbers mean other records.
func (s *session) forgetCopyPositions() {
	for _, t := range s.Store.Tables().All() {
		e := t.Entry
		e.Begun = schema.Position{}
		e.BegunAfter = 0
		s.Store.Keep(e)
	}
}

// prefetch looks up, all at once, the tables that get their first rows in a batch without DDL.
func (s *session) prefetch(records []schema.Record) error {
	tables := s.Store.Tables()
	wanted := map[schema.Name]bool{}
	for i := range records {
		record := &records[i]
		if record.Op == schema.Commit {
			continue
		}
		t := tables.Get(record.Table.ID)
		mayMerge := record.Op == schema.CopyEnd && (t == nil || t.Staged)
		if isStructural(record) || mayMerge {
			return nil
		}
		if record.Op != schema.CopyEnd && t != nil && t.Sink == nil {
			wanted[t.Name] = true
		}
	}
	// Maintenance may merge or move these in the middle of the batch.
	mayChange := func(t *bookkeeping.Table) bool { return t.Copy == bookkeeping.Ended || t.Displaced }
	if len(wanted) < 2 || tables.Find(mayChange) != nil {
		return nil
	}
	return s.Tx.Prefetch(slices.Collect(maps.Keys(wanted)))
}

// applyTransaction applies a batch's records of one source transaction, and commits before or after them where that is due.
func (s *session) applyTransaction(records []schema.Record) error {
	ends := records[len(records)-1].Op == schema.Commit
	maxTables := s.Tx.Traits().MaxTables
	// A large transaction starts afresh, so that it can be rolled back alone.
	if s.hasOnlyWholeTransactions() && (!ends || maxTables > 0 && s.Tx.Size().Tables >= maxTables) {
		if err := s.commit(); err != nil {
			return err
		}
	}
	if err := s.hoist(records); err != nil {
		return err
	}
	for i := range records {
		if err := s.take(&records[i]); err != nil {
			return err
		}
	}
	// A copy is merged before readers see any later transaction, and a refusal holds up no earlier one.
	if ends && (s.mergeDue || s.Tx.Search().CommitsAt(s.Store.Progress().Next().Seq)) {
		return s.commit()
	}
	return nil
}

// take applies the next record, and moves the checkpoint past it.
func (s *session) take(record *schema.Record) error {
	if record.Op != schema.Truncate {
		if err := s.Tx.EndTruncation(); err != nil {
			return err
		}
	}
	s.Tx.Advance(record.Seq)
	s.FKActions.Observe(record)
	progress := s.Store.Progress()
	if record.Op == schema.Commit {
		s.Tx.CheckTraced()
		progress.TakeCommit(record.Seq)
		return nil
	}
	var err error
	if s.Tx.Search().Covers(record.Seq) {
		err = s.applyAlone(record)
	} else {
		err = s.apply(record)
	}
	if err != nil {
		return err
	}
	s.Tx.Count(record)
	progress.Take(record.Seq)
	if record.Op == schema.CopyBegin && s.Tx.Size().Tables >= maxCreated && !progress.IsMidTransaction() {
		return s.Store.Commit()
	}
	return nil
}

// applyAlone gives a record writes of its own, in a search for the one that is refused.
func (s *session) applyAlone(record *schema.Record) error {
	if isStructural(record) || record.Op == schema.CopyEnd {
		return s.apply(record)
	}
	var follows uint64
	if progress := s.Store.Progress(); progress.IsUndelivered() {
		follows = progress.Next().Seq
	}
	return s.Tx.ApplyAlone(rowbatch.NewChange(record, follows), func() error { return s.apply(record) })
}

// apply hands a record other than a Commit to the part that it is for.
func (s *session) apply(record *schema.Record) error {
	id := record.Table.ID
	t := s.Store.Tables().Get(id)
	if s.alreadyHas(t, record) {
		return nil
	}
	if t == nil || !t.Sink.IsPending() {
		s.Tx.Touch(id)
	}
	switch {
	case record.Op == schema.CopyBegin:
		return s.Copier.Begin(record)
	case record.Op == schema.Cascade && s.FKActions.IsLeftOut(id):
		return s.FKActions.Skip(id)
	case t == nil:
		return failure.NeedsCopy(failure.NoEntry, id)
	}
	if t.Copy != bookkeeping.Running {
		s.Store.Progress().MarkMidTransaction()
	}
	switch record.Op {
	case schema.Define:
		return failure.Blame(id, s.define(t, record.Table))
	case schema.CopyEnd:
		staged := s.Copier.End(t)
		s.mergeDue = s.mergeDue || staged
		return nil
	case schema.Truncate:
		return s.truncate(t)
	}
	return s.applyChange(t, record)
}

func (s *session) define(t *bookkeeping.Table, definition *schema.Table) error {
	if definition.Dropped {
		return s.Editor.MarkDropped(t)
	}
	if err := s.Assigner.Follow(t, definition); err != nil {
		return err
	}
	return s.Editor.Alter(t, definition)
}

func (s *session) truncate(t *bookkeeping.Table) error {
	if t.Shared && !t.Staged {
		s.Store.Note(t, "it was truncated at the source, but with existing: keep its rows stay; delete them by hand")
		return nil
	}
	sink, err := s.Binder.Sink(t)
	if err != nil {
		return err
	}
	s.Tx.Truncate(sink.Layout)
	return nil
}

// applyChange takes a record that has rows.
func (s *session) applyChange(t *bookkeeping.Table, record *schema.Record) (err error) {
	if record.Table.Version != t.Definition.Version {
		record, err = rowbatch.Upgrade(record, t.Definition)
		if err != nil {
			return err
		}
	}
	if record.Op == schema.Cascade {
		return s.FKActions.Apply(t, record)
	}
	sink, err := s.Binder.Sink(t)
	if err != nil {
		return err
	}
	return s.Tx.ApplyRow(sink, record)
}
