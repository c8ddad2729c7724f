package bookkeeping

import "rowrelay/applier/internal/sqltarget/dialect"

// RenewSnapshot goes between reads of other owners' bookkeeping. Where DDL commits, a transaction has one snapshot, in which newer
// bookkeeping can't be read, and it holds up DDL on all that it has read. So it ends there. That is safe, since on such an engine
// the session makes all DDL ahead of its source transaction.
func (s *Store) RenewSnapshot() error {
	switch {
	case !s.tx.DDLCommits():
		return s.tx.Sync()
	case s.feed == nil:
		return s.Rollback()
	}
	return s.Commit()
}

// ReadForeign is [txn.Tx.TryQuery] for other owners' bookkeeping, followed by [Store.RenewSnapshot].
// The transaction must have written nothing, so that a deadlock undoes only reads.
func (s *Store) ReadForeign(sql string) ([][]string, error) {
	rows, readErr := s.tx.TryQuery(sql)
	if engine, is := s.tx.Engine().(dialect.Deadlocker); is && engine.IsDeadlock(readErr) {
		// The winner has its locks now, so this waits for it.
		rows, readErr = s.tx.TryQuery(sql)
	}
	if err := s.tx.UnlessRefusal(readErr); err != nil {
		return nil, err
	}
	if err := s.RenewSnapshot(); err != nil {
		return nil, err
	}
	return rows, readErr
}
