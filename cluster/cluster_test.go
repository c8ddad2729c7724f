package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/raft"

	"rowrelay/wal"
)

func TestFormsOnlyOnceEveryPeerAnswersBlank(t *testing.T) {
	t.Parallel()
	r := newRig(t, "a", "b", "c")
	a := r.nodes[0]
	b := r.nodes[1]
	c := r.nodes[2]
	c.start()
	a.start()
	a.awaitProblem("waiting for peers b")
	if _, err := forward(t.Context(), a); !errors.Is(err, ErrNoLeader) || !a.self.blank() {
		t.Fatalf("two nodes of three have formed a cluster: %v", err)
	}
	// A founder that is killed just before its first entry is still blank.
	must(t, a.self.update(func(i *identity) { i.Cluster.Origin = "interrupted" }))
	must(t, a.log.SetUint64(currentTermKey, 1))
	a.kill()
	b.start()
	a.start()
	r.awaitVoters(3)
	r.write(5, 100)
	r.check()
	eventually(t, "a follower shows the whole cluster and reaches the leader", func() bool {
		leader, _ := r.leader()
		follower := r.followers()[0]
		status := follower.Status(t.Context())
		reply, _ := forward(t.Context(), follower)
		text := fmt.Sprint(status.Members)
		return status.Leader == leader.config.Name && status.Problem == "" && reply == status.Leader+" /ping hi" &&
			strings.Count(text, "voter true  [1 2]") == 2 && strings.Count(text, "leader true  [1 2]") == 1
	})
}

func TestFormsThoughTheFounderDiedAfterItsFirstEntry(t *testing.T) {
	t.Parallel()
	r := newRig(t, "a", "b", "c")
	a := r.nodes[0]
	b := r.nodes[1]
	c := r.nodes[2]
	b.start()
	c.start()
	a.frozen.Store(true)
	a.start()
	must(t, a.bootstrap(map[string]probeResult{"b": {hello: b.hello()}, "c": {hello: c.hello()}}))
	a.kill()
	c.wipe()
	a.start()
	c.start()
	r.awaitVoters(3)
	r.write(1, 10)
	r.check()
}

func TestPowerLossOnAnyAndAllNodesLosesNothing(t *testing.T) {
	t.Parallel()
	r := startedRig(t, "a", "b", "c")
	r.write(10, 30<<10)
	old, oldTerm := r.leader()
	old.kill()
	r.write(10, 30<<10)
	if _, term := r.leader(); term.Fence() <= oldTerm.Fence() {
		t.Fatalf("fence %d follows %d", term.Fence(), oldTerm.Fence())
	}
	old.start()
	r.write(10, 30<<10)
	for _, n := range r.nodes {
		n.kill()
	}
	for _, n := range r.nodes {
		n.start()
	}
	r.write(1, 10)
	r.check()
}

func TestFrozenLeaderIsReplacedAndCannotWrite(t *testing.T) {
	t.Parallel()
	r := startedRig(t, "a", "b", "c")
	r.write(3, 100)
	old, oldTerm := r.leader()
	old.frozen.Store(true)
	// These leave it a tail that conflicts with the next leader's log, and
	// reaches past the snapshot that it will be sent.
	var waits []func() error
	for i := range 100 {
		waits = append(waits, oldTerm.Propose(t.Context(), wal.Write{Puts: map[string][]byte{"stale": {byte(i)}}}))
	}
	follower := r.running()[0]
	if reply, err := forward(t.Context(), follower); !errors.Is(err, ErrNoLeader) && (reply == "" || reply[:1] == old.config.Name) {
		t.Fatalf("a call to the frozen leader got %q, %v", reply, err)
	}
	for _, wait := range waits {
		if err := wait(); !errors.Is(err, ErrNotLeader) {
			t.Fatalf("a write without a quorum got %v", err)
		}
	}
	old.awaitProblem("no quorum")
	r.write(10, 100<<10)
	r.check()
	r.compactAll()
	// The links still hold what it sent, which its peers will now refuse.
	old.frozen.Store(false)
	r.write(3, 100)
	r.check()
	for _, n := range r.nodes {
		if value, err := n.Store().Get("stale"); value != nil || err != nil {
			t.Errorf("node %s has the deposed leader's write: %v", n.config.Name, err)
		}
	}
	old.wantLogged("caught up from the leader's snapshot")
}

