package sqltarget

import (
	"encoding/json"
	"errors"
	"slices"

	"rowrelay/internal/codec"
	"rowrelay/schema"
)

// maxAlone is how many writes of single changes are sent at once.
const maxAlone = 1000

// span is the records past after, up to through.
type span struct{ after, through uint64 }

func (s span) covers(seq uint64) bool { return seq > s.after && seq <= s.through }

// search finds the one change that the target refuses, in a write that has many, or has folded them.
// The session replays the log from its checkpoint: in bulk up to that write's records, and then
// change by change. It keeps no records, so a transaction may have any size.
type search struct {
	// span is the records that are written one by one.
	span
	// traced says that the refusal came from a check that was put off until the commit.
	traced bool
	// commitAt is the end of the transactions before the refused one.
	commitAt uint64

	// current is the change being applied, if it is in the span.
	current *change
	// trace is set while the open transaction has one.
	trace *Trace
}

// change is a record that was written by itself.
type change struct {
	Seq uint64
	// Follows is the end of the whole transactions that were uncommitted before it, or 0.
	Follows uint64
	Table   schema.TableID
	Copied  bool
	// Subject names it for the user.
	Subject string
}

func (s *session) changeOf(record *schema.Record) *change {
	c := &change{Seq: record.Seq, Table: record.Table.ID, Copied: record.Op == schema.Read, Subject: record.Table.Name.String()}
	if s.undelivered {
		c.Follows = s.now.Seq
	}
	switch {
	case record.Op == schema.Truncate:
		c.Subject += ", its truncation"
	case record.Op == schema.Cascade:
		c.Subject += ", a foreign key's cascade"
	case record.After != nil:
		c.Subject += ", row " + codec.ShowKey(record.Table, record.After)
	default:
		c.Subject += ", row " + codec.ShowKey(record.Table, record.Before)
	}
	return c
}

// applyAlone gives a record writes of its own.
func (s *session) applyAlone(record *schema.Record) error {
	if isStructural(*record) || record.Op == schema.CopyEnd {
		return s.apply(record)
	}
	c := s.changeOf(record)
	s.announce(c)
	s.search.current = c
	err := s.apply(record)
	s.label(c)
	s.search.current = nil
	if err != nil || len(s.queue) < maxAlone {
		return err
	}
	return s.flush()
}

// label queues all that is held, and notes on the new writes where they come from. No more rows join them.
func (s *session) label(c *change) {
	s.collect()
	for _, w := range slices.Backward(s.queue) {
		if w.labelled {
			break
		}
		w.labelled, w.from, w.change = true, span{s.sentAfter, s.seq}, c
	}
}

// announce is called before a change's writes are queued.
func (s *session) announce(c *change) {
	tracer, defers := s.conn.(Tracer)
	if defers && s.search.traced && c != nil {
		if s.search.trace == nil {
			s.search.trace = tracer.Trace(s.spareName("trace", 0))
			s.enqueue(s.search.trace.Begin...)
		}
		mark, _ := json.Marshal(c) // it has nothing that JSON refuses
		s.enqueue(s.search.trace.Mark(mark))
	}
	s.label(nil)
}

// checkTraced runs the checks of a source transaction that is being traced.
func (s *session) checkTraced() {
	if s.search.trace != nil {
		s.label(nil)
		for _, sql := range slices.Concat(s.traits.CheckNow, s.traits.CheckLater) {
			s.queue = append(s.queue, s.check(sql))
		}
	}
}

// endTrace is called before a commit.
func (s *session) endTrace() {
	if s.search.trace != nil {
		s.checkTraced()
		s.enqueue(s.search.trace.End...)
		s.search.trace = nil
	}
}

// check returns a statement that any uncommitted record may cause to fail.
func (s *session) check(sql string) *Write {
	return &Write{SQL: sql, labelled: true, from: span{s.committedAfter, s.seq}}
}

// isCheck reports whether a statement runs the checks that were put off.
func (s *session) isCheck(sql string) bool {
	return len(s.traits.CheckNow) > 0 && sql == Commit || slices.Contains(s.traits.CheckNow, sql)
}

// refusal returns the failure in err if it is the target's refusal of records, and otherwise nil.
func (s *session) refusal(err error) *WriteError {
	failed, is := errors.AsType[*WriteError](err)
	_, own := errors.AsType[*statementError](err)
	if !is || own {
		return nil
	}
	w := failed.Write
	if w.Layout == nil && w.truncates == nil && !s.isCheck(w.SQL) {
		return nil
	}
	if _, is := errors.AsType[ValueError](err); is {
		return failed
	}
	// The search's replay describes the user's tables anew. What is missing after that, a trigger or a value has named.
	cause := s.conn.Classify(failed.Err)
	if cause == Outage || cause == Denied || cause == Missing && w.Layout != nil && w.Layout.Own {
		return nil
	}
	return failed
}

// culprit returns the change that was refused, or nil if that isn't known.
func (s *session) culprit(failed *WriteError) *change {
	if !s.isCheck(failed.Write.SQL) {
		return failed.Write.change
	}
	var marked change
	if json.Unmarshal(failed.Mark, &marked) != nil {
		return nil
	}
	return &marked
}

// narrow prepares the next replay after a refusal. It reports false if a replay would neither tell nor commit more.
func (s *session) narrow(failed *WriteError) bool {
	old := s.search
	if c := s.culprit(failed); c != nil {
		s.search.commitAt = c.Follows
		return c.Follows != 0 && c.Follows != old.commitAt
	}
	wanted, traced := failed.Write.from, s.isCheck(failed.Write.SQL)
	if wanted.after >= old.through {
		s.search.span, s.search.traced = wanted, traced
	} else {
		s.search.span = span{min(old.after, wanted.after), max(old.through, wanted.through)}
		s.search.traced = old.traced || traced
	}
	return s.search.span != old.span || s.search.traced != old.traced
}
