package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"rowrelay/testenv"
	"rowrelay/testenv/damage"
	"rowrelay/wal"
)

const (
	testTimeout = 90 * time.Second
	testLog     = "changes"
)

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

// rig is a cluster of real nodes on loopback, each on a disk that can lose power.
type rig struct {
	t     testing.TB
	nodes []*testNode
	// acknowledged is the number of records whose write has returned.
	acknowledged uint64
}

type testNode struct {
	*Node
	rig    *rig
	config Config
	// disk, unless it is nil, takes the place of the file system in storage.
	disk    *vfs.MemFS
	storage storage
	logs    lockedBuffer
	// frozen holds up all that the node sends and receives.
	frozen atomic.Bool
	term   atomic.Pointer[Term]
	led    chan struct{}
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// newRig makes nodes that list each other, and starts none.
func newRig(t testing.TB, names ...string) *rig {
	r := &rig{t: t}
	for _, name := range names {
		r.add(name)
	}
	for _, n := range r.nodes {
		r.introduce(n)
	}
	return r
}

func (r *rig) add(name string) *testNode {
	n := &testNode{rig: r, disk: vfs.NewCrashableMem()}
	n.config = Config{
		Dir: "/data", Name: name, Listen: testenv.FreeAddr(r.t), Secret: "a secret for tests", Fatal: damage.Exit,
		Logger: slog.New(slog.NewTextHandler(&n.logs, &slog.HandlerOptions{Level: slog.LevelDebug})),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body)
			fmt.Fprintf(w, "%s %s %s", name, request.URL.Path, body)
		}),
	}
	n.storage = storage{fs: vfs.Default, compactBytes: 256 << 10, trailingBytes: 256 << 10}
	r.nodes = append(r.nodes, n)
	r.t.Cleanup(func() {
		n.kill()
		if r.t.Failed() {
			logs := n.logs.String()
			r.t.Logf("node %s:\n%s", name, logs[max(0, len(logs)-5000):])
		}
	})
	return n
}

// introduce gives a node its peers, each behind a link of its own.
func (r *rig) introduce(n *testNode) {
	n.config.Peers = map[string]string{}
	for _, peer := range r.nodes {
		n.config.Peers[peer.config.Name] = peer.config.Listen
		if peer != n {
			n.config.Peers[peer.config.Name] = r.link(n, peer)
		}
	}
}

// link relays from one node to another, and stalls while either is frozen.
func (r *rig) link(from, to *testNode) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.t, err)
	ctx := r.t.Context()
	address := to.config.Listen
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	relay := func(source, sink net.Conn) {
		defer sink.Close()
		buffer := make([]byte, 32<<10)
		for {
			size, err := source.Read(buffer)
			for (from.frozen.Load() || to.frozen.Load()) && ctx.Err() == nil {
				time.Sleep(5 * time.Millisecond)
			}
			if _, writeErr := sink.Write(buffer[:size]); err != nil || writeErr != nil {
				return
			}
		}
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", address); err == nil {
				go relay(near, far)
				go relay(far, near)
			} else {
				_ = near.Close()
			}
		}
	}()
	return listener.Addr().String()
}

func startedRig(t testing.TB, names ...string) *rig {
	r := newRig(t, names...)
	for _, n := range r.nodes {
		n.start()
	}
	r.awaitVoters(len(names))
	return r
}

func (n *testNode) currentStorage() storage {
	current := n.storage
	if n.disk != nil {
		current.fs = n.disk
	}
	return current
}

// useRealDisk puts the node's data folder on the real file system.
func (n *testNode) useRealDisk(dir string) {
	n.disk = nil
	n.config.Dir = dir
}

func (n *testNode) recover() error { return recoverFolder(n.config, n.currentStorage().fs) }

func (n *testNode) start() {
	n.rig.t.Helper()
	node, err := open(n.config, n.currentStorage())
	must(n.rig.t, err)
	led := make(chan struct{})
	n.Node = node
	n.led = led
	go func() {
		defer close(led)
		node.Lead(context.Background(), func(ctx context.Context, term *Term) {
			n.term.Store(term)
			<-ctx.Done()
			n.term.Store(nil)
		})
	}()
}

func (n *testNode) stopWith(stop func() error) {
	if err := stop(); err != nil {
		n.rig.t.Error(err)
	}
	<-n.led
	n.Node = nil
}

func (n *testNode) stop() { n.stopWith(n.Close) }

// kill cuts the power: the node tells nobody, and keeps only what it had synced.
func (n *testNode) kill() {
	if n.Node == nil {
		return
	}
	n.frozen.Store(true)
	defer n.frozen.Store(false)
	n.cancel()
	if n.disk != nil {
		n.disk = n.disk.CrashClone(vfs.CrashCloneCfg{})
	}
	n.stopWith(n.release)
}

