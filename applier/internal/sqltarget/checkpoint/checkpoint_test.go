package checkpoint_test

import (
	"errors"
	"slices"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/checkpoint"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/schema"
)

func TestRowMovesByCompareAndSet(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	row := checkpoint.NewRow(x.Store.Names())
	next := checkpoint.Checkpoint{Position: schema.Position{Epoch: 1, Seq: 2}, PartialEpoch: 3, Partial: 4, Hoisted: 5, Intent: "{}"}
	sqltest.Must(t, x.Tx.Write(row.Move(checkpoint.Checkpoint{}, next, "'{}'")))
	stored, err := row.Read(x.Tx.Read)
	sqltest.Must(t, err)
	if *stored != next {
		t.Errorf("read %+v", stored)
	}
	if err := x.Tx.Write(row.Move(checkpoint.Checkpoint{}, next, "''")); !errors.Is(err, rowbatch.ErrNoRow) {
		t.Errorf("a move from an old checkpoint gives %v", err)
	}
	x.Exec(row.Interrupt())
	if err := x.Tx.Write(row.Move(next, next, "''")); !errors.Is(err, rowbatch.ErrNoRow) {
		t.Errorf("a move under another fence gives %v", err)
	}
}

func TestHigherFenceIsRefused(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	x.Exec("UPDATE _rowrelay_checkpoints SET fence = 9")
	_, err := checkpoint.NewRow(x.Store.Names()).Check(x.Tx.Read)
	if fenced, is := errors.AsType[*applier.Fenced](err); !is || fenced.Fence != 9 {
		t.Errorf("got %v", err)
	}
}

func TestResumeSkipsWhatWasCommittedAhead(t *testing.T) {
	var p checkpoint.Progress
	p.Load(checkpoint.Checkpoint{Position: schema.Position{Epoch: 1, Seq: 10}, PartialEpoch: 1, Partial: 12})
	if from := p.Resume(); from.Seq != 10 || p.BeginBatch(1, 11) {
		t.Fatalf("the feed starts at %v, or seems to have restarted", from)
	}
	var skipped []bool
	for _, seq := range []uint64{11, 12, 13, 11} {
		skipped = append(skipped, p.WasCommitted(&schema.Record{Op: schema.Read, Seq: seq}))
	}
	if !slices.Equal(skipped, []bool{true, true, false, false}) {
		t.Errorf("skipped %v", skipped)
	}
	if !p.BeginBatch(2, 5) || p.Next() != (checkpoint.Checkpoint{}) {
		t.Error("a log that starts again before the checkpoint isn't noticed")
	}
}

func TestRollbackForgetsTheOpenTransaction(t *testing.T) {
	var p checkpoint.Progress
	p.TakeCommit(3)
	p.Commit()
	p.Take(4)
	p.MarkMidTransaction()
	if p.AtBoundary() {
		t.Error("the open transaction isn't noted")
	}
	p.Rollback()
	if !p.AtBoundary() || p.IsMidTransaction() || p.Next().Seq != 3 {
		t.Errorf("after the rollback it is at %+v", p.Next())
	}
}
