//go:build chaos

package chaos

import (
	"flag"
	"strings"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/bank"
	"rowrelay/testenv/nodes"
)

var duration = flag.Duration("duration", 10*time.Minute, "how long the load without faults lasts")

// Writers that never rest take all the CPU that they can get from the nodes.
func TestNoElectionUnderFullLoad(t *testing.T) {
	const writers = 8
	r := newRig(t)
	servers := bothServers(t)
	leader := r.start(r.Nodes...)
	var sources, targets []*testenv.Database
	for i, server := range servers {
		source := r.newDatabase(server)
		target := r.newDatabase(servers[1-i])
		sources = append(sources, source)
		targets = append(targets, target)
		must(t, bank.Create(source.DB))
		source.DB.SetMaxIdleConns(writers)
		copies := []nodes.Target{{Name: "copy", URL: target.URL()}}
		must(t, leader.Apply(nodes.Pipeline{Name: source.Name, Source: nodes.Source{URL: source.URL()}, Targets: copies}))
		r.run(leader, "wait", source.Name)
	}
	// Each leader claims the checkpoint with a fence of its own.
	const readFence = `SELECT fence FROM _rowrelay_checkpoints`
	fence := targets[0].Value(t, readFence)
	changes := r.leadershipChanges()
	if changes == 0 {
		t.Fatal("the nodes' logs don't show the first election, so they would show no other")
	}

	var workloads []*bank.Workload
	for _, source := range sources {
		workload := bank.Start(source.DB, 1, writers, 0)
		t.Cleanup(workload.Stop)
		workloads = append(workloads, workload)
	}
	for end := time.Now().Add(*duration); time.Now().Before(end); time.Sleep(time.Second) {
		must(t, expect("changes of leadership", r.leadershipChanges(), changes))
	}
	for _, workload := range workloads {
		workload.Stop()
	}
	for i, source := range sources {
		r.run(leader, "wait", source.Name)
		want, err := bank.Read(t.Context(), source.DB)
		must(t, err)
		got, err := bank.Read(t.Context(), targets[i].DB)
		must(t, err)
		must(t, expect("the target", got, want))
		must(t, targets[i].Expect(readFence, fence))
		rate := float64(want.Transfers) / duration.Seconds()
		t.Logf("%s to %s: %d transfers, %.0f a second", source.Server.Engine, targets[i].Server.Engine, want.Transfers, rate)
	}
	must(t, expect("the leader", r.whole().Name, leader.Name))
	t.Logf("No election in %s.", *duration)
}

func (r *rig) leadershipChanges() (count int) {
	for _, n := range r.Nodes {
		count += strings.Count(n.Output(), "leadership changed")
	}
	return count
}
