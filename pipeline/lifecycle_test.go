package pipeline

import (
	"encoding/json"
	"testing"
	"time"

	"rowrelay/applier"
	"rowrelay/schema"
)

func TestOnlyTheTargetsWordMakesATableStream(t *testing.T) {
	r := replica{Table: 7}
	for _, step := range []struct {
		event string
		do    func()
		want  TableState
	}{
		{"a word about a table that was never sent", func() { r.confirm(report{delivered: 99}) }, TableUnloaded},
		{"the end of another target's copy", func() { r.end(5, 1, time.Time{}) }, TableUnloaded},
		{"the beginning of a copy", func() { r.begin(10) }, TableCopying},
		{"a word during the copy", func() { r.confirm(report{delivered: 15}) }, TableCopying},
		{"its end", func() { r.end(20, 3, time.Time{}) }, TableLoading},
		{"a word from before its end", func() { r.confirm(report{delivered: 19}) }, TableLoading},
		{"its arrival in staging", func() { r.confirm(report{delivered: 21, staged: []schema.TableID{7}}) }, TableStaged},
		{"a refusal", func() { r.refuse("no") }, TableRefused},
		{"the refusal's cure", func() { r.refuse("") }, TableStaged},
		{"its merge", func() { r.confirm(report{delivered: 21, staged: []schema.TableID{8}}) }, TableStreaming},
		{"another target's copy", func() { r.begin(30) }, TableStreaming},
		{"a restore of the target", func() { r.confirm(report{delivered: 12}) }, TableLoading},
		{"a resync", func() { r.outdate("asked") }, TableOutdated},
		{"a word about the old copy", func() { r.confirm(report{delivered: 99}) }, TableOutdated},
		{"the target's loss", func() { r.reset("lost") }, TableUnloaded},
	} {
		step.do()
		if got := r.state(); got != step.want {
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
		var r replica
		must(t, json.Unmarshal([]byte(stored), &r))
		if got := r.migrated().state(); got != want {
			t.Errorf("%s is %s, want %s", stored, got, want)
		}
	}
}

func TestNoteCountsARecordOnce(t *testing.T) {
	r := replica{Stage: TableStreaming, From: 10, Begin: 10, End: 20}
	for _, seq := range []uint64{5, 25, 25, 22, 30} {
		r.note(applier.Note{Text: "cut", Count: 2, Seq: seq})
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
