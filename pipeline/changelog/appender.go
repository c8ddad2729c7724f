package changelog

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"

	"rowrelay/pipeline/internal/notify"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// batchesInFlight lets one batch be replicated while the next is synced.
const batchesInFlight = 2

// Appender turns transactions into entries of the log. A batch is cut as soon as the cluster can take one,
// so an idle pipeline waits for no timer and a busy one has large batches.
//
// One goroutine at a time may call Append, Commit and Rollback. Any may call the rest.
type Appender struct {
	state   *state.State
	cluster Cluster
	limit   *sizeLimit
	tail    *tail
	recent  *recent

	mu      sync.Mutex
	encoder schema.Encoder
	// Records are numbered up to appended. Those up to committed are in whole
	// transactions, and those up to sent have left the encoder.
	appended, committed, sent uint64
	// structural says that the open transaction has more than row changes.
	structural bool
	// tailDrops is the tail's count of drops, as of the open transaction.
	tailDrops uint64
	unsent    unsent
	// empty waits for the end of the open transaction.
	empty *emptyRequest
	// commits counts all commits, and changes the row changes that were ever committed to the log.
	commits, commitsSent uint64
	changes, changesSent int64

	// These say what a quorum has on disk.
	commitsDurable  atomic.Uint64
	changesDurable  atomic.Int64
	positionDurable atomic.Pointer[[]byte]

	work     chan struct{}
	progress notify.Signal
}

// unsent is what has to be written together with the next batch.
type unsent struct {
	dropTail bool
	position []byte
	edit     *state.Edit
	keys     map[string][]byte
}

// Commit is what is stored atomically with a transaction. Each field may be zero.
type Commit struct {
	// Position is where the source would resume.
	Position []byte
	// Changes counts the transaction's row changes.
	Changes int64
	// Keys are written, or with a nil value deleted.
	Keys map[string][]byte
	// Edit plans a change of the state.
	Edit func(*state.Edit)
}

func newAppender(s *state.State, cluster Cluster, limit *sizeLimit, tail *tail, recent *recent, changes int64) *Appender {
	end := s.End()
	a := &Appender{
		state:       s,
		cluster:     cluster,
		limit:       limit,
		tail:        tail,
		recent:      recent,
		appended:    end,
		committed:   end,
		sent:        end,
		changes:     changes,
		changesSent: changes,
		unsent:      unsent{keys: map[string][]byte{}},
		work:        make(chan struct{}, 1),
	}
	a.changesDurable.Store(changes)
	return a
}

// Append adds a record to the open transaction, and returns its number. It waits while a full batch has yet to leave.
func (a *Appender) Append(ctx context.Context, record *schema.Record) (uint64, error) {
	a.mu.Lock()
	a.encoder.Append(record)
	a.appended++
	if record.Op < schema.Insert || record.Op > schema.Delete {
		a.structural = true
	}
	seq := a.appended
	isFull := a.encoder.Size() >= BatchSize
	a.mu.Unlock()
	if !isFull {
		return seq, nil
	}
	if err := a.limit.awaitDisk(ctx); err != nil {
		return 0, err
	}
	a.wake()
	return seq, a.progress.Await(ctx, func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.encoder.Size() < BatchSize
	})
}

// Commit ends the open transaction, and returns its last record. It waits for the disk only if the state changes too, which is rare.
func (a *Appender) Commit(ctx context.Context, commit Commit) (seq uint64, err error) {
	if commit.Edit == nil {
		return a.commit(commit, nil), context.Cause(ctx)
	}
	err = a.state.UpdateWith(commit.Edit, func(e *state.Edit) error {
		seq = a.commit(commit, e)
		return a.Flush(ctx)
	})
	return seq, err
}

func (a *Appender) commit(commit Commit, e *state.Edit) (seq uint64) {
	defer a.wake()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.appended > a.committed {
		a.appendCommitRecord()
	}
	if commit.Position != nil {
		a.unsent.position = append(a.unsent.position[:0], commit.Position...)
	}
	a.unsent.edit = e
	maps.Copy(a.unsent.keys, commit.Keys)
	a.structural = false
	a.changes += commit.Changes
	a.commits++
	seq = a.committed
	a.serveEmptyRequest()
	return seq
}

func (a *Appender) appendCommitRecord() {
	a.encoder.Append(&schema.Record{Op: schema.Commit})
	a.appended++
	a.committed = a.appended
}

// Rollback drops the open transaction, also the part of it that has been sent.
func (a *Appender) Rollback() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.encoder.Rollback()
	a.appended = a.committed
	a.structural = false
	if a.sent > a.committed {
		a.sent = a.committed
		a.unsent.dropTail = true
		a.tailDrops = a.tail.drop()
		a.state.Changed().Raise()
	}
	a.serveEmptyRequest()
}

// Flush waits until every commit so far is durable and visible.
func (a *Appender) Flush(ctx context.Context) error {
	a.mu.Lock()
	commits := a.commits
	a.mu.Unlock()
	return a.progress.Await(ctx, func() bool { return a.commitsDurable.Load() >= commits })
}

// AwaitSpace waits while the log is at its limit or the disk is nearly full.
// It is called between transactions, so a single one may pass the limit.
func (a *Appender) AwaitSpace(ctx context.Context) error { return a.limit.awaitSpace(ctx) }

// Last returns the number of the latest record, which may be in the open transaction.
func (a *Appender) Last() uint64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.appended
}

// Changes returns how many row changes have ever become durable.
func (a *Appender) Changes() int64 { return a.changesDurable.Load() }

// LoadPosition reads the source's stored position. All commits must have been flushed.
func (a *Appender) LoadPosition() ([]byte, error) {
	position, err := a.state.Store().Get(a.state.Keys().SourcePosition())
	if err != nil {
		return nil, err
	}
	a.positionDurable.Store(&position)
	return position, nil
}

// Position returns the source's latest position that is durable, or nil.
func (a *Appender) Position() []byte {
	if position := a.positionDurable.Load(); position != nil {
		return *position
	}
	return nil
}

// emptyRequest asks for empty transactions, and is told the first one's number.
type emptyRequest struct {
	count int
	first chan uint64
}

// AppendEmpty adds empty transactions between the source's, and waits until they are durable. Its callers must take turns.
func (a *Appender) AppendEmpty(count int) (first uint64, err error) {
	ctx := a.state.Context()
	request := &emptyRequest{count: count, first: make(chan uint64, 1)}
	a.mu.Lock()
	a.empty = request
	a.serveEmptyRequest()
	a.mu.Unlock()
	select {
	case first = <-request.first:
		return first, a.Flush(ctx)
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
}

func (a *Appender) serveEmptyRequest() {
	if a.empty == nil || a.appended > a.committed {
		return
	}
	a.empty.first <- a.appended + 1
	for range a.empty.count {
		a.appendCommitRecord()
	}
	a.empty = nil
	a.commits++
	a.wake()
}

func (a *Appender) wake() {
	select {
	case a.work <- struct{}{}:
	default:
	}
}
