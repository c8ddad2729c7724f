package sqltarget

import (
	"errors"
	"fmt"

	"rowrelay/applier"
	"rowrelay/internal/fault"
)

var errFenced = errors.New("another node has taken over this target")

// claim makes this session the only one that writes for the owner. It looks at
// the fence before it takes the lock, so that an old leader can't oust a new one.
func (s *session) claim() error {
	if err := s.createLedger(); err != nil {
		return err
	}
	if _, err := s.checkFence(); err != nil {
		return err
	}
	if err := s.endPlain(); err != nil {
		return err
	}
	if err := s.lock(); err != nil {
		return err
	}
	exists, err := s.checkFence()
	if err != nil {
		return err
	}
	pipeline := s.conn.Literal(s.owner.Pipeline)
	sql := fmt.Sprintf("UPDATE %s SET fence = %d, pipeline = %s WHERE %s", s.checkpoints(), s.owner.Fence, pipeline, s.mine())
	if !exists {
		sql = fmt.Sprintf("INSERT INTO %s (log, target, format, pipeline, fence, epoch, seq, ahead_epoch, ahead_seq, hoisted_seq, intent) VALUES (%s, %s, %d, %s, %d, 0, 0, 0, 0, 0, '')",
			s.checkpoints(), s.conn.Literal(s.owner.Log), s.conn.Literal(s.owner.Target), format, pipeline, s.owner.Fence)
	}
	if err := s.exec(sql); err != nil {
		return s.explainDDL(err, "write", s.ledgerName("checkpoints"), ToWrite)
	}
	s.fence(s.conn)
	return s.endPlain()
}

// fenceQuery has a row until another session raises the fence.
func (s *session) fenceQuery() string {
	return fmt.Sprintf("SELECT 1 FROM %s WHERE %s AND fence = %d", s.checkpoints(), s.mine(), s.owner.Fence)
}

func (s *session) fence(conn Conn) {
	if fencer, is := conn.(Fencer); is && fenced {
		fencer.Fence(s.fenceQuery())
	}
}

func (s *session) lock() error {
	if !fenced {
		return nil
	}
	// The transaction that takes the lock is the one that raises the fence, or deletes it.
	if err := s.sync(); err != nil {
		return err
	}
	return s.conn.Lock(s.ctx, s.lockName())
}

func (s *session) lockName() string { return prefix + s.digest(s.traits.Namespace) }

func (s *session) checkFence() (exists bool, err error) {
	if err := s.checkNotOusted(); err != nil {
		return false, err
	}
	rows, err := s.query("SELECT format, fence FROM " + s.checkpoints() + " WHERE " + s.mine())
	if err != nil || len(rows) == 0 {
		return false, s.explainDDL(err, "read", s.ledgerName("checkpoints"), ToWrite)
	}
	if stored := number(rows[0][0]); stored != format {
		return true, fault.Setup(fmt.Errorf("the target's bookkeeping has format %d, and this release reads format %d", stored, format),
			"run the release of rowrelay that wrote it, or a later one")
	}
	if stored := number(rows[0][1]); fenced && stored > s.owner.Fence {
		return true, &applier.Fenced{Fence: stored}
	}
	return true, nil
}
