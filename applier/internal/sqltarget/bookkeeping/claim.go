package bookkeeping

import (
	"fmt"

	"rowrelay/applier/internal/sqltarget/checkpoint"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/internal/fault"
)

// Claim makes this connection the only one that writes for the owner. It looks at
// the fence before it takes the lock, so that an old leader can't evict a new one.
func (s *Store) Claim() error {
	if err := s.Create(); err != nil {
		return err
	}
	if _, err := s.CheckFence(); err != nil {
		return err
	}
	if err := s.tx.CommitPlain(); err != nil {
		return err
	}
	if err := s.Lock(); err != nil {
		return err
	}
	exists, err := s.CheckFence()
	if err != nil {
		return err
	}
	if err := s.tx.Exec(s.row.Claim(exists)); err != nil {
		return s.tx.Explain(err, "write", s.names.InHome(naming.CheckpointsTable), dialect.ToWrite)
	}
	checkpoint.NewFence(s.names).Attach(s.tx.Engine())
	return s.tx.CommitPlain()
}

// Lock takes the owner's lock, and ends the session that holds it. It opens the transaction that is to raise the fence, or delete it.
func (s *Store) Lock() error {
	if err := s.tx.Sync(); err != nil {
		return err
	}
	return s.tx.Do(checkpoint.NewFence(s.names).Lock)
}

// EvictLoaders ends those of an earlier session, if it may have had any. It follows [Store.Load].
func (s *Store) EvictLoaders() error {
	if !s.tables.AnyCopying() {
		return nil
	}
	return s.tx.Loaders().EvictEarlier()
}

// CheckFence fails if the owner may no longer write. It reports whether the owner has a checkpoint.
func (s *Store) CheckFence() (exists bool, err error) {
	if err := s.checkNotEvicted(); err != nil {
		return false, err
	}
	exists, err = s.row.Check(s.tx.Query)
	return exists, s.tx.Explain(err, "read", s.names.InHome(naming.CheckpointsTable), dialect.ToWrite)
}

// checkNotEvicted keeps a log from taking back the tables that a later one has taken from it.
func (s *Store) checkNotEvicted() error {
	n := s.names
	evicted, err := s.tx.HasRows(n.Entries(), n.OwnedBy(EvictedLog, n.Digest()))
	if !evicted {
		return s.tx.Explain(err, "read", naming.EntriesOf(n.Home), dialect.ToWrite)
	}
	cause := fmt.Errorf("another run of pipeline %s, with another data folder, has taken over this target's tables", n.Owner.Pipeline)
	return fault.Setup(cause, "stop this one, or give it another target")
}

// CheckUnmoved fails unless the checkpoint is as it was last committed. It is called outside of a transaction.
func (s *Store) CheckUnmoved() error {
	unmoved, err := s.row.IsStill(s.progress.Stored(), s.tx.Read)
	if err != nil && s.tx.Classify(err) != dialect.Missing {
		return fmt.Errorf("read the target's checkpoint: %w", err)
	}
	if !unmoved {
		return dialect.ErrCheckpointMoved
	}
	return nil
}
