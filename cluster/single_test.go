package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"rowrelay/testenv/damage"
	"rowrelay/wal"
)

func alone(t testing.TB) (*rig, *testNode) {
	r := newRig(t)
	return r, r.add("solo")
}

func TestOneNodeKeepsWhatItAcknowledgedThroughPowerLoss(t *testing.T) {
	t.Parallel()
	r, n := alone(t)
	var fence uint64
	for round := range 6 {
		n.start()
		_, term := r.leader()
		if term.Fence() <= fence {
			t.Fatalf("fence %d follows %d", term.Fence(), fence)
		}
		fence = term.Fence()
		r.write(5+round*7, 20<<10)
		r.check()
		if round == 3 {
			n.stop()
		}
		n.kill()
	}
}

func TestOneNodeOpensNoPortAndForwardsToItself(t *testing.T) {
	t.Parallel()
	r, n := alone(t)
	n.start()
	r.leader()
	if c, err := net.Dial("tcp", n.config.Listen); err == nil {
		t.Errorf("the port is open: %v", c.Close())
	}
	status := n.Status(t.Context())
	if got := fmt.Sprint(status); got != "{solo solo  [{solo  leader true  [1 2]}]}" {
		t.Errorf("status is %s", got)
	}
	if reply, err := forward(t.Context(), n); err != nil || reply != "solo /ping hi" {
		t.Errorf("got %q, %v", reply, err)
	}
	wantError(t, n.Add(t.Context(), "b", "127.0.0.1:1"), "runs alone")
	wantError(t, n.Remove(t.Context(), "solo"), "only voter")
	wantError(t, n.Transfer(t.Context(), ""), "no other voter")
}

func forward(ctx context.Context, from *testNode) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "/ping", strings.NewReader("hi"))
	if err != nil {
		return "", err
	}
	response, err := from.LeaderTransport().RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return string(reply), err
}

func TestLargeWritesFromSeveralGoroutinesStayWhole(t *testing.T) {
	t.Parallel()
	r, n := alone(t)
	n.start()
	_, term := r.leader()
	var writers sync.WaitGroup
	for i, size := range []int{inFlightBytes + 1<<20, 2 << 20, 10} {
		writers.Go(func() {
			log, data := fmt.Sprint("log", i), payload(uint64(i), size)
			w := wal.Write{
				Append: &wal.Append{Log: log, Count: 3, Closed: true, Data: data},
				Puts:   map[string][]byte{log: data[:size/4]},
			}
			err := term.Write(t.Context(), w)
			entry, readErr := n.Store().Read(log, 1)
			value, getErr := n.Store().Get(log)
			err = errors.Join(err, readErr, getErr)
			if err != nil || !bytes.Equal(entry.Data, data) || !bytes.Equal(value, data[:size/4]) {
				t.Errorf("%s is not as written: %v", log, err)
			}
			if err := term.Write(t.Context(), w); !errors.Is(err, wal.ErrConflict) {
				t.Errorf("a repeated append got %v", err)
			}
		})
	}
	writers.Wait()
	r.write(1, 10)
}

func TestStateMachineRefusesStaleAndOutOfOrderSteps(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fence, number, raftTerm uint64
		want                    error
	}{
		"the next step":          {7, 3, 5, nil},
		"an earlier Term":        {6, 3, 5, ErrNotLeader},
		"after a lost step":      {7, 4, 5, ErrNotLeader},
		"after a later election": {7, 3, 6, ErrNotLeader},
	} {
		s := stamp{term: c.raftTerm, fence: 7, fenceTerm: 5, steps: 3}
		command := newCommand(commandStep, "step")
		putHeader(command, commandStep, c.fence, c.number)
		if step, err := s.apply(command); !errors.Is(err, c.want) || (step == nil) != (c.want != nil) {
			t.Errorf("%s: got %q, %v", name, step, err)
		}
	}
}

