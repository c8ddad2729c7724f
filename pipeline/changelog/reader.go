package changelog

import (
	"sync"

	"rowrelay/pipeline/internal/retryable"
	"rowrelay/schema"
)

// ErrTailDropped ends a [Reader] that has returned part of a transaction whose rest won't follow.
const ErrTailDropped = retryable.Error("the source broke off a large transaction")

// tail is the start of a large transaction that has no commit yet. Databases may
// begin to write it, in a transaction that they give up if the tail is dropped.
type tail struct {
	mu  sync.Mutex
	end tailEnd
}

type tailEnd struct {
	// seq is the tail's last record that is on disk, with nothing but row changes before it.
	seq uint64
	// drops counts the tails that were dropped before this one.
	drops uint64
}

func (t *tail) current() tailEnd {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.end
}

// extend has no effect for a tail that has been dropped since.
func (t *tail) extend(to tailEnd) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if to.drops == t.end.drops {
		t.end = to
	}
}

// drop must be called before any record takes the place of the tail's.
func (t *tail) drop() (drops uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end = tailEnd{drops: t.end.drops + 1}
	return t.end.drops
}

// Reader reads a log in order, for one goroutine. It doesn't keep the log from being trimmed.
type Reader struct {
	log   *Log
	after uint64
	// takesTails says that it also reads a large transaction before its commit.
	takesTails bool
	// inTail says that the last record read was from a tail, and drops which one that was.
	inTail bool
	drops  uint64
}

// NewReader starts past a record. With takesTails it also reads the row changes of a large transaction that has no commit yet.
func (l *Log) NewReader(after uint64, takesTails bool) *Reader {
	return &Reader{log: l, after: after, takesTails: takesTails}
}

// Position returns the last record that was consumed.
func (r *Reader) Position() uint64 { return r.after }

// Consume moves the position to a record that Read has returned.
func (r *Reader) Consume(through uint64) { r.after = through }

// Ready reports whether Read has something to return, which may be an error.
func (r *Reader) Ready() bool {
	if r.after < r.log.state.End() {
		return true
	}
	end := r.log.tail.current()
	return r.takesTails && r.after < end.seq || r.inTail && r.drops != end.drops
}

// IsBeforeTail reports whether the next Read would enter a transaction that has no commit yet.
func (r *Reader) IsBeforeTail() bool { return !r.inTail && r.after >= r.log.state.End() }

// Read appends the records that follow the position in one entry, and returns that entry's size. The reader must be ready.
func (r *Reader) Read(dst []schema.Record) (records []schema.Record, size int, err error) {
	// The tail is looked at before the visible end, so that a transaction which commits in between counts as committed.
	end := r.log.tail.current()
	if r.IsBeforeTail() {
		r.inTail = true
		r.drops = end.drops
		if r.after >= end.seq {
			return nil, 0, ErrTailDropped
		}
	}
	records, entry, err := r.log.read(dst, r.log.state.Keys().Log(), r.after)
	if r.inTail && r.drops != r.log.tail.current().drops {
		return nil, 0, ErrTailDropped
	}
	if err != nil {
		return nil, 0, err
	}
	if records[len(records)-1].Op == schema.Commit {
		r.inTail = false
	}
	return records, len(entry.Data), nil
}
