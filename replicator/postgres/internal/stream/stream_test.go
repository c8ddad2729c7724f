package stream

import (
	"encoding/binary"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pglogrepl"

	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/fake"
	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/replicator/postgres/internal/stored"
)

func begin(commit uint64, xid uint32) *pgoutput.Message {
	body := binary.BigEndian.AppendUint64(nil, commit)
	body = binary.BigEndian.AppendUint64(body, 0)
	return fake.Message(fake.Data(pgoutput.KindBegin, binary.BigEndian.AppendUint32(body, xid)))
}

func keepalive(sent pglogrepl.LSN) *pgoutput.Message {
	return &pgoutput.Message{Frame: pgoutput.Keepalive, LSN: sent}
}

func TestTheReplayMustFindTheLogsLastTransaction(t *testing.T) {
	insert := fake.Message(fake.Data(pgoutput.KindInsert))
	commit := fake.Message(fake.Data(pgoutput.KindCommit))
	at := stored.Position{LSN: 200, Last: begin(100, 7).Begin()}
	for name, c := range map[string]struct {
		messages []*pgoutput.Message
		wentBack bool
	}{
		"the same history":           {messages: []*pgoutput.Message{begin(100, 7), insert, keepalive(250), commit, keepalive(200)}},
		"an empty one in between":    {messages: []*pgoutput.Message{begin(100, 7), insert, commit, begin(150, 8), commit, begin(200, 9)}},
		"another transaction":        {messages: []*pgoutput.Message{begin(100, 8), insert}, wentBack: true},
		"a further transaction":      {messages: []*pgoutput.Message{begin(100, 7), insert, commit, begin(150, 8), insert}, wentBack: true},
		"the transaction is lacking": {messages: []*pgoutput.Message{keepalive(199), keepalive(200)}, wentBack: true},
	} {
		r := newReplay(at, 50, "shop", nil)
		for i, message := range c.messages {
			isLast := i == len(c.messages)-1
			ended, err := r.take(*message)
			if ended != (isLast && !c.wentBack) || errors.Is(err, replicator.ErrWentBack) != (isLast && c.wentBack) {
				t.Errorf("%s, message %d: ended is %t, with %v", name, i, ended, err)
			}
		}
	}
}

type durableAt stored.Position

func (d durableAt) Durable() []byte { return stored.Position(d).Encode() }

func TestNothingIsConfirmedDuringTheReplay(t *testing.T) {
	s := New(Config{Log: durableAt{LSN: 200}})
	if got := s.durable(); got != 0 {
		t.Errorf("%s may be confirmed before the history is verified", got)
	}
	s.verified.Store(true)
	if got := s.durable(); got != 200 {
		t.Errorf("%s may be confirmed afterwards", got)
	}
}

func TestASlowRestartPutsOffTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := restart{began: time.Now(), from: 200}
		time.Sleep(2 * time.Second)
		r.note(nil)
		r.note(keepalive(199))
		time.Sleep(time.Second)
		r.note(keepalive(200))
		time.Sleep(26 * time.Second)
		if r.isAllowed() {
			t.Error("the pause is shorter than nine times the restart")
		}
		time.Sleep(time.Second)
		if !r.isAllowed() {
			t.Error("the pause is longer than nine times the restart")
		}
	})
}
