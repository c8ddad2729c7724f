package cluster

import (
	"runtime"
	"runtime/metrics"
	"testing"
)

// liveHeap is as of the last collection, and a heap that grows causes one.
func liveHeap() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// This measures the whole process, so it runs alone.
func TestSnapshotIsStreamedInBoundedMemory(t *testing.T) {
	const records, recordBytes = 256, 512 << 10
	dir := t.TempDir()
	r, sender := alone(t)
	sender.useRealDisk(dir + "/sender")
	sender.storage.compactBytes = 16 << 20
	sender.start()
	r.write(records, recordBytes)
	sender.stop()

	receiver := r.add("receiver")
	receiver.useRealDisk(dir + "/receiver")
	r.introduce(sender)
	r.introduce(receiver)
	sender.start()
	r.leader()
	runtime.GC()
	before, peak := liveHeap(), int64(0)
	receiver.start()
	eventually(t, "the snapshot is installed", func() bool {
		peak = max(peak, liveHeap())
		me, _ := sender.named("receiver")
		if me.voter && receiver.Store().Bounds(testLog).Committed < records {
			t.Fatal("the receiver votes before it has the snapshot")
		}
		return me.voter
	})
	receiver.wantLogged("caught up from the leader's snapshot")
	if grown := peak - before; grown > records*recordBytes/2 {
		t.Errorf("a snapshot of %d MiB took %d MiB of memory", records*recordBytes>>20, grown>>20)
	}
	r.check(receiver)
}
