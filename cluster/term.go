package cluster

import (
	"context"
	"errors"

	"rowrelay/wal"
)

// stepOverhead bounds the number of small proposals in flight.
const stepOverhead = 8 << 10

// Term is one period of leadership, and the only way to write.
type Term struct {
	node  *Node
	fence uint64
	// steps counts what has been queued. The node's queue guards it.
	steps    uint64
	lifetime context.Context
	cancel   context.CancelFunc
}

// Fence is higher than that of every earlier Term of the cluster, also across a
// recovery. It fits in an int64.
func (t *Term) Fence() uint64 { return t.fence }

// Write proposes w and waits for it.
func (t *Term) Write(ctx context.Context, w wal.Write) error { return t.Propose(ctx, w)() }

// Propose queues w behind the Term's earlier Writes, and blocks while too many
// bytes are in flight. It keeps no reference to w.
//
// The function that it returns waits, as long as ctx lasts, until w is on a
// quorum's disk and in this node's Store. After ErrNotLeader or ctx's error, w
// may or may not take effect: don't propose it again, but look at the Store in
// the next Term.
func (t *Term) Propose(ctx context.Context, w wal.Write) func() error {
	p, err := t.enqueue(ctx, w)
	if err != nil {
		return func() error { return err }
	}
	return func() error {
		select {
		case <-p.done:
		case <-ctx.Done():
		case <-t.lifetime.Done():
		}
		// If several are ready, the result counts.
		select {
		case <-p.done:
			return p.err
		default:
			return t.interruption(ctx)
		}
	}
}

// interruption returns why a call can't go on, or nil if both the Term and ctx last.
func (t *Term) interruption(ctx context.Context) error {
	if t.lifetime.Err() != nil {
		return ErrNotLeader
	}
	return ctx.Err()
}

type proposal struct {
	done chan struct{}
	err  error
}

// enqueue returns the proposal of the last step, which fails if any step does.
func (t *Term) enqueue(ctx context.Context, w wal.Write) (last *proposal, err error) {
	if err := t.interruption(ctx); err != nil {
		return nil, err
	}
	either, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.lifetime, cancel)()

	if err := t.node.queue.Acquire(either, 1); err != nil {
		return nil, t.interruption(ctx)
	}
	defer t.node.queue.Release(1)
	for command := range w.Steps(commandHeaderBytes) {
		weight := min(int64(len(command))+stepOverhead, inFlightBytes)
		if err := t.node.inFlight.Acquire(either, weight); err != nil {
			return nil, t.interruption(ctx)
		}
		last = t.send(command, weight)
	}
	return last, nil
}

func (t *Term) send(command []byte, weight int64) *proposal {
	putHeader(command, commandStep, t.fence, t.steps)
	t.steps++
	future := t.node.raft.Apply(command, 0)
	p := &proposal{done: make(chan struct{})}
	go func() {
		p.err = ErrNotLeader
		if future.Error() == nil {
			p.err = future.Response().(applyResult).err
		}
		if errors.Is(p.err, ErrNotLeader) {
			t.cancel()
		}
		t.node.inFlight.Release(weight)
		close(p.done)
	}()
	return p
}
