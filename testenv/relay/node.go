package relay

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/proc"
)

var lastPipeline atomic.Int64

// Node is a `rowrelay mirror` or `rowrelay run` that keeps its folder, port and arguments through restarts.
// Starting and stopping are not safe for concurrent use.
type Node struct {
	Name    string // of its pipeline, unique in this program
	Addr    string // the host:port of its API
	DataDir string
	Args    []string // the whole command line
	Env     []string
	// Binary, if set, runs in place of the usual one.
	Binary string
	// Process is the latest run, and nil before the first.
	Process *Process

	dir       string
	removeDir func()
	runs      []*Process

	mu sync.Mutex
	// commandRaces outlast a command, because a test that polls takes its error for a reason to try again.
	commandRaces error
}

// NewNode chooses a name, a port and a folder. Call SetMirror or SetConfig, then Up, and in the end Close.
func NewNode() (*Node, error) {
	addr, err := testenv.ReserveAddr()
	if err != nil {
		return nil, err
	}
	dir, remove, err := proc.TempDir("", "rowrelay-node-")
	if err != nil {
		return nil, err
	}
	return &Node{
		Name: fmt.Sprintf("pipeline%d", lastPipeline.Add(1)), Addr: addr, DataDir: filepath.Join(dir, "data"),
		Env: []string{"HOME=" + dir, "XDG_STATE_HOME=" + filepath.Join(dir, "state")}, // never the user's own state
		dir: dir, removeDir: remove,
	}, nil
}

// SetMirror makes the node run `mirror` with these arguments, and its own name, folder and port.
func (n *Node) SetMirror(args ...string) {
	n.Args = slices.Concat([]string{"mirror", "--name", n.Name, "--data-dir", n.DataDir, "--listen", n.Addr}, args)
}

// SetConfig makes the node run `run --config`. The file is this YAML, followed by the node's data_dir and listen.
func (n *Node) SetConfig(yaml string) error {
	path := filepath.Join(n.dir, "rowrelay.yaml")
	n.Args = []string{"run", "--config", path}
	return os.WriteFile(path, fmt.Appendf(nil, "%s\ndata_dir: %q\nlisten: %q\n", yaml, n.DataDir, n.Addr), 0o600)
}

// Up starts the node and returns at once.
func (n *Node) Up() error {
	if n.Process != nil && !n.Process.Exited() {
		return errors.New("the node is already running")
	}
	binary := n.Binary
	if binary == "" {
		usual, err := Binary()
		if err != nil {
			return err
		}
		binary = usual
	}
	process, err := start(binary, n.Env, n.Args)
	if err != nil {
		return err
	}
	n.Process = process
	n.runs = append(n.runs, process)
	return nil
}

// Kill is kill -9, and waits for the end.
func (n *Node) Kill() {
	if n.Process != nil {
		n.Process.Kill()
	}
}

// Interrupt is Ctrl-C, and waits for the end.
func (n *Node) Interrupt() (Result, error) {
	n.Process.Signal(syscall.SIGINT)
	return n.Process.Result(testenv.Patience)
}

// Close kills the node and deletes its folder.
func (n *Node) Close() {
	n.Kill()
	n.removeDir()
}

// Output is what all the node's runs have printed.
func (n *Node) Output() string {
	var all strings.Builder
	for i, run := range n.runs {
		fmt.Fprintf(&all, "--- run %d\n%s", i+1, run.Output())
	}
	return all.String()
}

// Token returns the one that the node has made, or is empty.
func (n *Node) Token() string {
	content, _ := os.ReadFile(filepath.Join(n.DataDir, "token")) // a node may have none
	return strings.TrimSpace(string(content))
}

// Command runs a command such as status against the node. It is safe for concurrent use.
func (n *Node) Command(timeout time.Duration, args ...string) (Result, error) {
	process, err := Start(n.Env, slices.Concat(args, []string{"--addr", "http://" + n.Addr})...)
	if err != nil {
		return Result{}, err
	}
	result, err := process.Result(timeout)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.commandRaces = errors.Join(n.commandRaces, process.checkRaces())
	return result, err
}

// CheckOutput returns an error if a run has panicked or printed [testenv.Password], or a run or a command has had a data race.
func (n *Node) CheckOutput() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	problems := n.commandRaces
	for _, run := range n.runs {
		problems = errors.Join(problems, run.checkRaces())
	}
	output := n.Output()
	for _, forbidden := range []string{testenv.Password, "\npanic: ", "\nfatal error: "} {
		if strings.Contains(output, forbidden) {
			problems = errors.Join(problems, fmt.Errorf("rowrelay printed %q", forbidden))
		}
	}
	return problems
}

func (n *Node) succeed(timeout time.Duration, args ...string) (stdout string, err error) {
	result, err := n.Command(timeout, args...)
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("rowrelay %s: %s", args[0], result)
	}
	return result.Stdout, err
}
