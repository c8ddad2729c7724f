package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// stuckLimit is how long Raft may claim that leadership is being handed over.
const stuckLimit = 20 * time.Second

// Lead runs work once in each period of this node's leadership, until ctx ends
// or the node is closed. When work starts, the Store holds all that any earlier
// leader wrote. Its context is cancelled when leadership is lost or ctx ends,
// and Lead waits for it to return. A node has one Lead at a time.
func (n *Node) Lead(ctx context.Context, work func(ctx context.Context, term *Term)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.lifetime, cancel)()
	// Members that a recovery has left behind learn of it from the first survey.
	select {
	case <-n.survey.firstRound:
	case <-ctx.Done():
	}
	stuckSince := time.Now()
	for {
		period, waited := n.leadership.await(ctx)
		if period == nil {
			return
		}
		term, err := n.begin(ctx, period)
		if err == nil {
			term.run(ctx, work)
		} else {
			sleep(ctx, 10*time.Millisecond)
		}
		if waited || !errors.Is(err, raft.ErrLeadershipTransferInProgress) {
			stuckSince = time.Now()
		} else if time.Since(stuckSince) > stuckLimit {
			// Raft can be left so by an interrupted transfer, and would lead for ever without writing.
			n.config.Fatal(errors.New("a handover of leadership is stuck, so this node stops and another takes over; start it again"))
			return
		}
	}
}

// begin doubles as the barrier: its command is applied after all earlier ones.
func (n *Node) begin(ctx, period context.Context) (*Term, error) {
	result, err := n.command(ctx, commandBegin, "")
	if err != nil {
		return nil, err
	}
	if period.Err() != nil {
		return nil, ErrNotLeader
	}
	t := &Term{node: n, fence: result.fence}
	t.lifetime, t.cancel = context.WithCancel(period)
	return t, nil
}

func (n *Node) command(ctx context.Context, kind commandKind, body string) (applyResult, error) {
	future := n.raft.Apply(newCommand(kind, body), 0)
	if err := n.await(ctx, future); err != nil {
		return applyResult{}, err
	}
	result := future.Response().(applyResult)
	return result, result.err
}

// run keeps the Term open when only ctx has ended, so that work can make a last write.
func (t *Term) run(ctx context.Context, work func(context.Context, *Term)) {
	defer t.cancel()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.lifetime, cancel)()
	work(ctx, t)
	<-ctx.Done()
}

// leadership turns Raft's signals into a context for each period in which the node leads.
type leadership struct {
	mu      sync.Mutex
	current context.Context
	cancel  context.CancelFunc
	// changed is closed at the next signal. It is nil while nobody waits.
	changed  chan struct{}
	resigned bool
}

// set ends any current period, since Raft keeps only its latest signal.
func (l *leadership) set(leading bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil {
		l.cancel()
		l.current = nil
	}
	if leading && !l.resigned {
		l.current, l.cancel = context.WithCancel(context.Background())
	}
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// resign ends the current period, and allows no other.
func (l *leadership) resign() {
	l.mu.Lock()
	l.resigned = true
	l.mu.Unlock()
	l.set(false)
}

// await returns the current period or the next, or nil once ctx has ended.
func (l *leadership) await(ctx context.Context) (period context.Context, waited bool) {
	for ctx.Err() == nil {
		l.mu.Lock()
		if l.changed == nil {
			l.changed = make(chan struct{})
		}
		current, changed := l.current, l.changed
		l.mu.Unlock()
		if current != nil {
			return current, waited
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
		waited = true
	}
	return nil, waited
}

func (n *Node) watchLeadership() {
	for {
		select {
		case <-n.lifetime.Done():
			n.leadership.resign()
			return
		case leading := <-n.raft.LeaderCh():
			n.leadership.set(leading)
			if len(n.config.Peers) > 0 {
				n.config.Logger.Info("leadership changed", "node", n.config.Name, "leading", leading)
			}
		}
	}
}

// watchLeader has a follower notice its leader's silence on time. By itself
// Raft looks so seldom that it can take three times the timeout.
func (n *Node) watchLeader() {
	var wait time.Duration
	for sleep(n.lifetime, wait) {
		wait = n.followerTimeout() - time.Since(n.raft.LastContact())
		if wait > 0 {
			continue
		}
		if n.raft.State() == raft.Follower {
			n.checkOnLeader()
		}
		wait = heartbeatTimeout / 2
	}
}

// followerTimeout differs for each follower. Under load they all last hear of their
// leader at one instant, and two that stood at once would split the vote.
func (n *Node) followerTimeout() time.Duration {
	leader, _ := n.leader()
	id := n.self.get().ID
	followers := slices.DeleteFunc(voters(n.members()), func(m member) bool { return m.id == leader.id })
	turn := max(0, slices.IndexFunc(followers, func(m member) bool { return m.id == id }))
	return heartbeatTimeout + time.Duration(turn)*heartbeatTimeout/8
}

// checkOnLeader makes Raft look at once at how long its leader has been silent,
// as it does whenever the timeout is lowered.
func (n *Node) checkOnLeader() {
	settings := n.raft.ReloadableConfig()
	for _, timeout := range [...]time.Duration{heartbeatTimeout + 1, heartbeatTimeout} {
		settings.HeartbeatTimeout = timeout
		// Both values lie between the lease and the election timeout, and so are valid.
		_ = n.raft.ReloadConfig(settings)
	}
}
