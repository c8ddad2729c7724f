//go:build chaos

package chaos

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/nodes"
	"rowrelay/testenv/relay"
)

const (
	// recoveryLimit is the second check's.
	recoveryLimit = time.Minute
	// cureDelay gives `wait` time to be wrong about a held pipeline, before a cure frees it.
	cureDelay = 200 * time.Millisecond
	// cureRepeat is how long a cure may stay in the status after it was followed, before it is followed again.
	cureRepeat = 20 * time.Second
)

var reportsRefusals = regexp.MustCompile(`skipped|parked|dead letter`)

// waiter keeps one `wait` running, and makes the first check whenever that exits with 0.
// While it lives, the source keeps its schema and its history, and the campaign writes to no target.
type waiter struct {
	*round
	process *relay.Process
	tick    int
	next    time.Time
	// last is how the last `wait` ended.
	last relay.Result
}

// poll reports whether a `wait` has just exited with 0.
func (w *waiter) poll() (passed bool) {
	if w.process == nil {
		w.begin()
		return false
	}
	if !w.process.Exited() {
		return false
	}
	result, err := w.process.Result(time.Second)
	must(w.t, err)
	w.note("wait: %s", result)
	w.process = nil
	w.last = result
	w.next = time.Now().Add(100 * time.Millisecond)
	if result.Code != 0 {
		return false
	}
	w.checkTargets(w.tick, w.reportedRefusals())
	return true
}

func (w *waiter) begin() {
	if time.Now().Before(w.next) {
		return
	}
	via := w.anyNode()
	w.tick = w.source.mark()
	w.note("wait begins on node %s, after write %d", via.Name, w.tick)
	process, err := relay.Start(via.Env, "wait", pipelineName, "--timeout", recoveryLimit.String(), "--addr", "http://"+via.Addr)
	must(w.t, err)
	w.process = process
}

func (w *waiter) reportedRefusals() bool {
	return reportsRefusals.MatchString(w.last.Stdout + w.last.Stderr)
}

func (w *waiter) close() {
	if w.process != nil {
		w.process.Kill()
	}
}

// checkTargets is the first check. The one row that a target was made to refuse is excepted, if `wait` told of that.
func (r *round) checkTargets(tick int, refusalsReported bool) {
	r.t.Helper()
	exceptedIn := func(target string) func(name, id string) bool {
		return func(name, id string) bool {
			return slices.Contains(r.excluded, name) || refusalsReported && r.refused == refusedRow{target, name, id}
		}
	}
	const failed = "CHECK 1 FAILED: wait exited with 0, but %s is not as the source was when wait began, after write %d: %v"
	tables := without(slices.Collect(maps.Keys(r.source.now())), r.excluded)
	for _, d := range r.databases {
		got, err := readTables(r.t.Context(), d.DB, tables)
		if err == nil {
			err = r.source.sinceMark().check(got, d.likeness(), exceptedIn(d.settings.Name))
		}
		if err != nil {
			r.t.Fatalf(failed, d, tick, err)
		}
	}
	if err := r.consumer.catchUp(); err != nil {
		r.t.Fatalf("the endpoint: %v", err)
	}
	if err := r.checkConsumer(tick, exceptedIn(r.consumer.settings.Name)); err != nil {
		r.t.Fatalf(failed, "the endpoint", tick, err)
	}
	r.totals.waits.Add(1)
}

func (r *round) checkConsumer(tick int, excepted func(name, id string) bool) error {
	c := r.consumer
	since := r.source.sinceMark()
	if c.gap {
		return since.check(c.rows, sameCore, excepted)
	}
	for _, v := range r.source.takeWritten(tick) {
		if !c.received[v] && !excepted(v.table, v.id) {
			return fmt.Errorf("it never got the event for %+v", v)
		}
	}
	return since.check(c.rows, sameCore, excepted)
}

// until waits for a status that a fault should bring about, and follows no cure.
func (r *round) until(what string, reached func(nodes.PipelineStatus) bool) {
	r.t.Helper()
	w := waiter{round: r}
	defer w.close()
	err := testenv.Poll(recoveryLimit, func() error {
		r.stopAtBreach()
		w.poll()
		status, err := r.status()
		if err != nil {
			return err
		}
		return expect(what, reached(status), true)
	})
	must(r.t, err)
}

// probe gives `wait` a moment to be wrong while a fault is in force.
func (r *round) probe() {
	r.t.Helper()
	end := time.Now().Add(cureDelay)
	r.until("a moment has passed", func(nodes.PipelineStatus) bool { return time.Now().After(end) })
}

