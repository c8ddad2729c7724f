package txn

import (
	"slices"

	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/schema"
)

const (
	// recordSize is what a record counts for, besides its rows.
	recordSize = 64
	// maxAlone is how many writes of single changes are sent at once.
	maxAlone = 1000
)

// Advance is called before each record is applied.
func (tx *Tx) Advance(seq uint64) { tx.seq = seq }

// Seq returns the last record taken.
func (tx *Tx) Seq() uint64 { return tx.seq }

// Count adds a record that has been applied to the transaction's size.
func (tx *Tx) Count(record *schema.Record) {
	size := recordSize + len(record.Before) + len(record.After)
	tx.size.Unsent += size
	tx.size.Uncommitted += size
}

// Touch counts a table among those that the transaction changes.
func (tx *Tx) Touch(id schema.TableID) { tx.touched[id] = true }

// Size returns how much the transaction has taken.
func (tx *Tx) Size() Size {
	size := tx.size
	size.Tables = len(tx.touched)
	return size
}

// NewSink is [rowbatch.Batch.NewSink].
func (tx *Tx) NewSink(to rowbatch.Destination, copying bool) *rowbatch.Sink {
	return tx.batch.NewSink(to, copying)
}

// ApplyRow is [rowbatch.Batch.Apply].
func (tx *Tx) ApplyRow(sink *rowbatch.Sink, record *schema.Record) error {
	return tx.batch.Apply(sink, record)
}

// Collect empties the sinks into the queue of writes. It is called before a sink is given up.
func (tx *Tx) Collect() { tx.batch.Collect() }

// EnqueueFor adds a statement that changes a table's rows for the current record.
func (tx *Tx) EnqueueFor(l *layout.Layout, sql string) {
	tx.batch.Add(&rowbatch.Write{SQL: sql, Layout: l})
}

// FailRecord returns the error that a write of the current record would have.
func (tx *Tx) FailRecord(l *layout.Layout, err error) error {
	if err == nil {
		return nil
	}
	origin := &rowbatch.Origin{Records: rowbatch.Span{After: tx.seq - 1, Through: tx.seq}, Change: tx.alone}
	w := &rowbatch.Write{Layout: l, Origin: origin}
	return w.Fail(0, 0, err)
}

// ApplyAlone gives the change that a function applies writes of its own.
func (tx *Tx) ApplyAlone(c *rowbatch.Change, apply func() error) error {
	tx.announce(c)
	tx.alone = c
	err := apply()
	tx.label(c)
	tx.alone = nil
	if err != nil || tx.batch.Len() < maxAlone {
		return err
	}
	return tx.Flush()
}

// label queues all that is held, and notes on the new writes where they come from. The change may be nil.
func (tx *Tx) label(c *rowbatch.Change) {
	tx.batch.Label(rowbatch.Origin{Records: rowbatch.Span{After: tx.sentAfter, Through: tx.seq}, Change: c})
}

// announce is called before a change's writes are queued.
func (tx *Tx) announce(c *rowbatch.Change) {
	tx.Enqueue(tx.search.Mark(c)...)
	tx.label(nil)
}

// CheckTraced runs the deferred checks at the end of a source transaction, if it is being traced.
func (tx *Tx) CheckTraced() {
	if !tx.search.IsTracing() {
		return
	}
	tx.label(nil)
	for _, sql := range slices.Concat(tx.Traits().CheckNow, tx.Traits().CheckLater) {
		tx.batch.Add(tx.check(sql))
	}
}

// check returns a statement that any uncommitted record may cause to fail.
func (tx *Tx) check(sql string) *rowbatch.Write {
	uncommitted := rowbatch.Span{After: tx.committedAfter, Through: tx.seq}
	return &rowbatch.Write{SQL: sql, Origin: &rowbatch.Origin{Records: uncommitted}}
}
