// Package changelog is one pipeline's log of records: it appends, reads, pins and trims them, and keeps their size within a limit.
//
// These positions lie in the log:
//
//	trimmed <= a target's recorded <= its delivered <= visible <= appended
//
// Records become visible once a quorum has their commit on disk. Only then is the source told to forget them, and only
// then may a target show them. What targets have delivered is recorded in the state a few times a second,
// and the log is trimmed behind the slowest of them.
package changelog

import (
	"context"
	"time"

	"rowrelay/pipeline/internal/kv"
	"rowrelay/pipeline/internal/notify"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
	"rowrelay/wal"
)

// BatchSize is how many bytes of records may gather in one entry while the log is busy.
const BatchSize = 512 << 10

// Cluster is what a log needs of the leadership.
type Cluster interface {
	// Propose starts to replicate a write, in the order of the calls. The result waits until a quorum has it.
	Propose(ctx context.Context, write wal.Write) (wait func() error)
}

// Options are a log's settings.
type Options struct {
	// SizeLimit returns the bytes that the log may take just now.
	SizeLimit func() int64
	// Retain is how long delivered changes are kept.
	Retain time.Duration
	// Warn shows a warning in place of any with the same key. An empty text clears it.
	Warn func(key, text string)
	// OnFull is called for as long as the log is at its limit, and may let it go on without some reader.
	// A pipeline passes Group.DetachFailing, from pipeline/delivery/detach.go.
	OnFull func() error
}

// Log is safe for concurrent use.
type Log struct {
	state    *state.State
	cluster  Cluster
	appender *Appender
	limit    *sizeLimit
	tail     *tail
	recent   *recent
	trimmer  *trimmer
	progress notify.Signal
}

// Open returns the log of a state. Nothing is written until [Appender.Run].
func Open(s *state.State, cluster Cluster, options Options) (*Log, error) {
	changes, err := kv.Get[int64](s.Store(), s.Keys().Changes())
	if err != nil {
		return nil, err
	}
	l := &Log{
		state:   s,
		cluster: cluster,
		tail:    &tail{},
		recent:  &recent{},
		trimmer: &trimmer{options: options, pins: map[*Pin]bool{}},
	}
	l.limit = &sizeLimit{state: s, options: options, progress: &l.progress}
	l.appender = newAppender(s, cluster, l.limit, l.tail, l.recent, changes)
	return l, nil
}

// Appender returns the log's one writer.
func (l *Log) Appender() *Appender { return l.appender }

// NoteProgress says that a reader has got further, or has failed or recovered. It wakes [Log.Await], and lets the log be trimmed.
func (l *Log) NoteProgress() { l.progress.Raise() }

// Await returns once a condition on the state and on the readers' progress holds.
func (l *Log) Await(ctx context.Context, holds func() bool) error {
	for {
		progressed := l.progress.Raised()
		changed := l.state.Changed().Raised()
		if holds() {
			return nil
		}
		select {
		case <-progressed:
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// SizeOf returns about how many bytes a decoded record takes in memory.
func SizeOf(r *schema.Record) int { return 128 + len(r.Before) + len(r.After) }
