package snapshot

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pglogrepl"

	"rowrelay/replicator/internal/readers"
	"rowrelay/replicator/internal/rehearsal"
	"rowrelay/replicator/postgres/internal/fake"
)

func startedAt(read pglogrepl.LSN) (*Copier, *rehearsal.Log) {
	log := rehearsal.New()
	c := NewCopier(Config{Monitor: log, Pool: readers.New(log)})
	c.Start(read)
	return c, log
}

func (o *opening) finishAt(at pglogrepl.LSN) {
	o.snapshot = &Snapshot{At: at}
	close(o.done)
}

func TestTheStreamStaysBelowTheGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := startedAt(100)
		var admitted atomic.Int64
		go func() {
			for _, commit := range []pglogrepl.LSN{99, 150, 250} {
				if c.Await(t.Context(), commit) == nil {
					admitted.Add(1)
				}
			}
		}()
		expectAdmitted := func(want int64) {
			t.Helper()
			time.Sleep(time.Second)
			if got := admitted.Load(); got != want {
				t.Errorf("%d transactions have passed, want %d", got, want)
			}
		}
		expectAdmitted(1)
		// The slot waits while the WAL ends at 200, and no longer when it ends at 300.
		c.opening.raiseGate(t.Context(), &fake.Answers{{200}, {true}, {300}, {false}}, 0, nil)
		expectAdmitted(2)
		if !c.Allows(200) || c.Allows(201) || c.IsDue(300) {
			t.Error("a position past the gate is allowed, or the snapshot is due before it is open")
		}
		c.opening.finishAt(240)
		expectAdmitted(3)
		if !c.Allows(239) || c.Allows(240) || c.IsDue(239) || !c.IsDue(240) {
			t.Error("the snapshot isn't due exactly at its position")
		}
	})
}

func TestASnapshotThatTheStreamHasOvertakenIsDropped(t *testing.T) {
	for streamed, usable := range map[pglogrepl.LSN]bool{199: true, 200: false} {
		c, _ := startedAt(100)
		c.NoteStreamed(streamed)
		c.opening.finishAt(200)
		if s, err := c.Take(); (s != nil) != usable || err != nil || c.IsStarted() {
			t.Errorf("after a commit at %d: %v, %v", streamed, s, err)
		}
	}
}

func TestAFailedOpeningIsDueAtOnceAndShown(t *testing.T) {
	c, log := startedAt(100)
	c.opening.err = errors.New("all slots are in use")
	close(c.opening.done)
	if !c.IsDue(0) {
		t.Fatal("it isn't due")
	}
	_, err := c.Take()
	if warnings := fmt.Sprint(log.Report().Warnings); err == nil || !strings.Contains(warnings, "can't start: all slots are in use") {
		t.Errorf("got %v, and the warnings %s", err, warnings)
	}
}
