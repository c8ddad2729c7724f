package pipeline

import (
	"slices"

	"rowrelay/schema"
)

// sieve takes a target's dead letters out of its records, puts in those that are retried, and
// notices the records that supersede one. It holds for one feed: parking and retrying start another.
type sieve struct {
	feed    *feed
	letters map[letterKey]*letter
	retries map[uint64]*letter // by RetryAt
	// watched are the letters that nothing has superseded, by table and row.
	watched map[schema.TableID]map[string][]*letter
	// superseded must be stored before the target gets the records that did it.
	superseded []*letter
}

// newSieve returns nil if the target has no letters.
func newSieve(f *feed) *sieve {
	letters := f.ledger.lettersOf(f.delivery.id)
	if letters == nil {
		return nil
	}
	s := &sieve{
		feed: f, letters: map[letterKey]*letter{}, retries: map[uint64]*letter{}, watched: map[schema.TableID]map[string][]*letter{},
	}
	for i := range letters {
		l := &letters[i]
		s.letters[l.key()], s.retries[l.RetryAt] = l, l
		if s.watched[l.Table] == nil {
			s.watched[l.Table] = map[string][]*letter{}
		}
		for _, row := range l.Rows {
			s.watched[l.Table][row] = append(s.watched[l.Table][row], l)
		}
	}
	return s
}

func (s *sieve) sift(records []schema.Record) (_ []schema.Record, err error) {
	if s == nil {
		return records, nil
	}
	for i := range records {
		r := &records[i]
		if r.Op != schema.Commit {
			s.notice(r)
		} else if l := s.retries[r.Seq]; l != nil && l.isRetried() && !s.feed.Stale(l.Table) {
			if *r, err = s.feed.ledger.letterRecord(l.key()); err != nil {
				return nil, err
			}
			if r.Seq = l.RetryAt; r.Op == schema.Read { // its copy is over
				r.Op = schema.Insert
			}
		}
	}
	target := s.feed.delivery.id
	return slices.DeleteFunc(records, func(r schema.Record) bool { return s.letters[letterKey{target, r.Seq, r.Part}] != nil }), nil
}

func (s *sieve) notice(r *schema.Record) {
	rows := s.watched[r.Table.ID]
	switch {
	case r.Op == schema.Cascade: // which may go on to any table
		for _, rows := range s.watched {
			s.supersedeAll(rows, r)
		}
	case len(rows) == 0 || r.Op == schema.CopyEnd:
	case r.Before == nil && r.After == nil:
		s.supersedeAll(rows, r)
	case len(r.Table.Key) == 0 && r.Before == nil: // a twin is no newer row
	default:
		for _, row := range rowsOf(r) {
			for _, l := range rows[row] {
				s.supersede(l, r)
			}
		}
	}
}

func (s *sieve) supersedeAll(rows map[string][]*letter, r *schema.Record) {
	harmless := ""
	if r.Op == schema.Define && !r.Table.Dropped && len(r.Table.Key) > 0 {
		harmless = keyColumnsOf(r.Table)
	}
	for _, letters := range rows {
		for _, l := range letters {
			if l.KeyColumns != harmless {
				s.supersede(l, r)
			}
		}
	}
}

func (s *sieve) supersede(l *letter, by *schema.Record) {
	if l.SupersededAt == 0 && (by.Seq > l.Seq || by.Seq == l.Seq && by.Part > l.Part) {
		l.SupersededAt, s.superseded = by.Seq, append(s.superseded, l)
	}
}

func (s *sieve) store() error {
	if s == nil || s.superseded == nil {
		return nil
	}
	defer func() { s.superseded = nil }()
	return s.feed.ledger.update(s.feed.delivery.pipeline.ctx, func(e *edit) {
		for _, l := range s.superseded {
			if current, exists := e.ledger.letters[l.key()]; exists {
				current.SupersededAt = l.SupersededAt
				e.letters[l.key()] = current
			}
		}
	})
}
