// Package rows turns the changes of a streamed transaction into the log's records.
// It has the source compute the generated columns that the stream lacks.
package rows

import (
	"context"
	"fmt"
	"slices"

	"rowrelay/replicator/postgres/internal/history"
	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/replicator/postgres/internal/rowbuf"
	"rowrelay/schema"
)

// Log is the part of [rowrelay/replicator.Log] that takes changes.
type Log interface {
	Append(record *schema.Record) error
}

// Writer belongs to the goroutine that reads the stream. An ordinary row passes through it with no allocation.
type Writer struct {
	log       Log
	history   *history.History
	evaluator Evaluator

	// origin is the open transaction's, and wrote says that it has a record.
	origin *schema.Origin
	wrote  bool
	// announced is the relation of the last message, if that was a relation message.
	announced *history.Relation

	// These are reused for each row.
	change pgoutput.Change
	record schema.Record
	buffer schema.Row

	// held are the records that wait for computed columns, their own or an earlier record's, in order.
	held     []heldRecord
	heldSize int
}

// NewWriter returns one that is between transactions.
func NewWriter(log Log, h *history.History, evaluator Evaluator) *Writer {
	return &Writer{log: log, history: h, evaluator: evaluator}
}

// Begin opens a transaction.
func (w *Writer) Begin(origin *schema.Origin) {
	w.origin = origin
	w.wrote = false
	w.announced = nil
	w.history.Begin(origin)
}

// End logs the transaction's last records, and reports whether it has given the log anything to commit.
func (w *Writer) End(ctx context.Context) (wrote bool, err error) {
	if err := w.Flush(ctx); err != nil {
		return false, err
	}
	w.origin = nil
	redefined := w.history.End()
	return w.wrote || redefined, nil
}

// Write takes any message from between a transaction's begin and its commit.
func (w *Writer) Write(ctx context.Context, m *pgoutput.Message) error {
	announced := w.announced
	w.announced = nil
	switch m.Kind {
	case pgoutput.KindInsert:
		return w.writeChange(ctx, schema.Insert, m, announced)
	case pgoutput.KindUpdate:
		return w.writeChange(ctx, schema.Update, m, announced)
	case pgoutput.KindDelete:
		return w.writeChange(ctx, schema.Delete, m, announced)
	case pgoutput.KindTruncate:
		return w.writeTruncate(ctx, m)
	case pgoutput.KindRelation:
		w.announced = w.history.Announce(m.Relation())
		return m.Err()
	case pgoutput.KindType, pgoutput.KindOrigin:
		return m.Err()
	}
	return fmt.Errorf("the source sent a replication message of the unknown kind %q", byte(m.Kind))
}

func (w *Writer) writeChange(ctx context.Context, op schema.Op, m *pgoutput.Message, announced *history.Relation) error {
	rel := w.history.Relation(m.RelationOID())
	if rel == nil {
		return pgoutput.ErrMalformed
	}
	layout, err := w.history.Layout(ctx, rel, w)
	if layout == nil {
		return err
	}
	m.Change(op, rel.Columns(), &w.change)
	if err := m.Err(); err != nil {
		return err
	}
	layout, err = w.history.Inspect(ctx, rel, announced, &w.change, w)
	if layout == nil {
		return err
	}
	wholeBefore := w.history.CompleteImages(op, layout, &w.change)
	w.fillRecord(op, layout, uint64(m.LSN))
	w.wrote = true
	if layout.Computed() != nil || w.held != nil {
		return w.hold(ctx, layout, wholeBefore)
	}
	return w.append(&w.record)
}

// fillRecord makes w.record of w.change.
func (w *Writer) fillRecord(op schema.Op, layout *history.Layout, offset uint64) {
	record := &w.record
	// Rows that one COPY wrote share their offset in the WAL.
	var index uint32
	if record.Offset == offset {
		index = record.Index + 1
	}
	*record = schema.Record{Op: op, Index: index, Offset: offset, Table: layout.Definition(), Origin: w.origin}
	w.buffer = rowbuf.Recycle(w.buffer)
	if w.change.OldForm != pgoutput.NoOldRow {
		w.buffer = layout.AppendRow(w.buffer, w.change.Old)
		record.Before = slices.Clip(w.buffer)
	}
	if op != schema.Delete {
		w.buffer = layout.AppendRow(w.buffer, w.change.New)
		record.After = w.buffer[len(record.Before):]
	}
}

func (w *Writer) append(record *schema.Record) error {
	if err := rowbuf.CheckSize(record.Table, record.Before); err != nil {
		return err
	}
	if err := rowbuf.CheckSize(record.Table, record.After); err != nil {
		return err
	}
	return w.log.Append(record)
}

func (w *Writer) writeTruncate(ctx context.Context, m *pgoutput.Message) error {
	offset := uint64(m.LSN)
	for index, oid := range m.Truncate() {
		rel := w.history.Relation(oid)
		if rel == nil {
			return pgoutput.ErrMalformed
		}
		layout, err := w.history.Layout(ctx, rel, w)
		if err != nil {
			return err
		}
		if layout == nil {
			continue
		}
		if err := w.Flush(ctx); err != nil {
			return err
		}
		w.history.NoteTruncate(layout.Table())
		w.wrote = true
		record := schema.Record{Op: schema.Truncate, Index: uint32(index), Offset: offset, Table: layout.Definition(), Origin: w.origin}
		if err := w.log.Append(&record); err != nil {
			return err
		}
	}
	return m.Err()
}
