package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/nodes"
)

var (
	faultCount = flag.Int("faults", 0, "the campaign's number of faults (default: one of each kind)")
	seed       = flag.Uint64("seed", 1, "the campaign's seed")
)

// copyEvery says that every so many faults of one kind are aimed at a first copy.
const copyEvery = 5

// campaign is faults, one after another, on one cluster with a pipeline from each engine.
type campaign struct {
	*rig
	random *rand.Rand
	// disk is that of the last node, and nil without root.
	disk    *nodes.Disk
	kinds   []fault
	records []record // by kind
}

type record struct {
	faults, duringCopy int
	took               time.Duration
	pauses             []time.Duration
}

func TestCampaign(t *testing.T) {
	c := &campaign{rig: newRig(t, 3), random: rand.New(rand.NewPCG(*seed, 0)), kinds: faults}
	c.mountDisk()
	c.records = make([]record, len(c.kinds))
	c.start(c.Nodes...)
	c.mirror(bothServers(t)...)
	began := time.Now()
	for i, kind := range c.plan() {
		// The offset spreads a short campaign's copies over the kinds, by the seed.
		aimAtCopy := (uint64(c.records[kind].faults+kind)+*seed)%copyEvery == 0
		name := fmt.Sprintf("%s fault %d of seed %d: %s", time.Now().Format(time.TimeOnly), i+1, *seed, c.kinds[kind].name)
		if aimAtCopy {
			name += ", during a first copy"
		}
		c.step(name, func() { c.inflict(c.kinds[kind], &c.records[kind], aimAtCopy) })
	}
	c.finish()
	t.Log("\n" + c.summary(time.Since(began)))
}

func (c *campaign) mountDisk() {
	n := c.Nodes[len(c.Nodes)-1]
	disk, err := n.MountDisk()
	if err != nil {
		c.t.Logf("the full disk is left out, since no file system can be mounted: %v", err)
		c.kinds = slices.DeleteFunc(slices.Clone(c.kinds), func(f fault) bool { return f.needsDisk })
		return
	}
	c.disk = disk
	c.t.Cleanup(disk.Close)
	must(c.t, n.Configure(nodes.Secret, c.Nodes...))
}

// plan has each kind once, and then the kinds by their weights.
func (c *campaign) plan() []int {
	plan := c.random.Perm(len(c.kinds))
	if *faultCount == 0 {
		return plan
	}
	for len(plan) < *faultCount {
		var deck []int
		for i, kind := range c.kinds {
			deck = append(deck, slices.Repeat([]int{i}, kind.weight)...)
		}
		c.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		plan = append(plan, deck...)
	}
	return plan[:*faultCount]
}

func (c *campaign) inflict(f fault, r *record, aimAtCopy bool) {
	began := time.Now()
	leader := c.whole()
	if f.needsDisk && c.random.IntN(2) == 0 {
		c.run(leader, "cluster", "transfer", c.Nodes[len(c.Nodes)-1].Name)
		leader = c.whole()
	}
	if aimAtCopy && c.beginCopy(leader) {
		r.duringCopy++
	}
	c.takePause()
	f.strike(c, leader)
	c.progress()
	if pause := c.takePause(); f.pauseLimit != "" && !aimAtCopy {
		r.pauses = append(r.pauses, pause)
	}
	r.faults++
	r.took += time.Since(began)
}

// takePause returns the longest pause that any database target has seen since the last call.
func (c *campaign) takePause() (longest time.Duration) {
	for _, l := range c.lanes {
		for _, m := range l.mirrors {
			longest = max(longest, m.watcher.takePause())
		}
	}
	return longest
}

// beginCopy replaces a pipeline, or one of its targets, with a new one. That also keeps the ledgers
// short. It returns as soon as the status shows the copy, and false if that was over too soon.
func (c *campaign) beginCopy(leader *nodes.Node) (copying bool) {
	l, via := pick(c, c.lanes), pick(c, c.Nodes)
	fresh := c.random.IntN(len(l.mirrors))
	var replaced *mirror
	if c.random.IntN(2) == 0 {
		l.retire(via)
		l = c.newLane(l.source.Server)
	} else {
		replaced = l.mirrors[fresh]
		_, _ = replaced.watcher.stop() // before the ledger is read
		l.checkStates(replaced, l.ledger())
		l.mirrors[fresh] = l.newMirror(replaced.Server)
	}
	l.apply(via)
	if replaced != nil {
		// Dropping a database takes longer than the copy, so the server keeps this one.
		_ = replaced.DB.Close()
	}
	for deadline := time.Now().Add(testenv.Patience); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		status, _ := leader.Status(c.t.Context())
		p, target := status.Pipeline(l.name), l.mirrors[fresh].Name
		if copying = len(p.Target(target).Suspended) > 0; copying || isExact(p, target) {
			return copying
		}
	}
	c.t.Fatalf("pipeline %s began no copy", l.name)
	return false
}

func pick[T any](c *campaign, among []T) T { return among[c.random.IntN(len(among))] }

func (c *campaign) summary(took time.Duration) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "fault\tcount\tin a first copy\tmean length\tmedian pause\tworst pause\tlimit")
	var all record
	for i, r := range c.records {
		all.faults, all.duringCopy = all.faults+r.faults, all.duringCopy+r.duringCopy
		fmt.Fprintf(table, "%s\t%d\t%d\t%.1f s", c.kinds[i].name, r.faults, r.duringCopy, r.took.Seconds()/float64(max(1, r.faults)))
		if slices.Sort(r.pauses); len(r.pauses) > 0 {
			fmt.Fprintf(table, "\t%.2f s\t%.2f s\t%s\n", r.pauses[len(r.pauses)/2].Seconds(), slices.Max(r.pauses).Seconds(), c.kinds[i].pauseLimit)
		} else {
			fmt.Fprintln(table, "\t\t\t")
		}
	}
	_ = table.Flush()
	fmt.Fprintf(&text, "\n%d faults of seed %d in %s, %d of them in a first copy: nothing lost, doubled or torn.\n", all.faults, *seed, took.Round(time.Second), all.duringCopy)
	fmt.Fprintf(&text, "Checked %d states of database targets and %d events, against %d transfers in %d pipelines.\n",
		c.checked.states, c.checked.events, c.checked.transfers, c.checked.pipelines)
	fmt.Fprintf(&text, "A pause is the longest that any database target stood still. It includes up to %s of the writer's and the reader's rests.\n", transferPause+readPause)
	if c.disk == nil {
		fmt.Fprintf(&text, "No disk was filled: that takes a mount, which user %d may not make here.\n", os.Getuid())
	}
	return text.String()
}
