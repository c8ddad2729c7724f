package sqltarget

import (
	"fmt"
	"slices"

	"rowrelay/applier"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// resume brings the tables into line with what has changed since the last session.
func (s *session) resume() error {
	clear(s.ledgers.hosts) // a rollback may have undone the making of one
	if err := s.assertClaims(); err != nil {
		return err
	}
	for _, t := range s.all() {
		if err := s.payOwed(t.ID); err != nil {
			return blame(t.ID, err)
		}
		if err := s.discardStale(t); err != nil {
			return blame(t.ID, err)
		}
	}
	if err := s.addKeys(); err != nil {
		return err
	}
	if err := s.followNames(); err != nil {
		return err
	}
	if err := s.followExisting(); err != nil {
		return err
	}
	return s.recopySpelled()
}

// assertClaims looks at the tables that no unique index has yet secured for the owner:
// those of DDL that an earlier session left pending, and those that lack a guest row.
func (s *session) assertClaims() error {
	for _, t := range s.all() {
		if s.unsaved[t.ID] {
			if err := s.assertClaim(t); err != nil {
				return err
			}
		}
	}
	tables, err := s.unposted()
	if err != nil {
		return err
	}
	for _, t := range tables {
		if err := s.assertClaim(t); err != nil {
			return err
		}
	}
	return nil
}

// assertClaim stores a table's rows again. If another owner was first, it gives the table
// up instead, once a copy is on its way that will be refused with the cure.
func (s *session) assertClaim(t *table) error {
	claims, err := s.claimsOn(t.Name)
	if err != nil {
		return err
	}
	refusal := s.refuseClaimed(t.Name, claims, t.Shared)
	switch {
	case refusal == nil:
		s.keep(t.entry)
		return s.deleteClaims(slices.DeleteFunc(claims, func(c claim) bool { return c.live }))
	case t.Dropped || s.feed.Stale(t.ID):
		return blame(t.ID, s.forget(t))
	}
	return needsCopy(fmt.Sprintf("%s, and both have written it, so resync it there too", fault.Of(refusal).Cause), t.ID)
}

// discardStale drops a staged copy that another will replace. Later in the session the feed may
// have read up to that other copy, and the table would no longer look stale.
func (s *session) discardStale(t *table) error {
	// A copy that began past the checkpoint may be the one that ends the staleness, and its CopyBegin won't be applied again.
	if !t.Staged || !s.feed.Stale(t.ID) || t.Begun.Seq > s.stored.Seq {
		return nil
	}
	s.warn(t, "merge", "")
	return s.dropStaging(t.entry)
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
			if err := s.checkSole(e.Name); err != nil {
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

// checkSole refuses to stop sharing a table that another owner still shares.
func (s *session) checkSole(name schema.Name) error {
	claims, err := s.allClaimsOn(name, &Found{})
	if err != nil {
		return err
	}
	ousted, err := s.oustAll(claims, false)
	if err != nil {
		return err
	}
	if ousted {
		return s.checkUnclaimed(name, false)
	}
	return s.refuseClaimed(name, claims, false)
}