// awaitRecovery is the second check. It acts as the operator until `wait` exits with 0, and accept agrees.
func (r *round) awaitRecovery(accept func(*waiter) error) {
	r.t.Helper()
	began := time.Now()
	w := waiter{round: r}
	defer w.close()
	due := map[string]time.Time{}
	problem := errors.New("wait has not exited with 0")
	for {
		r.stopAtBreach()
		if w.poll() {
			problem = accept(&w)
		}
		if problem == nil {
			r.slowest = max(r.slowest, time.Since(began))
			return
		}
		if time.Since(began) > recoveryLimit {
			r.t.Fatalf("CHECK 2 FAILED: not in step after %s: %v\nthe last wait to end: %s", recoveryLimit, problem, w.last)
		}
		r.followCuresOfEndedNodes()
		r.followCures(due)
		time.Sleep(20 * time.Millisecond)
	}
}

// awaitRefusalHandled ends with the refused change skipped or parked.
func (r *round) awaitRefusalHandled() {
	r.t.Helper()
	r.awaitRecovery(func(*waiter) error { return nil })
}

// awaitInStep ends with nothing left out, and from then on every promise holds again.
func (r *round) awaitInStep() {
	r.t.Helper()
	r.awaitRecovery(r.inStep)
	if r.consumer.gap {
		// The gap may have ended after that `wait` began. It has ended before this one.
		r.source.takeWritten(math.MaxInt)
		r.awaitRecovery(r.inStep)
	}
	r.consumer.gap = false
	r.curable = false
	r.gapsAllowed = false
	r.refused = refusedRow{}
	for _, d := range r.databases {
		d.expectAll()
	}
}

func (r *round) inStep(w *waiter) error {
	if r.followGapCures(w.last.Stdout+w.last.Stderr) || w.reportedRefusals() {
		return errors.New("wait still tells of changes that a target lacks")
	}
	status, err := r.status()
	if err != nil {
		return err
	}
	if status.InStep != nil && !*status.InStep {
		return errors.New("wait exits with 0, but the status says that the pipeline is not in step")
	}
	return nil
}

// followGapCures follows each resync that `wait` has printed, if the fault may leave gaps. It reports whether there was any.
func (r *round) followGapCures(output string) (found bool) {
	for line := range strings.Lines(output) {
		if !slices.Contains(commandIn(line), "resync") {
			continue
		}
		found = true
		if r.gapsAllowed {
			r.follow(line)
		}
	}
	return found
}

// followCures follows the cures in the status, if the fault is one that may need any. due says when each is next followed.
func (r *round) followCures(due map[string]time.Time) {
	if !r.curable {
		return
	}
	status, err := r.status()
	if err != nil {
		return
	}
	if status.Name == "" {
		r.tryCommand(r.applyCommand()...)
		return
	}
	cures := []string{status.Cure}
	for _, target := range status.Targets {
		cures = append(cures, target.Cure)
	}
	for _, cure := range cures {
		command := strings.Join(commandIn(cure), " ")
		if command == "" {
			continue
		}
		if due[command].IsZero() {
			due[command] = time.Now().Add(cureDelay)
		}
		if time.Now().After(due[command]) {
			if r.follow(cure) {
				due[command] = time.Now().Add(cureRepeat)
			}
			return // one cure may end the need for the others
		}
	}
}

// follow runs the command that a message prints, and reports whether that succeeded.
func (r *round) follow(message string) bool {
	r.note("following: %s", message)
	r.expectCopies()
	succeeded := r.tryCommand(commandIn(message)...).Code == 0
	if succeeded {
		r.totals.cures.Add(1)
	}
	return succeeded
}

// followCuresOfEndedNodes follows the last line of a node that has ended. Only a damaged file may end one.
func (r *round) followCuresOfEndedNodes() {
	r.t.Helper()
	for _, n := range r.Nodes {
		if !n.Process.Exited() {
			continue
		}
		result := n.Finish(r.t)
		lines := strings.Split(strings.TrimSpace(result.Stderr), "\n")
		last := lines[len(lines)-1]
		if n != r.damaged {
			r.t.Fatalf("node %s ended with exit %d: %s", n.Name, result.Code, last)
		}
		if result.Code != 1 || containsAll(last, "storage failed", "empty") != nil {
			r.t.Fatalf("CHECK 2 FAILED: node %s has a damaged file, and ended with exit %d and no cure: %s", n.Name, result.Code, last)
		}
		r.note("following: %s", last)
		r.totals.cures.Add(1)
		r.startEmpty(n)
	}
}