func TestEarlierTermCannotWrite(t *testing.T) {
	t.Parallel()
	r, n := alone(t)
	n.start()
	_, old := r.leader()
	_, err := n.begin(t.Context(), t.Context())
	must(t, err)
	if err := old.Write(t.Context(), record(1, 10)); !errors.Is(err, ErrNotLeader) || n.Store().Bounds(testLog).End != 0 {
		t.Fatalf("got %v and %+v", err, n.Store().Bounds(testLog))
	}
	r.write(1, 10)
}

// folderBytes leaves out Pebble's few write-ahead files, which it reuses.
func folderBytes(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !strings.HasSuffix(path, ".log") {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

func TestDiskIsGivenBack(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r, n := alone(t)
	n.useRealDisk(dir)
	n.storage.compactBytes = 2 << 20
	n.start()
	r.write(128, 512<<10)
	must(t, n.Store().Sync())
	if size := folderBytes(n.config.Dir + "/wal"); size < 64<<20 {
		t.Fatalf("the backlog takes only %d bytes", size)
	}
	_, term := r.leader()
	must(t, term.Write(t.Context(), wal.Write{Trims: []wal.Trim{{Log: testLog, Through: 127}}}))
	// A file that is only partly deleted may stay.
	eventually(t, "both logs have shrunk", func() bool { return max(folderBytes(dir+"/wal"), folderBytes(dir+"/raft")) < 24<<20 })
	r.check()
}

func TestBadSettingsAndFoldersAreRefused(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	newer := t.TempDir()
	must(t, os.WriteFile(filepath.Join(newer, "format"), []byte("2\n"), 0o600))
	for want, config := range map[string]Config{
		"not in cluster.peers":  {Peers: map[string]string{"b": "localhost:1"}, Secret: "s"},
		"needs a secret":        {Peers: map[string]string{"a": "localhost:1"}},
		"write it as host:port": {Peers: map[string]string{"a": "localhost"}, Secret: "s"},
		"both have the address": {Peers: map[string]string{"a": "localhost:1", "b": "localhost:1"}, Secret: "s"},
		"stop what is using it": {Peers: map[string]string{"a": taken.Addr().String()}, Secret: "s", Dir: t.TempDir()},
		"run the newer release": {},
	} {
		config.Name = "a"
		config.Dir = cmp.Or(config.Dir, newer)
		config.Fatal = damage.Exit
		_, err := Open(config)
		wantError(t, err, want)
	}
	wantError(t, Recover(Config{Dir: t.TempDir()}), "nothing to recover")
}

func TestListenDefaults(t *testing.T) {
	t.Parallel()
	for address, want := range map[string]string{
		"127.0.0.1:7": "127.0.0.1:7", "[::1]:7": "[::1]:7", "localhost:7": "localhost:7", "node-a:7": ":7",
	} {
		config, err := Config{Name: "a", Peers: map[string]string{"a": address}, Secret: "s"}.withDefaults()
		if err != nil || config.Listen != want {
			t.Errorf("%s listens on %q (%v)", address, config.Listen, err)
		}
	}
}

func TestStorageFailureEndsTheProcess(t *testing.T) {
	t.Parallel()
	const variable = "ROWRELAY_TEST_FAILING_FOLDER"
	if folder := os.Getenv(variable); folder != "" {
		var full atomic.Bool
		r, n := alone(t)
		n.config.Logger = nil
		n.disk = nil
		n.storage.fs = errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if full.Load() && op.Kind == errorfs.OpFileWrite && strings.Contains(op.Path, folder) {
				return syscall.ENOSPC
			}
			return nil
		}))
		n.start()
		r.leader()
		full.Store(true)
		r.write(200, 100<<10)
		return
	}
	for _, folder := range []string{"/raft/", "/wal/"} {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=90s")
		child.Env = append(os.Environ(), variable+"="+folder)
		output, _ := child.CombinedOutput()
		text := string(output)
		saysWhy := strings.Contains(text, "storage failed") && strings.Contains(text, "no space left")
		if child.ProcessState.ExitCode() != 1 || !saysWhy || strings.Contains(text, "panic") {
			t.Errorf("a full %s ended with %v:\n%s", folder, child.ProcessState, text)
		}
	}
}
