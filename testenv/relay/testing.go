package relay

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/rest"
)

// New is [NewNode] for a test. The test fails if [Node.CheckOutput] does in the end, and a failed test shows the node's output.
func New(t testing.TB) *Node {
	t.Helper()
	testenv.SkipIfShort(t)
	n, err := NewNode()
	must(t, err)
	t.Cleanup(func() {
		n.Close()
		if err := n.CheckOutput(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Logf("rowrelay %s\n%s", strings.Join(n.Args, " "), n.Output())
		}
	})
	return n
}

// Spawn is [Start] for a test. It kills the process when the test ends, and fails the test if it has had a data race.
func Spawn(t testing.TB, env []string, args ...string) *Process {
	t.Helper()
	testenv.SkipIfShort(t)
	process, err := Start(env, args...)
	must(t, err)
	t.Cleanup(func() {
		process.Kill()
		if err := process.checkRaces(); err != nil {
			t.Error(err)
		}
	})
	return process
}

// Run runs a command that ends by itself, such as check.
func Run(t testing.TB, env []string, args ...string) Result {
	t.Helper()
	result, err := Spawn(t, env, args...).Result(testenv.Patience)
	must(t, err)
	return result
}

// Built returns the path of a binary with flags of `go build`.
func Built(t testing.TB, flags ...string) string {
	t.Helper()
	testenv.SkipIfShort(t)
	path, err := build(t.TempDir(), flags...)
	must(t, err)
	return path
}

// Mirror starts `rowrelay mirror` with these arguments, for the length of a test.
func Mirror(t testing.TB, args ...string) *Node {
	t.Helper()
	n := New(t)
	n.SetMirror(args...)
	n.Start(t)
	return n
}

// Start is [Node.Up] for a test.
func (n *Node) Start(t testing.TB) {
	t.Helper()
	must(t, n.Up())
}

// Stop interrupts the node, which must end cleanly.
func (n *Node) Stop(t testing.TB) Result {
	t.Helper()
	result, err := n.Interrupt()
	must(t, err)
	if result.Code != 0 {
		t.Fatalf("after Ctrl-C: %s", result)
	}
	return result
}

var consoleLink = regexp.MustCompile(`console (?:is at )?(http[^\s"]+)`)

// Console waits for the link that the node prints.
func (n *Node) Console(t testing.TB) (link string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		found := consoleLink.FindStringSubmatch(n.Process.Output())
		if found == nil {
			return errors.New("the node has printed no link to its console")
		}
		link = found[1]
		return nil
	})
	return link
}

// Worker returns the node's API, which is called with the node's token on the routes that need it.
func (n *Node) Worker() rest.Worker { return rest.Worker{Addr: n.Addr, Token: n.Token} }

// Finish waits for the node to end by itself.
func (n *Node) Finish(t testing.TB) Result {
	t.Helper()
	result, err := n.Process.Result(testenv.Patience)
	must(t, err)
	return result
}

// CatchUp is [Node.Sync] for a test.
func (n *Node) CatchUp(t testing.TB) {
	t.Helper()
	must(t, n.Sync(testenv.Patience))
}

// Await is [Node.Poll] for a test.
func (n *Node) Await(t testing.TB, check func(Pipeline) error) {
	t.Helper()
	must(t, n.Poll(testenv.Patience, check))
}

// InState is a check that the pipeline is in a state, such as streaming.
func InState(state string) func(Pipeline) error {
	return func(p Pipeline) error {
		if p.State != state {
			return fmt.Errorf("the pipeline is not %s", state)
		}
		return nil
	}
}

// Mentioning is a check that an error or a warning in the status has this text.
func Mentioning(text string) func(Pipeline) error {
	return func(p Pipeline) error {
		messages := fmt.Sprint(p.Error, p.Warnings)
		for _, target := range p.Targets {
			messages += target.Error
		}
		if !strings.Contains(messages, text) {
			return fmt.Errorf("no error or warning mentions %q", text)
		}
		return nil
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
