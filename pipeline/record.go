package pipeline

import "time"

const (
	// recordEvery bounds both the cost of trimming and what an event target gets twice after a crash.
	recordEvery = 200 * time.Millisecond
	// wholeEvery bounds how much too large a lag is after a restart, or on a node that doesn't lead.
	wholeEvery = 10 * time.Second
)

// record puts what a target has said into the replicated state, and returns the target's record.
func (d *delivery) record(e *edit) (target targetRecord) {
	l, word := e.ledger, d.report()
	if l.targets[d.id].Detached {
		return l.targets[d.id]
	}
	refused := d.refusal()
	whole := word.known
	for id, table := range l.tables {
		before := l.replicas[replicaKey{d.id, id}]
		after := l.replicaOf(d.id, id, word)
		switch {
		case refused != nil && refused.table.ID == id:
			after.refuse(refused.reply.Error())
		case refused != nil || word.current && !d.health.failing.Load():
			after.refuse("")
		}
		if after.Stage != before.Stage || after.Refusal != before.Refusal {
			after.rest()
			e.changeReplica(d.id, id, func(r *replica) { *r = after })
		}
		whole = whole && (table.Dropped || after.state() == TableStreaming)
	}
	e.changeTarget(d.id, func(record *targetRecord) {
		if word.delivered != record.Recorded && len(l.letters) > 0 {
			d.pipeline.delivered.raise() // the next round settles those that it has passed
		}
		record.Recorded, record.Within = word.delivered, *d.within.Load()
		if whole && d.pipeline.reached.Load() != nil {
			record.TakesOver = false
		}
		target = *record
	})
	return target
}

// recordWhole stores the times that lag counts from, all in one write, and only now and then.
func (p *pipeline) recordWhole(e *edit) {
	whole := p.due.Load().whole
	if whole.Sub(e.source.Whole) < wholeEvery {
		return
	}
	e.source.Whole = whole.UTC()
	for _, d := range p.deliveries {
		e.changeTarget(d.id, func(target *targetRecord) { target.Whole = d.whole.Load().UTC() })
	}
}
