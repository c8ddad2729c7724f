package cluster

import "time"

const (
	// catchUpBytes is how much of Raft's log, beyond the size of its snapshot,
	// is kept for a follower that is behind but making progress.
	catchUpBytes = 1 << 30
	// compactEvery also bounds how old the Store's state is after a crash,
	// until a leader has it apply the rest.
	compactEvery = time.Minute
)

// compactLog keeps Raft's log bounded in bytes.
func (n *Node) compactLog() {
	ticker := time.NewTicker(compactEvery)
	defer ticker.Stop()
	// compacted is what the log had written at the last compaction.
	var compacted uint64
	for {
		select {
		case <-n.lifetime.Done():
			return
		case <-ticker.C:
		case <-n.log.grew:
			if n.log.written() < compacted+n.storage.compactBytes {
				continue
			}
		}
		compacted = n.log.written()
		if err := n.compact(); err != nil {
			n.disk.Fail(n.dir, err)
		}
	}
}

// compact forgets the entries that the Store has on disk and no follower needs.
// The entry at the Store's index stays, so the log is never empty again.
func (n *Node) compact() error {
	keep := n.machine.state().index
	if len(n.members()) > 1 {
		keep = min(keep, n.log.indexWithin(n.storage.trailingBytes))
	}
	for _, p := range n.transport.followers.all() {
		if p.sending || time.Since(p.advanced) < 2*ioTimeout {
			oldestAllowed := n.log.indexWithin(catchUpBytes + p.snapshotBytes)
			keep = min(keep, max(p.needs, oldestAllowed))
		}
	}
	if keep == 0 {
		return nil
	}
	if err := n.store.Sync(); err != nil {
		return err
	}
	return n.log.DeleteRange(0, keep-1)
}
