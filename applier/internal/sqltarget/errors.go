package sqltarget

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// statementError is the failure of a statement that the session ran by itself,
// rather than of rows that were on their way.
type statementError struct{ error }

func (e *statementError) Unwrap() error { return e.error }

func needsCopy(reason string, tables ...schema.TableID) error {
	return &applier.NeedsCopy{Tables: tables, Reason: reason}
}

// suspectChange takes a reply that something is missing. A copy mends that only if it is the table, or one of its columns.
func suspectChange(table *schema.Table, err error) error {
	failure := fmt.Errorf("the target refuses table %s: %s", table.Name, reply(err))
	return &applier.NeedsCopy{
		Tables: []schema.TableID{table.ID},
		Reason: "it was changed in the target: " + reply(err),
		Else:   blame(table.ID, fault.Refused(failure, "create that in the target, or change the trigger that needs it")),
	}
}

func isNeedsCopy(err error) bool {
	_, is := errors.AsType[*applier.NeedsCopy](err)
	return is
}

func (s *session) warn(t *table, topic, text string) {
	if text != "" {
		text = fmt.Sprintf("table %s: %s", t.Definition.Name, text)
	}
	s.feed.Warn(fmt.Sprintf("%s/%d", topic, t.ID), text)
}

// reply is an error's text on one line.
func reply(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

func refuse(what string, err error) error {
	return fault.Refused(fmt.Errorf("the target refuses table %s: %s", what, reply(err)), cureFor(err))
}

// cause classifies the failure of a statement. Any other error is left to its own explanation.
func (s *session) cause(err error) Cause {
	if _, own := errors.AsType[*statementError](err); !own || fault.Of(err) != nil {
		return Outage
	}
	return s.conn.Classify(err)
}

// explainDDL says what to do about a statement that failed to act on a table.
func (s *session) explainDDL(err error, action string, name schema.Name, right Right) error {
	cause := s.cause(err)
	if cause == Outage {
		return err
	}
	failure := fmt.Errorf("the target refuses to %s table %s: %s", action, name, reply(err))
	switch cause {
	case Denied:
		return fault.Setup(failure, "run: "+s.conn.Grant(err, right, name))
	case TooWide: // kept in the chain, since a pack may cure it
		return fault.Refused(fmt.Errorf("the target refuses to %s table %s: %w", action, name, err), "exclude some of its columns")
	case Blocked:
		return fault.Refused(failure, "drop what depends on it, and create that again once the change has passed")
	}
	return fault.Refused(failure, "clear the cause in the target")
}

// explainAlter asks for a copy if the rows are what kept DDL from working.
func (s *session) explainAlter(err error, e *entry) error {
	if cause := s.cause(err); cause == Missing || e.Made && (cause == Rejected || cause == Duplicate) {
		return needsCopy("the target can't alter it in place: "+reply(err), e.ID)
	}
	return s.explainDDL(err, "alter", e.Name, ToAlter)
}

func (s *session) explainTypes(err error, definition *schema.Table, sql string) error {
	cause := s.cause(err)
	if cause == Outage {
		return err
	}
	failure := fmt.Errorf("the target lacks a type that table %s needs: %s", definition.Name, reply(err))
	cure := "have a DBA run: " + reply(errors.New(sql))
	switch {
	case cause == Denied:
		return fault.Setup(failure, cure)
	case cause == Rejected && isExtension(sql):
		cure = "install the extension on the target's server, and " + cure
	case cause == Rejected: // as it would be for a DBA
		cure = "clear the cause in the target, or exclude the columns of that type"
	}
	return fault.Refused(failure, cure)
}

// explain turns the error that ends a session into a fault, if it needs a person.
func (s *session) explain(err error) error {
	if err == nil || fault.Of(err) != nil || isNeedsCopy(err) {
		return err
	}
	if refused := s.refusal(err); refused != nil && s.culprit(refused) != nil {
		return s.explainChange(s.culprit(refused), refused.Err)
	}
	failed, _ := errors.AsType[*WriteError](err)
	if failed != nil && failed.Write.Layout != nil {
		return s.explainRows(failed)
	}
	if errors.Is(err, ErrNoRow) {
		return ErrCheckpointMoved
	}
	switch s.conn.Classify(err) {
	case Duplicate:
		if err := s.lostRace(); err != nil {
			return err
		}
	case Outage, Missing: // the next session finds out what is missing
		return err
	case Denied:
		return fault.Setup(fmt.Errorf("the target refuses a statement: %s", reply(err)), "run: "+s.conn.Grant(err, ToWrite, schema.Name{Namespace: s.traits.Namespace}))
	}
	return fault.Refused(fmt.Errorf("the target refuses a transaction: %s", reply(err)), "change the target so that it takes the rows, or resync their table")
}

func (s *session) explainRows(failed *WriteError) error {
	l := failed.Write.Layout
	cause := s.conn.Classify(failed.Err)
	if _, is := errors.AsType[ValueError](failed.Err); is {
		cause = Rejected
	}
	switch {
	case errors.Is(failed.Err, ErrNoRow):
		return needsCopy("a row that the source changed is missing from the target", l.Source.ID)
	case cause == Outage:
		return fmt.Errorf("write table %s: %w", l.Name, failed.Err)
	case cause == Missing && l.Own:
		return suspectChange(l.Source, failed.Err)
	case cause == Denied:
		return fault.Setup(fmt.Errorf("the target refuses to write table %s: %s", l.Name, reply(failed.Err)), "run: "+s.conn.Grant(failed.Err, ToWrite, l.Name))
	}
	return refuse(l.Source.Name.String(), failed.Err)
}

func (s *session) explainChange(c *change, err error) error {
	if s.conn.Classify(err) == Orphan && s.neighbourLags(c.Table) {
		return needsCopy("its foreign keys lead to a table that isn't up to date: "+reply(err), c.Table)
	}
	refusal := &applier.Refusal{Err: refuse(c.Subject, err), Seq: c.Seq}
	if c.Copied {
		return &applier.TableError{Table: c.Table, Err: refusal}
	}
	return refusal
}

// neighbourLags reports whether a foreign key of the target ties a table to one
// whose rows may be still to come. A copy then waits in staging for them.
func (s *session) neighbourLags(id schema.TableID) bool {
	t := s.tables[id]
	if t == nil || t.sink == nil {
		return false
	}
	lags := func(name schema.Name) bool {
		other := s.holder(name)
		if other == nil {
			return false
		}
		// A change is found by a replay, which starts just before it. By now the feed may be past the other's new copy.
		_, wasStale := s.leftOut[other.ID]
		return wasStale || other.Copy != settled || s.feed.Stale(other.ID)
	}
	unknown := func(name schema.Name) bool { return s.holder(name) == nil }
	found := t.sink.found
	return slices.ContainsFunc(slices.Concat(found.Parents, found.Children), lags) ||
		s.traits.ForeignKeysAct && slices.ContainsFunc(found.Parents, unknown)
}
