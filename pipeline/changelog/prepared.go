package changelog

import (
	"context"

	"rowrelay/pipeline/internal/kv"
	"rowrelay/schema"
	"rowrelay/wal"
)

// Prepared writes a prepared transaction's changes to a log of their own, where they wait outside the sequence for its outcome.
type Prepared struct {
	cluster Cluster
	name    string
	encoder schema.Encoder
	end     uint64
}

// Prepare starts the log of a prepared transaction.
func (l *Log) Prepare(ctx context.Context, id string) (*Prepared, error) {
	name := l.state.Keys().Prepared(id)
	// An earlier capture may have left the same transaction half written.
	write := wal.Write{DropLogs: []string{name}}
	kv.Put(&write, name, kv.Present)
	return &Prepared{cluster: l.cluster, name: name}, l.cluster.Propose(ctx, write)()
}

// Append adds a change.
func (p *Prepared) Append(ctx context.Context, record *schema.Record) error {
	p.encoder.Append(record)
	if p.encoder.Size() < BatchSize {
		return nil
	}
	return p.write(ctx)
}

// Close returns once all changes are durable.
func (p *Prepared) Close(ctx context.Context) error {
	p.encoder.Append(&schema.Record{Op: schema.Commit})
	return p.write(ctx)
}

func (p *Prepared) write(ctx context.Context) error {
	closed := p.encoder.HasCommit()
	batch, count := p.encoder.Cut(nil)
	entry := &wal.Append{Log: p.name, After: p.end, Count: uint32(count), Closed: closed, Data: compress(batch)}
	p.end += uint64(count)
	return p.cluster.Propose(ctx, wal.Write{Append: entry})()
}

// ReadPrepared visits the changes of a prepared transaction, if it is known.
func (l *Log) ReadPrepared(id string, visit func(*schema.Record) error) (known bool, err error) {
	name := l.state.Keys().Prepared(id)
	end := l.state.Store().Bounds(name).Committed
	for after := uint64(0); after < end; {
		records, entry, err := l.read(nil, name, after)
		if err != nil {
			return false, err
		}
		for i := range records {
			if records[i].Op == schema.Commit {
				continue
			}
			if err := visit(&records[i]); err != nil {
				return false, err
			}
		}
		after = entry.Last
	}
	return end > 0, nil
}
