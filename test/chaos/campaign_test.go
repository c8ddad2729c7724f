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

// copyEvery says that about one fault in so many is aimed at a first copy.
const copyEvery = 6

// campaign is faults, one after another, on one cluster with a pipeline from each engine.
type campaign struct {
	*rig
	random *rand.Rand
	valves map[*testenv.Server]*valve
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

// plannedFault is one step of a campaign.
type plannedFault struct {
	kind   int
	inCopy bool
}

func TestCampaign(t *testing.T) {
	current := "its start"
	t.Cleanup(func() { // the last to run, so this follows the nodes' logs
		if t.Failed() {
			t.Logf("The campaign failed at %s.\nRepeat it with: make chaos PART=Campaign FAULTS=%d SEED=%d", current, *faultCount, *seed)
		}
	})
	c := newCampaign(t)
	began := time.Now()
	for i, b := range c.plan() {
		current = fmt.Sprintf("%s, fault %d: %s", time.Now().Format(time.TimeOnly), i+1, c.kinds[b.kind].name)
		if b.inCopy {
			current += ", during a first copy"
		}
		c.step(current, func() { c.runFault(b) })
	}
	current = "its final check"
	c.finish()
	t.Log("\n" + c.summary(time.Since(began)))
}

func newCampaign(t *testing.T) *campaign {
	valves := map[*testenv.Server]*valve{}
	for _, server := range bothServers(t) {
		valves[server] = newValve(t, server.Addr())
	}
	c := &campaign{rig: newRig(t), random: rand.New(rand.NewPCG(*seed, 0)), valves: valves, kinds: faults}
	c.urlOf = func(db *testenv.Database) string { return db.URLVia(valves[db.Server].addr) }
	if *faultCount > 0 {
		c.rest = 20 * time.Millisecond // the grain of a measured pause
	}
	c.mountDisk()
	c.records = make([]record, len(c.kinds))
	c.start(c.Nodes...)
	c.mirror(bothServers(t)...)
	return c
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

// plan has each kind once, then once more so that each has met both a first copy and
// a stream, and then the kinds by their weights.
func (c *campaign) plan() (plan []plannedFault) {
	for i, kind := range c.random.Perm(len(c.kinds)) {
		plan = append(plan, plannedFault{kind, i%copyEvery == 0})
	}
	if *faultCount == 0 {
		return plan
	}
	for _, i := range c.random.Perm(len(c.kinds)) {
		plan = append(plan, plannedFault{plan[i].kind, !plan[i].inCopy})
	}
	for len(plan) < *faultCount {
		var deck []plannedFault
		for i, kind := range c.kinds {
			for range kind.weight {
				deck = append(deck, plannedFault{i, c.random.IntN(copyEvery) == 0})
			}
		}
		c.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		plan = append(plan, deck...)
	}
	return plan[:*faultCount]
}

func (c *campaign) runFault(b plannedFault) {
	f := c.kinds[b.kind]
	r := &c.records[b.kind]
	began := time.Now()
	if f.needsDisk && c.random.IntN(2) == 0 {
		c.transfer(c.whole(), c.Nodes[len(c.Nodes)-1])
	}
	if b.inCopy {
		c.holdFirstCopy()
		r.duringCopy++
	}
	leader := c.whole()
	c.takePause()
	f.inject(c, leader)
	c.progress()
	pause := c.takePause()
	if f.pauseLimit != "" && !b.inCopy {
		c.t.Logf("node %s led, and the pause was %.2f s", leader.Name, pause.Seconds())
		r.pauses = append(r.pauses, pause)
	}
	r.faults++
	r.took += time.Since(began)
}

// progress first lets a held copy go on, since the fault has been injected by now.
func (c *campaign) progress() {
	c.t.Helper()
	c.openValves()
	c.rig.progress()
}

func (c *campaign) openValves() {
	for _, v := range c.valves {
		v.open()
	}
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

// holdFirstCopy replaces a pipeline, or one of its targets, with a new one. That also keeps the bank's histories
// short. It returns with the copy held midway, as it leaves the source or as it enters the target.
func (c *campaign) holdFirstCopy() {
	l := pick(c, c.lanes)
	via := pick(c, c.Nodes)
	at := c.random.IntN(len(l.mirrors))
	if c.random.IntN(2) == 0 {
		l.retire(via)
		l = c.newLane(l.source.Server)
	} else {
		replaced := l.mirrors[at]
		_, _ = replaced.watcher.stop() // before the source's history is read
		l.checkStates(replaced, l.history())
		// Dropping a database takes longer than the copy, so the server keeps this one.
		_ = replaced.DB.Close()
		l.mirrors[at] = l.newMirror(replaced.Server)
	}
	fresh := l.mirrors[at]
	bytes := ballastRowBytes * (8 + c.random.Int64N(ballastRows-16))
	server := l.source.Server
	direction := testenv.ToClient
	where := "from the source"
	if c.random.IntN(2) == 0 {
		server = fresh.Server
		direction = testenv.ToServer
		where = "into the target"
	}
	c.t.Logf("pipeline %s copies to %s, and is held after %d KiB %s", l.name, fresh.Name, bytes>>10, where)
	trap := c.valves[server].set(direction, bytes)
	l.apply(via)
	var missed bool
	testenv.Eventually(c.t, func() error {
		// An unplanned election can split a copy into parts that are too small for the trap.
		state, _ := fresh.watcher.latest()
		missed = state.Accounts > 0
		return expect("the copy is held", missed || trap.sprung.Load(), true)
	})
	if missed {
		c.progress()
		c.holdFirstCopy()
	}
}

func pick[T any](c *campaign, among []T) T { return among[c.random.IntN(len(among))] }

func (c *campaign) summary(took time.Duration) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "fault\tcount\tin a first copy\tmean length\tmedian pause\tworst pause\tlimit")
	var all record
	for i, r := range c.records {
		all.faults += r.faults
		all.duringCopy += r.duringCopy
		fmt.Fprintf(table, "%s\t%d\t%d\t%.1f s", c.kinds[i].name, r.faults, r.duringCopy, r.took.Seconds()/float64(max(1, r.faults)))
		slices.Sort(r.pauses)
		if len(r.pauses) > 0 {
			median := r.pauses[len(r.pauses)/2]
			fmt.Fprintf(table, "\t%.2f s\t%.2f s\t%s\n", median.Seconds(), slices.Max(r.pauses).Seconds(), c.kinds[i].pauseLimit)
		} else {
			fmt.Fprintln(table, "\t\t\t")
		}
	}
	_ = table.Flush()
	fmt.Fprintf(&text, "\n%d faults of seed %d in %s, %d of them in a first copy: nothing lost, doubled or shown in part.\n",
		all.faults, *seed, took.Round(time.Second), all.duringCopy)
	fmt.Fprintf(&text, "Checked %d states of database targets and %d events, against %d transfers in %d pipelines.\n",
		c.checked.states, c.checked.events, c.checked.transfers, c.checked.pipelines)
	fmt.Fprintf(&text, "A pause is the longest that any database target stood still. "+
		"It includes up to %s of the writer's and the reader's rests.\n", 2*c.rest)
	if c.disk == nil {
		fmt.Fprintf(&text, "No disk was filled: that takes a mount, which user %d may not make here.\n", os.Getuid())
	}
	return text.String()
}
