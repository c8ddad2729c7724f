package state

import (
	"encoding/json"
	"testing"
	"time"

	"rowrelay/applier"
	"rowrelay/schema"
)

func TestOnlyTheTargetsReportMakesATableStream(t *testing.T) {
	r := TargetTable{Table: 7}
	for _, step := range []struct {
		event string
		do    func()
		want  TableState
	}{
		{"a report about a table that was never sent", func() { r.confirm(Report{Delivered: 99}) }, TableUnloaded},
		{"the end of another target's copy", func() { r.end(5, 1, time.Time{}) }, TableUnloaded},
		{"the beginning of a copy", func() { r.begin(10) }, TableCopying},
		{"a report during the copy", func() { r.confirm(Report{Delivered: 15}) }, TableCopying},
		{"its end", func() { r.end(20, 3, time.Time{}) }, TableLoading},
		{"a report from before its end", func() { r.confirm(Report{Delivered: 19}) }, TableLoading},
		{"its arrival in staging", func() { r.confirm(Report{Delivered: 21, Staged: []schema.TableID{7}}) }, TableStaged},
		{"a refusal", func() { r.refuse("no") }, TableRefused},
		{"the refusal's cure", func() { r.refuse("") }, TableStaged},
		{"its merge", func() { r.confirm(Report{Delivered: 21, Staged: []schema.TableID{8}}) }, TableStreaming},
		{"another target's copy", func() { r.begin(30) }, TableStreaming},
		{"a restore of the target", func() { r.confirm(Report{Delivered: 12}) }, TableLoading},
		{"a resync", func() { r.outdate("asked") }, TableOutdated},
		{"a report about the old copy", func() { r.confirm(Report{Delivered: 99}) }, TableOutdated},
		{"the target's loss", func() { r.reset("lost") }, TableUnloaded},
	} {
		step.do()
		if got := r.State(); got != step.want {
			t.Fatalf("after %s the table is %s, want %s", step.event, got, step.want)
		}
	}
	if r.Copies != 1 || r.Rows != 3 {
		t.Fatalf("it has had %d copies, the last of %d rows", r.Copies, r.Rows)
	}
}

func TestFirstFormatGetsItsStates(t *testing.T) {
	for stored, want := range map[string]TableState{
		`{"reason":"detached"}`:                     TableUnloaded,
		`{"from":5,"begin":5}`:                      TableCopying,
		`{"from":5,"begin":5,"end":9}`:              TableLoading,
		`{"begin":5,"end":9}`:                       TableOutdated,
		`{"from":5,"begin":5,"end":9,"again":true}`: TableOutdated,
	} {
		var r TargetTable
		if err := json.Unmarshal([]byte(stored), &r); err != nil {
			t.Fatal(err)
		}
		if got := r.migrated().State(); got != want {
			t.Errorf("%s is %s, want %s", stored, got, want)
		}
	}
}

func TestNoteCountsARecordOnce(t *testing.T) {
	r := TargetTable{Phase: TableStreaming, From: 10, Begin: 10, End: 20}
	for _, seq := range []uint64{5, 25, 25, 22, 30} {
		r.addNote(applier.Note{Text: "cut", Count: 2, Seq: seq})
	}
	if len(r.Notes) != 1 || r.Notes[0].Count != 4 {
		t.Fatalf("the notes are %+v", r.Notes)
	}
}

func TestEpochsRiseAndOutlastTheirRecordsThoughTheClockStands(t *testing.T) {
	var all epochs
	written := map[uint64]uint64{}
	stopped := time.Now()
	// Some runs write nothing, and the log is trimmed now and then.
	for _, run := range []struct{ trimmed, start, end uint64 }{{0, 0, 4}, {0, 4, 4}, {2, 4, 9}, {4, 9, 12}, {10, 12, 15}} {
		all = all.next(run.trimmed, run.start, stopped)
		for seq := run.start + 1; seq <= run.end; seq++ {
			written[seq], _ = all.at(seq)
		}
		for seq := max(1, run.trimmed); seq <= run.end; seq++ {
			if got, _ := all.at(seq); got != written[seq] || got == 0 || got < written[seq-1] {
				t.Fatalf("record %d was written in epoch %d, and is now of %d", seq, written[seq], got)
			}
		}
	}
	if len(all) != 2 || written[4] == written[5] {
		t.Fatalf("the epochs are %v", all)
	}
}

func TestATablePausesBetweenTwoCopiesUnlessSomebodyWaits(t *testing.T) {
	r := TargetTable{Phase: TableStreaming, From: 1, Begin: 1, End: 2}
	r.queueResend(10, "first")
	if r.Phase != TableOutdated {
		t.Fatalf("the first gap left the table %s", r.Phase)
	}
	r.Resend.Asked = r.Resend.Asked.Add(-time.Minute)
	r.begin(11)
	r.end(12, 0, time.Now())
	r.confirm(Report{Delivered: 12})
	r.pauseAfterResend()
	if pause := time.Until(r.Resend.NotBefore); pause < 8*time.Minute || pause > 10*time.Minute {
		t.Errorf("after a copy of a minute it pauses for %s", pause)
	}
	r.queueResend(20, "second")
	r.resendIfDue(19)
	if r.Phase != TableStreaming || r.State() != TableOutdated || r.Resend.IsPendingAt(19) || !r.Resend.IsPendingAt(20) {
		t.Fatalf("during its pause: %+v", r)
	}
	r.resendIfDue(20)
	if r.Phase != TableOutdated {
		t.Errorf("somebody waits, yet the table is %s", r.Phase)
	}
}
