package pipeline

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"

	"rowrelay/schema"
	"rowrelay/wal"
)

const (
	// batchSize is how many bytes of records may gather while the log is busy.
	batchSize = 512 << 10
	// batchesInFlight lets one batch be replicated while the next is synced.
	batchesInFlight = 2
)

// appender turns a source's records into appends to the log. A batch is cut as
// soon as the log can take one, so an idle pipeline waits for no timer and a
// busy one has large batches.
type appender struct {
	ledger *ledger
	room   *room

	mu      sync.Mutex
	encoder schema.Encoder
	// Records are numbered up to appended. Those up to committed are in whole
	// transactions, and those up to sent have left the encoder.
	appended, committed, sent uint64
	dropTail                  bool
	// structural says that the open transaction has more than row changes.
	structural bool
	drops      uint64 // as the ledger counts them
	position   []byte // not yet sent, if not nil
	edit       *edit  // to be sent with the last commit
	notes      notes  // so too
	// blanks waits for the end of the open transaction.
	blanks *blanks
	// commits counts the calls of commit. So many were sent, and so many are durable.
	commits, commitsSent uint64
	commitsDurable       atomic.Uint64

	// changes counts the row changes that were ever committed to the log. So many were sent, and so many are durable.
	changes, changesSent int64
	changesDurable       atomic.Int64

	durable  atomic.Pointer[[]byte]
	work     chan struct{}
	progress signal
}

func newAppender(l *ledger, r *room, changes int64) *appender {
	end := l.visibleEnd()
	a := &appender{ledger: l, room: r, appended: end, committed: end, sent: end, notes: notes{}, work: make(chan struct{}, 1)}
	a.changes, a.changesSent = changes, changes
	a.changesDurable.Store(changes)
	return a
}

func (a *appender) wake() {
	select {
	case a.work <- struct{}{}:
	default:
	}
}

// append adds a record to the open transaction, and returns its number.
func (a *appender) append(ctx context.Context, record *schema.Record) (uint64, error) {
	a.mu.Lock()
	a.encoder.Append(record)
	a.appended++
	a.structural = a.structural || record.Op < schema.Insert || record.Op > schema.Delete
	seq, full := a.appended, a.encoder.Size() >= batchSize
	a.mu.Unlock()
	if !full {
		return seq, nil
	}
	if err := a.room.awaitDisk(ctx); err != nil {
		return 0, err
	}
	a.wake()
	return seq, a.progress.await(ctx, func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.encoder.Size() < batchSize
	})
}

// notes are keys to write, or with a nil value to delete.
type notes map[string][]byte

// commit ends the open transaction, and returns its last record. The position, the notes and the edit, if any, are written atomically with it.
func (a *appender) commit(position []byte, changes int64, n notes, e *edit) uint64 {
	defer a.wake()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.appended > a.committed {
		a.encoder.Append(&schema.Record{Op: schema.Commit})
		a.appended++
		a.committed = a.appended
	}
	if position != nil {
		a.position = append(a.position[:0], position...)
	}
	a.edit, a.structural = e, false
	a.changes += changes
	maps.Copy(a.notes, n)
	a.commits++
	defer a.addBlanks()
	return a.committed
}

// blanks asks for empty transactions, and is told the first one's number.
type blanks struct {
	count int
	first chan uint64
}

// appendBlanks adds empty transactions between the source's, and waits until they are durable. Callers take turns.
func (a *appender) appendBlanks(ctx context.Context, count int) (first uint64, err error) {
	request := &blanks{count, make(chan uint64, 1)}
	a.mu.Lock()
	a.blanks = request
	a.addBlanks()
	a.mu.Unlock()
	select {
	case first = <-request.first:
		return first, a.flush(ctx)
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
}

func (a *appender) addBlanks() {
	if a.blanks == nil || a.appended > a.committed {
		return
	}
	a.blanks.first <- a.appended + 1
	for range a.blanks.count {
		a.encoder.Append(&schema.Record{Op: schema.Commit})
		a.appended++
	}
	a.committed, a.blanks = a.appended, nil
	a.commits++
	a.wake()
}

func (a *appender) rollback() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.encoder.Rollback()
	a.appended, a.structural = a.committed, false
	if a.sent > a.committed {
		a.sent, a.dropTail, a.drops = a.committed, true, a.ledger.dropTail()
	}
	a.addBlanks()
}

