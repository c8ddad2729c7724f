//go:build chaos

package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"text/tabwriter"
	"time"
)

var (
	kindPattern = flag.String("kinds", "", "a pattern of the names of the faults that TestRecovery may use (default: all)")
	keepLogs    = flag.Bool("keep-logs", false, "keep the logs of TestRecovery's rounds that pass too")
)

// roundLength bounds the memory that a round takes, and the time that it takes to repeat one.
const roundLength = 25

// recoveryFault is one kind of fault of TestRecovery. Its injection ends with the pipeline in step.
type recoveryFault struct {
	name   string
	weight int
	inject func(*round)
}

var recoveryFaults = []recoveryFault{
	{"pause and resume", 2, (*round).pause},
	{"resync", 3, (*round).resync},
	{"rename a target", 2, (*round).renameTarget},
	{"add or drop a database", 2, (*round).addOrDropDatabase},
	{"drop an endpoint with a backlog", 1, (*round).replaceEndpoint},
	{"spoil rows and verify --repair", 2, (*round).repair},
	{"remove and take over", 1, (*round).removePipeline},
	{"DDL: add, rename or drop a column", 2, (*round).changeColumn},
	{"DDL: retype a column", 1, (*round).retype},
	{"DDL: create, rename or drop a table", 2, (*round).changeTable},
	{"DDL: truncate, or change a key", 1, (*round).changeJournal},
	{"refuse a change and skip it", 2, (*round).skipChange},
	{"refuse a change and park it", 2, (*round).parkChange},
	{"refuse a copy", 2, (*round).refuseCopy},
	{"fill the log and detach a target", 2, (*round).detach},
	{"damage a file", 2, (*round).damageFile},
	{"lose a data folder", 1, (*round).loseFolder},
	{"restore a data folder", 2, (*round).restoreFolder},
	{"restore a target", 3, (*round).restoreTarget},
	{"empty or replace a target", 2, (*round).emptyTarget},
	{"restore the source", 2, (*round).restoreSource},
	{"kill nodes or cut connections", 2, (*round).interrupt},
}

// totals sum up the rounds, which run in parallel.
type totals struct {
	waits, cures, states, events atomic.Int64

	mu     sync.Mutex
	byKind map[string]outcome
}

type outcome struct {
	injected, passed, quiet int
	took, slowest           time.Duration
}

func TestRecovery(t *testing.T) {
	pattern, err := regexp.Compile(*kindPattern)
	must(t, err)
	var deck []recoveryFault
	for _, kind := range recoveryFaults {
		if pattern.MatchString(kind.name) {
			deck = append(deck, slices.Repeat([]recoveryFault{kind}, kind.weight)...)
		}
	}
	if len(deck) == 0 {
		t.Fatalf("no fault's name matches %q", *kindPattern)
	}
	count := *faultCount
	if count == 0 {
		count = len(deck)
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	var plan []recoveryFault
	for len(plan) < count {
		random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		plan = append(plan, deck...)
	}
	sums := &totals{byKind: map[string]outcome{}}
	began := time.Now()
	t.Cleanup(func() { t.Log("\n" + sums.summary(time.Since(began))) })
	for i, part := range slices.Collect(slices.Chunk(plan[:count], roundLength)) {
		t.Run(strconv.Itoa(i+1), func(t *testing.T) {
			t.Parallel()
			r := newRound(t, i+1, sums)
			defer r.close()
			r.begin()
			for j, kind := range part {
				r.runFault(i*roundLength+j+1, kind)
			}
			r.finish()
		})
	}
}

// runFault meets a quiet source two times in five. One time in five it also kills the leader as the recovery begins.
func (r *round) runFault(number int, kind recoveryFault) {
	r.random = rand.New(rand.NewPCG(*seed, uint64(number)<<32))
	quiet := r.random.IntN(5) < 2
	r.killsLeader = r.random.IntN(5) == 0
	r.slowest = 0
	title := fmt.Sprintf("fault %d: %s (quiet: %t, then a kill: %t)", number, kind.name, quiet, r.killsLeader)
	r.t.Log(title)
	r.note("=== %s", title)
	result := outcome{injected: 1}
	if quiet {
		result.quiet = 1
	}
	began := time.Now()
	defer func() {
		result.took = time.Since(began)
		result.slowest = r.slowest
		r.totals.add(kind.name, result)
	}()
	r.source.setBusy(!quiet)
	r.whole()
	kind.inject(r)
	r.stopAtBreach()
	result.passed = 1
}

// recover follows the end of a fault.
func (r *round) recover() {
	r.t.Helper()
	if r.killsLeader {
		r.killsLeader = false
		leader := r.whole()
		r.note("killing node %s", leader.Name)
		leader.Kill()
		leader.Start(r.t)
	}
	r.awaitInStep()
}

// finish makes the first check an equality, and asks `verify` too.
func (r *round) finish() {
	r.source.setBusy(false)
	r.awaitInStep()
	for _, d := range r.databases {
		r.command("verify", pipelineName, "--target", d.settings.Name)
	}
}

func oneOf[T any](r *round, among ...T) T { return among[r.random.IntN(len(among))] }

func (r *round) toss() bool { return r.random.IntN(2) == 0 }

func (s *totals) add(kind string, o outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byKind[kind] = s.byKind[kind].plus(o)
}

func (o outcome) plus(p outcome) outcome {
	return outcome{o.injected + p.injected, o.passed + p.passed, o.quiet + p.quiet, o.took + p.took, max(o.slowest, p.slowest)}
}

func (s *totals) summary(took time.Duration) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "fault\tcount\tfailed\ton a quiet source\tmean length\tslowest recovery")
	var all outcome
	for _, kind := range recoveryFaults {
		o := s.byKind[kind.name]
		if o.injected == 0 {
			continue
		}
		all = all.plus(o)
		fmt.Fprintf(columns, "%s\t%d\t%d\t%d\t%.1f s\t%.1f s\n",
			kind.name, o.injected, o.injected-o.passed, o.quiet, o.took.Seconds()/float64(o.injected), o.slowest.Seconds())
	}
	_ = columns.Flush()
	fmt.Fprintf(&text, "\n%d faults of seed %d in %s, of which %d failed. The slowest recovery took %.1f s.\n",
		all.injected, *seed, took.Round(time.Second), all.injected-all.passed, all.slowest.Seconds())
	fmt.Fprintf(&text, "Checked %d exits of wait with 0, %d reads of database targets and %d events. Followed %d printed cures.\n",
		s.waits.Load(), s.states.Load(), s.events.Load(), s.cures.Load())
	return text.String()
}