func (r *rig) compactAll() {
	for _, n := range r.running() {
		must(r.t, n.compact())
	}
}

func (n *testNode) wantLogged(text string) {
	n.rig.t.Helper()
	eventually(n.rig.t, n.config.Name+" logs "+text, func() bool { return strings.Contains(n.logs.String(), text) })
}

func TestReturningPeerMeetsNoBackOff(t *testing.T) {
	t.Parallel()
	r := startedRig(t, "a", "b", "c")
	r.write(1, 10)
	away := r.followers()[0]
	leader, _ := r.leader()
	logged := len(leader.logs.String())
	away.kill()
	r.write(30, 10)
	count := func(text string) int { return strings.Count(leader.logs.String()[logged:], text) }
	eventually(t, "many heartbeats have failed", func() bool { return count("failed to heartbeat") >= 6 || !leader.IsLeader() })
	if failures := count("failed to appendEntries"); failures > 1+2*count("entering follower state") {
		t.Errorf("Raft has counted %d failures, and backs off for each", failures)
	}
	away.start()
	r.check()
}

func TestTransferAndCleanStopHandLeadershipOver(t *testing.T) {
	t.Parallel()
	r := startedRig(t, "a", "b", "c")
	wantError(t, r.onLeader(func(n *testNode, _ *Term) error { return n.Transfer(t.Context(), "z") }), "no node named")
	for _, successor := range r.nodes {
		eventually(t, successor.config.Name+" takes over", func() bool {
			leader, term := r.leader()
			var load sync.WaitGroup
			defer load.Wait()
			load.Go(func() {
				for range 20 {
					if err := term.Write(t.Context(), wal.Write{}); err != nil && !errors.Is(err, ErrNotLeader) {
						t.Error(err)
					}
				}
			})
			return leader.Transfer(t.Context(), successor.config.Name) == nil && successor.IsLeader()
		})
		r.write(2, 100)
	}
	eventually(t, "a stopping leader leaves a successor", func() bool {
		leader, _ := r.leader()
		leader.stop()
		handed := r.running()[0].IsLeader() || r.running()[1].IsLeader()
		leader.start()
		return handed
	})
	r.write(2, 100)
	r.check()
}

func TestFailedTransferLeavesTheTermWriting(t *testing.T) {
	t.Parallel()
	r := startedRig(t, "a", "b", "c")
	successor := r.followers()[0]
	successor.frozen.Store(true)
	must(t, r.onLeader(func(leader *testNode, term *Term) error {
		if leader.Transfer(t.Context(), successor.config.Name) == nil {
			return errors.New("a frozen node took over")
		}
		return term.Write(t.Context(), wal.Write{})
	}))
}

func TestWrongSecretIsNamedOnBothSides(t *testing.T) {
	t.Parallel()
	r := newRig(t, "a", "b")
	r.nodes[1].config.Secret = "another"
	for _, n := range r.nodes {
		n.start()
	}
	for _, n := range r.nodes {
		n.awaitProblem("same cluster.secret")
		n.wantLogged("refused a node: it has another secret")
	}
}