// flush waits until every commit is durable and visible.
func (a *appender) flush(ctx context.Context) error {
	a.mu.Lock()
	commits := a.commits
	a.mu.Unlock()
	return a.progress.await(ctx, func() bool { return a.commitsDurable.Load() >= commits })
}

// flight is a write on its way, and what holds once it has landed.
type flight struct {
	landed   func() error
	visible  uint64
	tail     tail
	commits  uint64
	changes  int64
	position []byte
	edit     *edit
}

// run sends batches until ctx ends or a write fails.
func (a *appender) run(ctx context.Context) {
	flights, slots := make(chan flight, batchesInFlight), make(chan struct{}, batchesInFlight)
	var landing sync.WaitGroup
	landing.Go(func() { a.land(flights, slots) })
	defer landing.Wait()
	defer close(flights)

	var buffer []byte
	for {
		select {
		case <-a.work:
		case <-ctx.Done():
			return
		}
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		write, f, due := a.cut(buffer)
		if !due {
			<-slots
			continue
		}
		a.progress.raise()
		if write.Append != nil {
			if batch := write.Append.Data; cap(batch) <= 4*batchSize {
				buffer = batch[:0]
			}
			write.Append.Data = pack(write.Append.Data)
			a.ledger.recent.add(write.Append)
		}
		f.landed = a.ledger.term.Propose(ctx, write)
		flights <- f
	}
}

// cut takes what is due: whole transactions, or else a full batch of the open one.
func (a *appender) cut(buffer []byte) (write wal.Write, f flight, due bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	closed, full := a.encoder.HasCommit(), a.encoder.Size() >= batchSize
	if !closed && !full && a.commits == a.commitsSent {
		return write, f, false
	}
	f = flight{visible: a.committed, commits: a.commits, changes: a.changes, position: a.position, edit: a.edit}
	if f.edit != nil {
		write = f.edit.encode()
	}
	if f.position != nil {
		putBytes(&write, a.ledger.keys.position(), f.position)
	}
	if a.changes != a.changesSent {
		put(&write, a.ledger.keys.changes(), changeCount(a.changes))
		a.changesSent = a.changes
	}
	for key, value := range a.notes {
		if value == nil {
			write.Deletes = append(write.Deletes, key)
		} else {
			putBytes(&write, key, value)
		}
	}
	clear(a.notes)
	if a.dropTail {
		write.DropTails = []string{a.ledger.keys.log()}
	}
	if closed || full {
		batch, count := a.encoder.Cut(buffer)
		write.Append = &wal.Append{Log: a.ledger.keys.log(), After: a.sent, Count: uint32(count), Closed: closed, Data: batch}
		if a.sent += uint64(count); !closed && !a.structural {
			f.tail = tail{end: a.sent, drops: a.drops}
		}
	}
	a.commitsSent, a.position, a.edit, a.dropTail = a.commits, nil, nil, false
	if a.encoder.Size() >= batchSize {
		a.wake()
	}
	return write, f, true
}

func (a *appender) land(flights <-chan flight, slots <-chan struct{}) {
	for f := range flights {
		if err := f.landed(); err != nil {
			a.ledger.fail(err)
			return
		}
		if f.tail.end > 0 {
			a.ledger.extendTail(f.tail)
		}
		a.ledger.advance(f.visible, f.edit)
		if f.position != nil {
			a.durable.Store(&f.position)
		}
		a.changesDurable.Store(f.changes)
		a.commitsDurable.Store(f.commits)
		a.room.measure()
		a.progress.raise()
		<-slots
	}
}
