package pipeline

import (
	"context"
	"maps"
	"slices"

	"rowrelay/schema"
	"rowrelay/wal"
)

// holding writes a prepared transaction's changes to a log of their own, where
// they wait outside the sequence for its outcome.
type holding struct {
	ledger  *ledger
	log     string
	encoder schema.Encoder
	end     uint64
}

func (h *holding) append(ctx context.Context, record *schema.Record) error {
	if h.encoder.Append(record); h.encoder.Size() < batchSize {
		return nil
	}
	return h.write(ctx)
}

func (h *holding) close(ctx context.Context) error {
	h.encoder.Append(&schema.Record{Op: schema.Commit})
	return h.write(ctx)
}

func (h *holding) write(ctx context.Context) error {
	closed := h.encoder.HasCommit()
	batch, count := h.encoder.Cut(nil)
	entry := &wal.Append{Log: h.log, After: h.end, Count: uint32(count), Closed: closed, Data: pack(batch)}
	h.end += uint64(count)
	return h.ledger.term.Write(ctx, wal.Write{Append: entry})
}

func (c *capture) Hold(id string) error {
	c.holding = &holding{ledger: c.ledger, log: c.ledger.keys.held(id)}
	// An earlier capture may have left the same transaction half written.
	write := wal.Write{DropLogs: []string{c.holding.log}}
	putBytes(&write, c.holding.log, present)
	return c.ledger.term.Write(c.ctx, write)
}

func (c *capture) Release(id string) (known bool, err error) {
	log := c.ledger.keys.held(id)
	end := c.ledger.store.Bounds(log).Committed
	for after := uint64(0); after < end; {
		records, entry, err := c.ledger.records(nil, log, after)
		if err != nil {
			return false, err
		}
		for i := range records {
			if err := c.release(&records[i]); err != nil {
				return false, err
			}
		}
		after = entry.Last
	}
	c.Discard(id)
	return end > 0, nil
}

func (c *capture) release(record *schema.Record) error {
	if record.Op == schema.Commit {
		return nil
	}
	if c.latest(record.Table.ID).Version != record.Table.Version {
		c.Stale(record.Table.ID, "it was altered while a transaction on it was prepared")
		return nil
	}
	return c.Append(record)
}

func (c *capture) Discard(id string) {
	log := c.ledger.keys.held(id)
	c.effects = append(c.effects, func(e *edit) {
		e.raw.Deletes, e.raw.DropLogs = append(e.raw.Deletes, log), append(e.raw.DropLogs, log)
	})
}

// heldLogs returns the logs of the transactions that await their outcome.
func heldLogs(store *wal.Store, k keys) ([]string, error) {
	held, err := store.List(k.allHeld())
	return slices.Collect(maps.Keys(held)), err
}
