package changelog

import (
	"context"
	"sync"

	"github.com/klauspost/compress/s2"

	"rowrelay/pipeline/internal/kv"
	"rowrelay/pipeline/state"
	"rowrelay/wal"
)

// flight is a write on its way to a quorum, and what holds once it has arrived.
type flight struct {
	wait     func() error
	visible  uint64
	tail     tailEnd
	commits  uint64
	changes  int64
	position []byte
	edit     *state.Edit
}

// Run sends batches until ctx ends. A write that fails ends the pipeline's run.
func (a *Appender) Run(ctx context.Context) {
	flights := make(chan flight, batchesInFlight)
	slots := make(chan struct{}, batchesInFlight)
	var completing sync.WaitGroup
	completing.Go(func() { a.complete(flights, slots) })
	defer completing.Wait()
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
		a.progress.Raise()
		if write.Append != nil {
			if batch := write.Append.Data; cap(batch) <= 4*BatchSize {
				buffer = batch[:0]
			}
			write.Append.Data = compress(write.Append.Data)
			a.recent.add(write.Append)
		}
		f.wait = a.cluster.Propose(ctx, write)
		flights <- f
	}
}

// cut takes what is due: whole transactions, or else a full batch of the open one.
func (a *Appender) cut(buffer []byte) (write wal.Write, f flight, due bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	hasCommit := a.encoder.HasCommit()
	isFull := a.encoder.Size() >= BatchSize
	if !hasCommit && !isFull && a.commits == a.commitsSent {
		return write, f, false
	}
	f = flight{visible: a.committed, commits: a.commits, changes: a.changes, position: a.unsent.position, edit: a.unsent.edit}
	write = a.takeUnsent()
	if hasCommit || isFull {
		batch, count := a.encoder.Cut(buffer)
		write.Append = &wal.Append{Log: a.state.Keys().Log(), After: a.sent, Count: uint32(count), Closed: hasCommit, Data: batch}
		a.sent += uint64(count)
		if !hasCommit && !a.structural {
			f.tail = tailEnd{seq: a.sent, drops: a.tailDrops}
		}
	}
	a.commitsSent = a.commits
	if a.encoder.Size() >= BatchSize {
		a.wake()
	}
	return write, f, true
}

// takeUnsent returns the write of all that goes with the commits since the last batch.
func (a *Appender) takeUnsent() (write wal.Write) {
	keys := a.state.Keys()
	if a.unsent.edit != nil {
		write = a.unsent.edit.Encode()
	}
	if a.unsent.position != nil {
		kv.Put(&write, keys.SourcePosition(), a.unsent.position)
	}
	if a.changes != a.changesSent {
		kv.Put(&write, keys.Changes(), kv.Encode(a.changes))
		a.changesSent = a.changes
	}
	for key, value := range a.unsent.keys {
		if value == nil {
			write.Deletes = append(write.Deletes, key)
		} else {
			kv.Put(&write, key, value)
		}
	}
	if a.unsent.dropTail {
		write.DropTails = []string{keys.Log()}
	}
	clear(a.unsent.keys)
	a.unsent = unsent{keys: a.unsent.keys}
	return write
}

// complete shows each write, in order, once a quorum has it.
func (a *Appender) complete(flights <-chan flight, slots <-chan struct{}) {
	for f := range flights {
		if err := f.wait(); err != nil {
			a.state.Fail(err)
			return
		}
		if f.tail.seq > 0 {
			a.tail.extend(f.tail)
		}
		a.state.Advance(f.visible, f.edit)
		if f.position != nil {
			a.positionDurable.Store(&f.position)
		}
		a.changesDurable.Store(f.changes)
		a.commitsDurable.Store(f.commits)
		a.limit.measure()
		a.progress.Raise()
		<-slots
	}
}

// compress is called once for each batch: Raft, the network and the disk carry these bytes.
func compress(batch []byte) []byte { return s2.Encode(nil, batch) }
