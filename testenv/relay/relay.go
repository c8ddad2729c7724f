// Package relay builds and runs the real rowrelay binary, and reads it only as a user could.
//
//	mirror := relay.Mirror(t, source.URL(), target.URL())
//	mirror.CatchUp(t)
//	mirror.Kill()
//	mirror.Start(t) // same arguments, so it resumes
//
// If ROWRELAY_BIN names a binary with the race detector, as in `make test`, a race in any process that a test has started here fails it.
package relay

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"rowrelay/testenv/proc"
)

// Binary is the path in ROWRELAY_BIN, or else that of a binary built for this program's lifetime.
var Binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("ROWRELAY_BIN"); path != "" {
		return filepath.Abs(path)
	}
	dir, remove, err := proc.TempDir("", "rowrelay-bin-")
	if err != nil {
		return "", err
	}
	path, err := build(dir)
	if err != nil {
		remove()
	}
	return path, err
})

func build(dir string, flags ...string) (string, error) {
	path := filepath.Join(dir, "rowrelay")
	cmd := exec.Command("go", slices.Concat([]string{"build", "-o", path}, flags, []string{"rowrelay/cmd/rowrelay"})...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build rowrelay: %w\n%s", err, output)
	}
	return path, nil
}

// Process is one run of the binary.
type Process struct {
	*proc.Process
	stdout, stderr buffer
}

// Start runs the binary with more environment variables, each NAME=value.
func Start(env []string, args ...string) (*Process, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	return start(binary, env, args)
}

func start(binary string, env, args []string) (*Process, error) {
	p := &Process{}
	cmd := exec.Command(binary, args...)
	cmd.Env = slices.Concat(os.Environ(), env, []string{raceOptions})
	cmd.Stdout = &p.stdout
	cmd.Stderr = &p.stderr
	process, err := proc.Start(cmd, syscall.SIGKILL)
	if err != nil {
		return nil, err
	}
	p.Process = process
	return p, nil
}

// raceOptions are for a binary with the race detector. That writes each report to standard error at once, so it is there
// however the process ends. It would also wait a second before each exit.
const raceOptions = "GORACE=log_path=stderr atexit_sleep_ms=0"

// checkRaces returns an error with the race detector's reports, if the process has printed any.
func (p *Process) checkRaces() error {
	stderr := p.stderr.String()
	at := strings.Index(stderr, "WARNING: DATA RACE")
	if at < 0 {
		return nil
	}
	return fmt.Errorf("rowrelay has a data race:\n%s", stderr[at:])
}

// Output is what the process has printed so far: standard output, then standard error.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// Result is how a run ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

func (r Result) String() string { return fmt.Sprintf("exit %d\n%s%s", r.Code, r.Stdout, r.Stderr) }

// Result waits for the process to end by itself. A data race in it is an error, whatever its exit code.
func (p *Process) Result(timeout time.Duration) (Result, error) {
	code, err := p.Wait(timeout)
	result := Result{Code: code, Stdout: p.stdout.String(), Stderr: p.stderr.String()}
	if err != nil {
		return result, fmt.Errorf("%w\n%s", err, p.Output())
	}
	return result, p.checkRaces()
}

// buffer can be read while the process writes.
type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}
