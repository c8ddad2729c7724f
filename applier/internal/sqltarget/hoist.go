package sqltarget

import (
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/txn"
	"rowrelay/schema"
)

func isStructural(record *schema.Record) bool {
	return record.Op == schema.Define || record.Op == schema.CopyBegin
}

// hoist makes the changes that commit before the transaction that holds them: all DDL where DDL commits, and otherwise
// new types and labels. If the transaction has already written, it is rolled back and applied again afterwards.
func (s *session) hoist(records []schema.Record) error {
	progress := s.Store.Progress()
	replay := false
	for i := range records {
		record := &records[i]
		if !isStructural(record) || s.alreadyHas(s.Store.Tables().Get(record.Table.ID), record) {
			continue
		}
		types, err := s.Editor.TypeStatements(record.Table)
		if err != nil {
			return err
		}
		if !s.Tx.DDLCommits() && len(types) == 0 {
			continue
		}
		if progress.IsMidTransaction() {
			if err := s.Store.Abandon(); err != nil {
				return err
			}
			replay = true
			types, err = s.Editor.TypeStatements(record.Table)
			if err != nil {
				return err
			}
		}
		if s.Tx.DDLCommits() {
			err = s.apply(record)
			progress.Hoist(record.Seq)
		} else {
			err = s.Editor.CreateTypes(record.Table, types)
		}
		if err != nil {
			return err
		}
	}
	if !replay {
		return nil
	}
	if err := s.Store.Commit(); err != nil {
		return err
	}
	return txn.ErrReplay
}

// alreadyHas reports whether a record's effect is in place, or was overtaken by a
// copy, because DDL was made ahead of its transaction. It is given a nil t if the table has no entry.
func (s *session) alreadyHas(t *bookkeeping.Table, record *schema.Record) bool {
	progress := s.Store.Progress()
	switch {
	case isStructural(record) && record.Seq <= progress.Next().Hoisted:
		return true
	case t == nil:
		return record.Table.Dropped
	case t.Begun.Epoch == progress.Epoch() && s.precedesCopy(t, record):
		return true
	case record.Op != schema.Define:
		return false
	case record.Table.Dropped:
		return t.Dropped
	}
	return record.Table.Version <= t.Definition.Version
}

// precedesCopy reports whether the table's copy, which is of this epoch, began in the open source transaction and not before a record.
func (s *session) precedesCopy(t *bookkeeping.Table, record *schema.Record) bool {
	if record.Seq <= t.BegunAfter || record.Seq > t.Begun.Seq {
		return false
	}
	lastCommit := s.Store.Progress().Next().Seq
	return t.BegunAfter == lastCommit
}
