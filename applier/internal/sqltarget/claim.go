package sqltarget

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"rowrelay/applier"
	"rowrelay/internal/fault"
	"rowrelay/schema"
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
	return s.endPlain()
}

func (s *session) lock() error {
	if !fenced {
		return nil
	}
	return s.conn.Lock(s.ctx, prefix+s.digest(s.traits.Namespace))
}

func (s *session) checkFence() (exists bool, err error) {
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

// placeOf returns, as SQL, what stands for a table's name in a unique index. That
// index settles a race of two owners for one table.
func (s *session) placeOf(name schema.Name) string {
	folded := s.foldName(name)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", folded.Namespace, folded.Local))
	return s.conn.Literal(fmt.Sprintf("%x", sum[:16]))
}

// others is the condition for other owners' entries of a table.
func (s *session) others(name schema.Name) string {
	return "place = " + s.placeOf(name) + " AND NOT (" + s.mine() + ")"
}

// checkUnclaimed refuses a table that another owner has, unless both share it.
func (s *session) checkUnclaimed(name schema.Name, shared bool) error {
	rows, err := s.query(fmt.Sprintf("SELECT t.log, t.target, c.pipeline, t.sole FROM (SELECT log, target, sole FROM %s WHERE %s) AS t "+
		"LEFT JOIN %s AS c ON c.log = t.log AND c.target = t.target", s.entries(), s.others(name), s.checkpoints()))
	for _, row := range rows {
		if row[3] != "" || !shared {
			return fault.Setup(fmt.Errorf("table %s belongs to target %s of pipeline %s", name, row[1], row[2]),
				"give this pipeline another namespace or table name, or remove that one; if its data folder is gone, run: "+s.releaseSQL(row[0], row[1]))
		}
	}
	return err
}

// followExisting applies a change of that option to the user's tables. Keep holds at
// once. Replace takes a copy, at whose beginning the table stops being shared.
func (s *session) followExisting() error {
	var replaced []schema.TableID
	for _, t := range s.all() {
		switch e := t.entry; {
		case e.Made:
		case s.shares() && !e.Shared:
			e.Shared, e.Filled = true, e.Filled || !e.Staged
			s.keep(e)
		case s.unshares(t) && !e.Dropped && !s.feed.Stale(e.ID):
			if err := s.checkUnclaimed(e.Name, false); err != nil {
				return blame(e.ID, err)
			}
			replaced = append(replaced, e.ID)
		}
	}
	if replaced != nil {
		return needsCopy("existing is now replace", replaced...)
	}
	return nil
}

func (s *session) unshares(t *table) bool { return t.Shared && s.options.Existing == applier.Replace }

// lostRace returns the refusal for a table that another owner claimed at the same time, if any.
func (s *session) lostRace() error {
	if err := s.rollback(); err != nil {
		return err
	}
	for _, t := range s.all() {
		if err := s.checkUnclaimed(t.Name, t.Shared); err != nil {
			return blame(t.ID, err)
		}
	}
	return nil
}

// voidClaims deletes other owners' entries of a table that no longer exists. It looks
// for the table after the entries, which an owner stores only once it has made it.
func (s *session) voidClaims(name schema.Name) error {
	if claimed, err := s.hasRows(s.entries(), s.others(name)); !claimed {
		return err
	}
	if found, err := s.describe(name); found != nil || err != nil {
		return err
	}
	return s.exec("DELETE FROM " + s.entries() + " WHERE " + s.others(name))
}

func (s *session) releaseSQL(log, target string) string {
	return "DELETE FROM " + s.entries() + " WHERE " + s.ownedBy(log, target) + "; DELETE FROM " + s.checkpoints() + " WHERE " + s.ownedBy(log, target)
}

// release gives up the owner's tables, whatever the fence.
func (s *session) release() error {
	if found, err := s.describe(s.ledgerName("checkpoints")); found == nil {
		return err
	}
	if err := s.lock(); err != nil {
		return err
	}
	if err := s.load(); err != nil {
		if errors.Is(err, errFenced) {
			return nil // there is no checkpoint
		}
		return err
	}
	for _, t := range s.all() {
		if t.Staged {
			t.Owed = append(t.Owed, s.dropSpare("staging", t.ID))
		}
		if err := s.exec(t.Owed...); err != nil {
			return s.explainDDL(err, "tidy up after", t.Name, ToAlter)
		}
	}
	if err := s.exec("DELETE FROM "+s.entries()+" WHERE "+s.mine(), "DELETE FROM "+s.checkpoints()+" WHERE "+s.mine()); err != nil {
		return err
	}
	return s.endPlain()
}
