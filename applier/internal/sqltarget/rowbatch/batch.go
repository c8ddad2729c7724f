package rowbatch

import (
	"slices"

	"rowrelay/internal/codec"
	"rowrelay/schema"
)

// Batch holds the writes that are yet to be sent, in order. Its zero value is ready for use.
type Batch struct {
	queue queue
	// pending are the sinks that may hold changes which aren't in the queue.
	pending []*Sink
	// before and after are buffers for the values of a record.
	before, after []schema.Value
}

// Collect moves all that the sinks hold into the queue.
func (b *Batch) Collect() {
	for _, k := range b.pending {
		k.drain()
		if !k.Ordered {
			b.queue = append(b.queue, *k.queue...)
			*k.queue = nil
		}
		k.fold = fold{usual: k.fold.usual}
		k.pending = false
	}
	b.pending = b.pending[:0]
}

// Add queues writes after all changes so far.
func (b *Batch) Add(writes ...*Write) {
	b.Collect()
	b.queue = append(b.queue, writes...)
}

// Len returns the number of writes in the queue.
func (b *Batch) Len() int { return len(b.queue) }

// Take returns all writes, and empties the batch.
func (b *Batch) Take() []*Write {
	b.Collect()
	writes := b.queue
	b.queue = nil
	return writes
}

// Label gives an origin to the writes that have none yet.
func (b *Batch) Label(origin Origin) {
	b.Collect()
	for _, w := range slices.Backward(b.queue) {
		if w.Origin != nil {
			break
		}
		w.Origin = &origin
	}
}

// Origin says which records a write comes from, so that a refused one can be searched for.
type Origin struct {
	Records Span
	// Change is set if the write has only that record.
	Change *Change
}

// Span is the records past After, up to Through.
type Span struct{ After, Through uint64 }

// Covers reports whether a record is in the span.
func (s Span) Covers(seq uint64) bool { return seq > s.After && seq <= s.Through }

// Change is a record that was written by itself.
type Change struct {
	Seq uint64
	// Follows is the end of the whole transactions that were uncommitted before it, or 0.
	Follows uint64
	Table   schema.TableID
	Copied  bool
	// Subject names it for the user.
	Subject string
}

// NewChange describes a record that changes rows.
func NewChange(record *schema.Record, follows uint64) *Change {
	table := record.Table
	c := &Change{Seq: record.Seq, Follows: follows, Table: table.ID, Copied: record.Op == schema.Read, Subject: table.Name.String()}
	switch {
	case record.Op == schema.Truncate:
		c.Subject += ", its truncation"
	case record.Op == schema.Cascade:
		c.Subject += ", a foreign key's cascade"
	case record.After != nil:
		c.Subject += ", row " + codec.ShowKey(table, record.After)
	default:
		c.Subject += ", row " + codec.ShowKey(table, record.Before)
	}
	return c
}

// queue is writes in order. Neighbours that differ only in their rows are joined.
type queue []*Write

func (q *queue) add(shape Write, before, after schema.Row) {
	var last *Write
	if len(*q) > 0 {
		last = (*q)[len(*q)-1]
	}
	if last == nil || !last.takes(&shape) {
		last = new(shape)
		*q = append(*q, last)
	}
	if before != nil {
		last.Before = append(last.Before, before)
	}
	if after != nil {
		last.After = append(last.After, after)
	}
}

func (w *Write) takes(shape *Write) bool {
	return w.Origin == nil && w.Kind == shape.Kind && w.Layout == shape.Layout &&
		w.Must == shape.Must && w.Fresh == shape.Fresh && w.copied == shape.copied &&
		slices.Equal(w.Set, shape.Set) && slices.Equal(w.Match, shape.Match)
}
