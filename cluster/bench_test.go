package cluster

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"rowrelay/wal"
)

// diskRig runs on the real disk, with the product's settings.
func diskRig(b *testing.B, names ...string) *rig {
	dir := b.TempDir()
	r := newRig(b, names...)
	for _, n := range r.nodes {
		n.useRealDisk(dir + "/" + n.config.Name)
		n.storage = realStorage
		n.config.Logger = slog.New(slog.NewTextHandler(&n.logs, nil))
		n.start()
	}
	r.awaitVoters(len(names))
	return r
}

// BenchmarkAppend keeps the queue full, and fails if there is an election.
func BenchmarkAppend(b *testing.B) {
	for _, names := range [][]string{{"a"}, {"a", "b", "c"}} {
		for _, size := range []int{256, 512 << 10} {
			b.Run(fmt.Sprintf("nodes=%d/bytes=%d", len(names), size), func(b *testing.B) {
				_, term := diskRig(b, names...).leader()
				data := payload(0, size)
				var end uint64
				b.SetBytes(int64(size))
				for b.Loop() {
					w := wal.Write{Append: &wal.Append{Log: testLog, After: end, Count: 1, Closed: true, Data: data}}
					end++
					if end%100 == 0 {
						w.Trims = []wal.Trim{{Log: testLog, Through: end - 20}}
						must(b, term.Write(b.Context(), w))
					} else {
						term.Propose(b.Context(), w)
					}
				}
			})
		}
	}
}

// BenchmarkFailover times the gap from a leader's end to its successor's first write.
func BenchmarkFailover(b *testing.B) {
	for name, fault := range map[string]func(*testNode){
		"killed":  (*testNode).kill,
		"stopped": (*testNode).stop,
		"frozen":  func(n *testNode) { n.frozen.Store(true) },
	} {
		b.Run(name, func(b *testing.B) {
			r := diskRig(b, "a", "b", "c")
			var gaps []time.Duration
			for b.Loop() {
				leader, _ := r.leader()
				start := time.Now()
				fault(leader)
				r.write(1, 100)
				gaps = append(gaps, time.Since(start))
				leader.frozen.Store(false)
				if leader.Node == nil {
					leader.start()
				}
				r.check()
			}
			slices.Sort(gaps)
			b.ReportMetric(gaps[len(gaps)/2].Seconds(), "median-s")
			b.ReportMetric(gaps[len(gaps)-1].Seconds(), "worst-s")
		})
	}
}
