// Package search finds the one change that the target refuses, in a write that has many, or has folded them.
// The session replays the log from its checkpoint: in bulk up to that write's records, and then
// change by change. No records are kept, so a transaction may have any size.
package search

import (
	"encoding/json"
	"errors"
	"slices"

	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/schema"
)

// Search lasts through the replays of one session.
type Search struct {
	engine    dialect.Conn
	traceName schema.Name
	// alone is the records that are written one by one.
	alone rowbatch.Span
	// deferred says that the refusal came from a check that was put off until the commit.
	deferred bool
	// commitAt is the end of the transactions before the refused one.
	commitAt uint64
	// trace is set while the open transaction has one.
	trace *dialect.Trace
}

// New returns a search that covers nothing yet. It does no I/O on the connection. A trace may create things under the name.
func New(engine dialect.Conn, traceName schema.Name) *Search {
	return &Search{engine: engine, traceName: traceName}
}

// Covers reports whether a record is to be written by itself.
func (s *Search) Covers(seq uint64) bool { return s.alone.Covers(seq) }

// CommitsAt reports whether the session is to commit after a source transaction, so that the refusal doesn't hold it up.
func (s *Search) CommitsAt(seq uint64) bool { return seq == s.commitAt }

// isCheck reports whether a statement runs the checks that were put off.
func (s *Search) isCheck(sql string) bool {
	checkNow := s.engine.Traits().CheckNow
	return len(checkNow) > 0 && sql == rowbatch.Commit || slices.Contains(checkNow, sql)
}

// Refusal returns the failure in err if it is the target's refusal of records, and otherwise nil.
func (s *Search) Refusal(err error) *rowbatch.WriteError {
	failed, is := errors.AsType[*rowbatch.WriteError](err)
	if !is || connection.IsOfStatement(err) {
		return nil
	}
	w := failed.Write
	if w.Layout == nil && w.Truncates == nil && !s.isCheck(w.SQL) {
		return nil
	}
	if layout.IsValueError(err) {
		return failed
	}
	// The replay describes the user's tables anew. What is missing after that, a trigger or a value has named.
	cause := s.engine.Classify(failed.Err)
	if cause == dialect.Outage || cause == dialect.Denied || cause == dialect.Missing && w.Layout != nil && w.Layout.Own {
		return nil
	}
	return failed
}

func originOf(w *rowbatch.Write) rowbatch.Origin {
	if w.Origin == nil {
		return rowbatch.Origin{}
	}
	return *w.Origin
}

// Culprit returns the change that was refused, or nil if that isn't known.
func (s *Search) Culprit(failed *rowbatch.WriteError) *rowbatch.Change {
	if !s.isCheck(failed.Write.SQL) {
		return originOf(failed.Write).Change
	}
	var marked rowbatch.Change
	if json.Unmarshal(failed.Mark, &marked) != nil {
		return nil
	}
	return &marked
}

// Narrow prepares the next replay after a refusal. It reports false if a replay would neither tell nor commit more.
func (s *Search) Narrow(failed *rowbatch.WriteError) bool {
	old := *s
	if c := s.Culprit(failed); c != nil {
		s.commitAt = c.Follows
		return c.Follows != 0 && c.Follows != old.commitAt
	}
	s.alone = originOf(failed.Write).Records
	s.deferred = s.isCheck(failed.Write.SQL)
	if s.alone.After < old.alone.Through {
		s.alone = rowbatch.Span{After: min(old.alone.After, s.alone.After), Through: max(old.alone.Through, s.alone.Through)}
		s.deferred = s.deferred || old.deferred
	}
	return s.alone != old.alone || s.deferred != old.deferred
}

// Mark returns the statements that go before a change's writes, so that a deferred check can be traced to it. The change may be nil.
func (s *Search) Mark(c *rowbatch.Change) (statements []string) {
	tracer, defers := s.engine.(dialect.Tracer)
	if !defers || !s.deferred || c == nil {
		return nil
	}
	if s.trace == nil {
		s.trace = tracer.Trace(s.traceName)
		statements = slices.Clone(s.trace.Begin)
	}
	mark, _ := json.Marshal(c) // it has nothing that JSON refuses
	return append(statements, s.trace.Mark(mark))
}

// IsTracing reports whether the open transaction has marks.
func (s *Search) IsTracing() bool { return s.trace != nil }

// EndTrace returns the statements that take the marks out of the open transaction. A rollback needs none of them.
func (s *Search) EndTrace() []string {
	if s.trace == nil {
		return nil
	}
	end := s.trace.End
	s.trace = nil
	return end
}
