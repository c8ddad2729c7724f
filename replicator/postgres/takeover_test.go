package postgres

import (
	"context"
	"errors"
	"testing"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/logtest"
	"rowrelay/schema"
)

func TestASlotThatWasLeftBehindIsTakenOver(t *testing.T) {
	t.Parallel()
	for name, publication := range map[string]string{"own publications": "", "a DBA's": "everything"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first := newRig(t, oneTable)
			first.db.Exec(t, `CREATE PUBLICATION everything FOR ALL TABLES`)
			first.options.Publication = publication
			second := *first
			second.log = logtest.New()
			second.log.TakesOver = true

			// The first log is alive during its first copy, though its slot isn't active yet.
			copying := make(chan struct{})
			held, release := context.WithCancel(t.Context())
			defer release()
			first.capture = first.log.Start(t, hookedSource{first.source(), func(record *schema.Record) {
				if record.Op == schema.CopyBegin {
					close(copying)
					<-held.Done()
				}
			}})
			<-copying
			_ = second.expectRefusal("is in use by process", first.user)
			release()
			first.check()
			_ = second.expectRefusal("is in use by process", first.user)
			if _, err := first.source().Check(t.Context()); err != nil {
				t.Errorf("a running pipeline fails its check: %v", err)
			}

			first.stop()
			second.log.TakesOver = false
			_, checked := second.source().Check(t.Context())
			for _, err := range []error{second.expectRefusal(first.slot()), checked} {
				if !errors.Is(err, replicator.ErrLeftBehind) || fault.Of(err).Cure != "" {
					t.Fatalf("got %v, want a slot that was left behind", err)
				}
			}
			second.log.TakesOver = true
			second.offline(`INSERT INTO a VALUES (2)`)
			second.stop()
			first.expectLost()
		})
	}
}

func TestTheSlotOfAnotherDatabaseIsNotTakenOver(t *testing.T) {
	t.Parallel()
	r, other := newRig(t, oneTable), newRig(t)
	other.db.Exec(t, `SELECT pg_create_logical_replication_slot('`+r.slot()+`', 'pgoutput')`)
	r.log.TakesOver = true
	if err := r.expectRefusal("another database", "--slot"); errors.Is(err, replicator.ErrLeftBehind) {
		t.Errorf("got %v, which a take-over doesn't cure", err)
	}
}
