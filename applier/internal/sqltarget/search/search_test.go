package search

import (
	"errors"
	"io"
	"testing"

	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/schema"
)

var errRefused = errors.New("refused")

// engine defers its checks.
type engine struct{ dialect.Conn }

func (engine) Traits() *dialect.Traits { return &dialect.Traits{CheckNow: []string{"CHECK NOW"}} }

func (engine) Classify(err error) dialect.Cause {
	if errors.Is(err, errRefused) {
		return dialect.Rejected
	}
	return dialect.Outage
}

func (engine) Trace(schema.Name) *dialect.Trace {
	return &dialect.Trace{Begin: []string{"begin"}, Mark: func(mark []byte) string { return string(mark) }, End: []string{"end"}}
}

func refusal(sql string, origin rowbatch.Origin) *rowbatch.WriteError {
	return &rowbatch.WriteError{Write: &rowbatch.Write{SQL: sql, Layout: &layout.Layout{}, Origin: &origin}, Err: errRefused}
}

func TestOnlyRefusedRecordsAreSearchedFor(t *testing.T) {
	s := New(engine{}, schema.Name{})
	rows := refusal("", rowbatch.Origin{})
	if s.Refusal(rows) != rows {
		t.Error("refused rows aren't searched")
	}
	for _, err := range []error{connection.OfStatement(rows), rows.Write.Fail(0, 0, io.EOF), new(rowbatch.Write).Fail(0, 0, errRefused)} {
		if s.Refusal(err) != nil {
			t.Errorf("%#v is searched", err)
		}
	}
}

func TestSearchNarrowsToOneChangeAndEnds(t *testing.T) {
	s := New(engine{}, schema.Name{})
	bulk := refusal("", rowbatch.Origin{Records: rowbatch.Span{After: 10, Through: 20}})
	if !s.Narrow(bulk) || s.Covers(10) || !s.Covers(11) || !s.Covers(20) || s.Narrow(bulk) {
		t.Fatalf("want one replay of the write's records, have %+v", s.alone)
	}
	single := refusal("", rowbatch.Origin{Change: &rowbatch.Change{Seq: 15, Follows: 13}})
	if !s.Narrow(single) || !s.CommitsAt(13) || s.Narrow(single) {
		t.Errorf("want one more replay that commits the earlier transactions, at %d", s.commitAt)
	}
}

func TestDeferredCheckIsTracedToItsChange(t *testing.T) {
	s := New(engine{}, schema.Name{})
	change := &rowbatch.Change{Seq: 7, Subject: "items"}
	atCommit := refusal(rowbatch.Commit, rowbatch.Origin{Records: rowbatch.Span{Through: 9}})
	if s.Mark(change) != nil || !s.Narrow(atCommit) {
		t.Fatal("want marks only after a commit was refused")
	}
	first := s.Mark(change)
	if len(first) != 2 || len(s.Mark(change)) != 1 || len(s.EndTrace()) != 1 || s.IsTracing() {
		t.Fatalf("want one beginning and one end of the trace, got %q", first)
	}
	atCommit.Mark = []byte(first[1])
	if culprit := s.Culprit(atCommit); culprit == nil || *culprit != *change {
		t.Errorf("the culprit is %+v", culprit)
	}
}
