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

// Lead runs work once in each spell of this node's leadership, until ctx ends
// or the node is closed. When work starts, the Store holds all that any earlier
// leader wrote. Its context is cancelled when leadership is lost or ctx ends,
// and Lead waits for it to return. A node has one Lead at a time.
func (n *Node) Lead(ctx context.Context, work func(ctx context.Context, term *Term)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.life, cancel)()
	// Members that a recovery has left behind learn of it from the first survey.
	select {
	case <-n.survey.made:
	case <-ctx.Done():
	}
	for stuckSince := time.Now(); ; {
		reign, waited := n.reigns.await(ctx)
		if reign == nil {
			return
		}
		term, err := n.begin(ctx, reign)
		if err == nil {
			term.run(ctx, work)
		} else {
			pause(ctx, 10*time.Millisecond)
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
func (n *Node) begin(ctx, reign context.Context) (*Term, error) {
	result, err := n.command(ctx, commandBegin, "")
	if err != nil {
		return nil, err
	}
	if reign.Err() != nil {
		return nil, ErrNotLeader
	}
	t := &Term{node: n, fence: result.fence}
	t.life, t.end = context.WithCancel(reign)
	return t, nil
}

func (n *Node) command(ctx context.Context, kind commandKind, body string) (outcome, error) {
	future := n.raft.Apply(newCommand(kind, body), 0)
	if err := n.await(ctx, future); err != nil {
		return outcome{}, err
	}
	result := future.Response().(outcome)
	return result, result.err
}

// run keeps the Term open when only ctx has ended, so that work can make a last write.
func (t *Term) run(ctx context.Context, work func(context.Context, *Term)) {
	defer t.end()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.life, cancel)()
	work(ctx, t)
	<-ctx.Done()
}

// reigns turns Raft's signals into a context for each spell of leadership.
type reigns struct {
	mu        sync.Mutex
	current   context.Context
	end       context.CancelFunc
	changed   chan struct{}
	abdicated bool
}

// set ends any reign, since Raft keeps only its latest signal.
func (r *reigns) set(leading bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current != nil {
		r.end()
		r.current = nil
	}
	if leading && !r.abdicated {
		r.current, r.end = context.WithCancel(context.Background())
	}
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

// abdicate ends the reign, and allows no other.
func (r *reigns) abdicate() {
	r.mu.Lock()
	r.abdicated = true
	r.mu.Unlock()
	r.set(false)
}

// await returns the current reign or the next, or nil once ctx has ended.
func (r *reigns) await(ctx context.Context) (reign context.Context, waited bool) {
	for ctx.Err() == nil {
		r.mu.Lock()
		if r.changed == nil {
			r.changed = make(chan struct{})
		}
		current, changed := r.current, r.changed
		r.mu.Unlock()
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
		case <-n.life.Done():
			n.reigns.abdicate()
			return
		case leading := <-n.raft.LeaderCh():
			n.reigns.set(leading)
			if len(n.config.Peers) > 0 {
				n.config.Logger.Info("leadership changed", "node", n.config.Name, "leading", leading)
			}
		}
	}
}

// watchLeader has a follower notice its leader's silence on time. By itself
// Raft looks so seldom that it can take three times the timeout.
func (n *Node) watchLeader() {
	for wait := time.Duration(0); pause(n.life, wait); {
		if wait = n.patience() - time.Since(n.raft.LastContact()); wait > 0 {
			continue
		}
		if n.raft.State() == raft.Follower {
			n.checkOnLeader()
		}
		wait = n.config.tuning.silence / 2
	}
}

// patience differs for each follower. Under load they all last hear of their
// leader at one instant, and two that stood at once would split the vote.
func (n *Node) patience() time.Duration {
	leader, _ := n.leader()
	id, silence := n.self.get().ID, n.config.tuning.silence
	followers := slices.DeleteFunc(voters(n.members()), func(m member) bool { return m.id == leader.id })
	turn := max(0, slices.IndexFunc(followers, func(m member) bool { return m.id == id }))
	return silence + time.Duration(turn)*silence/8
}

// checkOnLeader makes Raft look at once at how long its leader has been silent,
// as it does whenever the timeout is lowered.
func (n *Node) checkOnLeader() {
	settings := n.raft.ReloadableConfig()
	for _, timeout := range [...]time.Duration{n.config.tuning.silence + 1, n.config.tuning.silence} {
		settings.HeartbeatTimeout = timeout
		// Both values lie between the lease and the election timeout, and so are valid.
		_ = n.raft.ReloadConfig(settings)
	}
}
