package pipeline

import (
	"context"
	"time"

	"rowrelay/applier"
	"rowrelay/schema"
)

// keptTopics is the prefix of a target's [applier.Topic] records.
func (k keys) keptTopics(target string) string { return k.all() + "kept-topic/" + target + "/" }

func (f *feed) Tables() (tables []*schema.Table) {
	f.ledger.read(func() { tables = f.ledger.liveTables() })
	return tables
}

func (f *feed) Topics() ([]applier.Topic, error) {
	return list[applier.Topic](f.ledger.store, f.ledger.keys.keptTopics(f.delivery.id))
}

func (f *feed) KeepTopics(topics []applier.Topic) error {
	return f.ledger.update(f.delivery.pipeline.ctx, func(e *edit) {
		for _, topic := range topics {
			put(&e.raw, f.ledger.keys.keptTopics(f.delivery.id)+topic.Name, topic)
		}
	})
}

func (f *feed) Lost(tables []schema.TableID, reason string) error {
	d := f.delivery
	return f.ledger.update(d.pipeline.ctx, func(e *edit) {
		for _, id := range tables {
			// A table of which nothing counts as delivered will be sent from its start anyway.
			table := e.ledger.tables[id]
			if table == nil || table.Dropped || e.ledger.replicas[replicaKey{d.id, id}].leavesOut(d.delivered.Load()) {
				continue
			}
			d.health.logger.Warn("the events of " + table.Name.String() + " have a gap: " + reason)
			e.gap(e.ledger.targets[d.id], id, reason)
		}
	})
}

func (f *feed) Lease(ctx context.Context) (time.Time, error) { return f.ledger.term.Lease(ctx) }