func (n *testNode) wipe() {
	n.kill()
	n.disk = vfs.NewCrashableMem()
}

func (n *testNode) awaitProblem(text string) {
	n.rig.t.Helper()
	eventually(n.rig.t, n.config.Name+" reports "+text, func() bool {
		return strings.Contains(n.Status(n.rig.t.Context()).Problem, text)
	})
}

func (r *rig) running() []*testNode {
	return slices.DeleteFunc(slices.Clone(r.nodes), func(n *testNode) bool { return n.Node == nil || n.frozen.Load() })
}

func (r *rig) leader() (leader *testNode, term *Term) {
	r.t.Helper()
	eventually(r.t, "a node leads", func() bool {
		for _, leader = range r.running() {
			term = leader.term.Load()
			if term != nil && term.lifetime.Err() == nil && leader.IsLeader() {
				return true
			}
		}
		return false
	})
	return leader, term
}

func (r *rig) followers() []*testNode {
	leader, _ := r.leader()
	return slices.DeleteFunc(r.running(), func(n *testNode) bool { return n == leader })
}

// onLeader repeats a call that lost its leader, as one may on a loaded machine.
func (r *rig) onLeader(call func(*testNode, *Term) error) (err error) {
	r.t.Helper()
	eventually(r.t, "a leader answers", func() bool {
		err = call(r.leader())
		return !errors.Is(err, ErrNotLeader)
	})
	return err
}

// awaitVoters waits until the leader has exactly so many voters, which run and know it.
func (r *rig) awaitVoters(count int) {
	r.t.Helper()
	eventually(r.t, fmt.Sprint(count, " nodes vote"), func() bool {
		leader, _ := r.leader()
		members := leader.members()
		voting := slices.DeleteFunc(r.running(), func(n *testNode) bool {
			votes := func(m member) bool { return m.voter && m.id == n.self.get().ID }
			return !slices.ContainsFunc(members, votes) || !slices.Equal(ids(n.members()), ids(members))
		})
		return len(members) == count && len(voting) == count
	})
}

func ids(members []member) (ids []string) {
	for _, m := range members {
		ids = append(ids, fmt.Sprint(m.id, m.voter))
	}
	return ids
}

// payload is a record's data, which can be checked from its number and size.
func payload(seq uint64, size int) []byte {
	var seed [32]byte
	binary.BigEndian.PutUint64(seed[:], seq)
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(seed).Read(data)
	return data
}

func record(seq uint64, size int) wal.Write {
	return wal.Write{
		Append: &wal.Append{Log: testLog, After: seq - 1, Count: 1, Closed: true, Data: payload(seq, size)},
		Puts:   map[string][]byte{"last": fmt.Append(nil, seq)},
	}
}

// write adds records, several in flight, through any change of leader.
func (r *rig) write(count, size int) {
	r.t.Helper()
	goal := r.acknowledged + uint64(count)
	must(r.t, r.onLeader(func(leader *testNode, term *Term) error {
		end := leader.Store().Bounds(testLog).End
		if end < r.acknowledged {
			return fmt.Errorf("leader %s has %d records of the %d acknowledged", leader.config.Name, end, r.acknowledged)
		}
		var waits []func() error
		for seq := end + 1; seq <= goal; seq++ {
			waits = append(waits, term.Propose(r.t.Context(), record(seq, size)))
		}
		for _, wait := range waits {
			if err := wait(); err != nil {
				return err
			}
		}
		return nil
	}))
	r.acknowledged = goal
}

// check waits until the nodes, or all that run, hold what was acknowledged, and reads it.
func (r *rig) check(nodes ...*testNode) {
	r.t.Helper()
	if len(nodes) == 0 {
		nodes = r.running()
	}
	for _, n := range nodes {
		store := n.Store()
		eventually(r.t, n.config.Name+" has caught up", func() bool { return store.Bounds(testLog).Committed >= r.acknowledged })
		bounds := store.Bounds(testLog)
		for seq := bounds.Trimmed + 1; seq <= bounds.Committed; seq++ {
			entry, err := store.Read(testLog, seq-1)
			must(r.t, err)
			if entry.First != seq || len(entry.Data) == 0 || !bytes.Equal(entry.Data, payload(seq, len(entry.Data))) {
				r.t.Fatalf("node %s has a wrong record %d", n.config.Name, seq)
			}
		}
		if last, err := store.Get("last"); err != nil || string(last) != fmt.Sprint(r.acknowledged) {
			r.t.Fatalf("node %s has the key %q (%v) after %d records", n.config.Name, last, err, r.acknowledged)
		}
	}
}