func TestPortAdmitsOnlyItsOwn(t *testing.T) {
	t.Parallel()
	a := startedRig(t, "a").nodes[0]
	me := a.self.get()
	stranger, err := mutualTLS("another")
	must(t, err)
	stranger.RootCAs = a.port.keys.current.RootCAs
	anonymous := &tls.Config{RootCAs: stranger.RootCAs, ServerName: certificateName}
	for want, c := range map[string]struct {
		tls      *tls.Config
		greeting greeting
	}{
		"tls: unknown certificate authority": {stranger, greeting{Service: servicePeer}},
		"tls: certificate required":          {anonymous, greeting{Service: servicePeer}},
		"calls in format 1, not 2":           {a.port.keys.current, greeting{serviceRaft, 2, me.Cluster, me.ID}},
		"not the one that this member had":   {a.port.keys.current, greeting{serviceRaft, format, me.Cluster, "an older id"}},
		"another cluster":                    {a.port.keys.current, greeting{serviceRaft, format, clusterID{Origin: "other"}, me.ID}},
	} {
		conn, err := tls.Dial("tcp", a.config.Listen, c.tls)
		must(t, err)
		if c.tls == a.port.keys.current {
			err = greet(conn, c.greeting)
		} else {
			err = receiveJSON(conn, new(greetingReply))
		}
		wantError(t, err, want)
		_ = conn.Close()
	}
	wantError(t, conflict(hello{}, hello{Name: "b", Formats: []int{2, 3}}, "b"), "reads formats [2 3]")
}

func TestForwardedCallStreamsAndEndsWithItsContext(t *testing.T) {
	t.Parallel()
	r := newRig(t, "a", "b")
	ended := make(chan struct{}, 100)
	for _, n := range r.nodes {
		n.config.Handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			fmt.Fprint(w, "x")
			_ = http.NewResponseController(w).Flush()
			<-request.Context().Done()
			ended <- struct{}{}
		})
		n.start()
	}
	r.awaitVoters(2)
	eventually(t, "the first byte arrives while the handler runs", func() bool {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://elsewhere/tail", nil)
		must(t, err)
		response, err := r.followers()[0].LeaderTransport().RoundTrip(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		size, _ := response.Body.Read(make([]byte, 1))
		return size == 1
	})
	eventually(t, "the handler has ended", func() bool { return len(ended) > 0 })
}

func TestAnchorKeepsOnlyTheTail(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ index, term, first, last uint64 }{
		"a matching entry":    {3, 1, 1, 5},
		"a conflicting entry": {3, 2, 3, 5},
		"past the end":        {9, 2, 9, 9},
	} {
		_, n := alone(t)
		f, err := openFolder(n.config, n.disk)
		must(t, err)
		for index := range uint64(5) {
			must(t, f.log.StoreLog(&raft.Log{Index: index + 1, Term: 1}))
		}
		f.log.anchor(c.index, c.term)
		for range 2 {
			var entry raft.Log
			must(t, f.log.GetLog(c.index, &entry))
			if first, last := f.log.span(); first != c.first || last != c.last || entry.Term != c.term {
				t.Errorf("%s: the log has %d to %d, and term %d", name, first, last, entry.Term)
			}
			wantError(t, f.log.StoreLog(&raft.Log{Index: c.last + 2}), "does not follow")
			must(t, f.close())
			f, err = openFolder(n.config, n.disk)
			must(t, err)
		}
		must(t, f.close())
	}
}

func TestRefusedPreVoteIsAskedAgain(t *testing.T) {
	t.Parallel()
	r := startedRig(t, "a", "b", "c")
	asker, peer := r.nodes[0], r.nodes[1]
	to, _ := asker.named(peer.config.Name)
	request := raft.RequestPreVoteRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("stranger"), Addr: []byte("stranger")},
		Term:      1 << 40,
	}
	var reply raft.RequestPreVoteResponse
	eventually(t, "the peer answers", func() bool {
		return asker.transport.RequestPreVote(to.id, memberAddress(to.name, to.address), &request, &reply) == nil
	})
	if asked := strings.Count(peer.logs.String(), "from=stranger"); reply.Granted || asked < 2 {
		t.Errorf("the peer was asked %d times, and its answer is %+v", asked, reply)
	}
}

func TestFollowersStandForElectionInTurn(t *testing.T) {
	t.Parallel()
	r := startedRig(t, "a", "b", "c")
	eventually(t, "the followers' timeouts differ", func() bool {
		followers := r.followers()
		one, other := followers[0].followerTimeout(), followers[1].followerTimeout()
		return min(one, other) == heartbeatTimeout && one != other
	})
}
