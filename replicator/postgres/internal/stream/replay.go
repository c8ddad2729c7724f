package stream

import (
	"fmt"

	"github.com/jackc/pglogrepl"

	"rowrelay/replicator/postgres/internal/advice"
	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/replicator/postgres/internal/stored"
)

// replay reads again what the slot still has before the log's position, to see that it is what the log was given.
//
// A source that was restored has a slot from before its history forked, however far it has grown since. So has a healthy
// one after a restart, since a slot is saved only now and then. Only the stream tells them apart: in the healthy one,
// [stored.Position.Last] is still the last transaction before the position.
type replay struct {
	from, to pglogrepl.LSN
	// awaited is the position's last transaction if that is yet to come. open is the transaction that is being read.
	awaited, open pgoutput.Transaction
	pipeline      string
	recall        func(pgoutput.Relation)
}

// newReplay is given the position that the slot has confirmed, before which nothing can be read.
func newReplay(at stored.Position, confirmed pglogrepl.LSN, pipeline string, recall func(pgoutput.Relation)) replay {
	r := replay{from: max(at.Last.Commit, confirmed), to: at.LSN, pipeline: pipeline, recall: recall}
	if at.Last.Commit >= confirmed {
		r.awaited = at.Last
	}
	return r
}

// take checks a message, and reports whether it lies past the replay.
func (r *replay) take(message pgoutput.Message) (ended bool, err error) {
	var reached pglogrepl.LSN
	switch {
	case message.Frame == pgoutput.Keepalive && r.open.XID == 0:
		reached = message.LSN
	case message.Kind == pgoutput.KindBegin:
		r.open = message.Begin()
		reached = r.open.Commit
	case message.Kind == pgoutput.KindCommit:
		if r.open == r.awaited {
			r.awaited = pgoutput.Transaction{}
		}
		r.open = pgoutput.Transaction{}
	case message.Kind == pgoutput.KindRelation:
		r.recall(message.Relation())
	case message.Kind.ChangesRows() && r.open != r.awaited:
		sign := fmt.Sprintf("its transaction %d at %s isn't one that the log has, though the log has reached %s",
			r.open.XID, r.open.Commit, r.to)
		return false, advice.WentBack(sign, r.pipeline)
	}
	if err := message.Err(); err != nil || reached < r.to {
		return false, err
	}
	if r.awaited.XID != 0 {
		sign := fmt.Sprintf("it lacks the transaction %d at %s, which the log has", r.awaited.XID, r.awaited.Commit)
		return false, advice.WentBack(sign, r.pipeline)
	}
	return true, nil
}
