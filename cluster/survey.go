package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const (
	probeTimeout = time.Second
	messageLimit = 1 << 20
)

// hello is what nodes tell each other of themselves. Every release must read it.
type hello struct {
	Name, Address string
	ID            raft.ServerID
	Cluster       clusterID
	Blank         bool
	Formats       []int
	// Peers has the names in its settings.
	Peers []string
	// Members is set only by a leader.
	Members []raft.ServerID
}

func (n *Node) hello() hello {
	me := n.self.get()
	h := hello{
		Name: n.config.Name, Address: n.config.Peers[n.config.Name], ID: me.ID, Cluster: me.Cluster,
		Blank: n.self.blank(), Formats: readableFormats, Peers: n.config.peerNames(),
	}
	if n.IsLeader() {
		for _, m := range n.members() {
			h.Members = append(h.Members, m.id)
		}
	}
	return h
}

// probeResult is what one peer has answered. Its hello is zero if the peer didn't answer.
type probeResult struct {
	hello
	err error
	// conflict says that err is one which only an operator can cure.
	conflict bool
}

// survey asks the other nodes who they are, and remembers their last answers.
type survey struct {
	node   *Node
	client *http.Client
	// firstRound is closed after the first round.
	firstRound chan struct{}

	mu   sync.Mutex
	seen map[string]probeResult
	// refusal is the leader's answer to this node's last request to join.
	refusal error
}

func newSurvey(n *Node) *survey {
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return n.port.dial(ctx, address, servicePeer, "")
		},
		MaxConnsPerHost: 4,
	}
	return &survey{node: n, firstRound: make(chan struct{}), seen: map[string]probeResult{}, client: &http.Client{Transport: transport}}
}

func (s *survey) setRefusal(refusal error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusal = refusal
}

func (s *survey) lastRefusal() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refusal
}

// others returns the addresses, by name, of the other members and of the
// listed peers that may still join.
func (n *Node) others() map[string]string {
	others := map[string]string{}
	for name, address := range n.config.Peers {
		if !n.isBanned(name) {
			others[name] = address
		}
	}
	id := n.self.get().ID
	for _, m := range n.members() {
		if m.id != id {
			others[m.name] = m.address
		}
	}
	delete(others, n.config.Name)
	return others
}

// round probes all others at once. If ctx ends first, a peer's last result stands.
func (s *survey) round(ctx context.Context) map[string]probeResult {
	others := s.node.others()
	var probes sync.WaitGroup
	for name, address := range others {
		probes.Go(func() {
			seen := s.probe(ctx, name, address)
			s.mu.Lock()
			defer s.mu.Unlock()
			if _, known := s.seen[name]; !known || ctx.Err() == nil {
				s.seen[name] = seen
			}
		})
	}
	probes.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	round := maps.Clone(s.seen)
	maps.DeleteFunc(round, func(name string, _ probeResult) bool { return others[name] == "" })
	return round
}

func (s *survey) probe(ctx context.Context, name, address string) probeResult {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	theirs, err := s.call(ctx, address, "/hello")
	if err != nil {
		return probeResult{err: err, conflict: errors.Is(err, errWrongSecret)}
	}
	s.node.retireIfSuperseded(theirs)
	err = conflict(s.node.hello(), theirs, name)
	return probeResult{hello: theirs, err: err, conflict: err != nil}
}

// conflict says why a peer can't be in one cluster with this node.
func conflict(mine, theirs hello, name string) error {
	switch {
	case theirs.Name != name:
		return fmt.Errorf("it calls itself %s; correct cluster.peers or its cluster.node", theirs.Name)
	case !slices.Contains(theirs.Formats, format):
		return fmt.Errorf("it reads formats %v and this node writes %d; upgrade the older of the two, one release at a time",
			theirs.Formats, format)
	case mine.Blank || theirs.Blank || mine.Cluster == theirs.Cluster:
		return nil
	case mine.Cluster.supersedes(theirs.Cluster):
		return errors.New("its data is from before the cluster's recovery; stop it, empty its data folder and start it again")
	}
	return fmt.Errorf("%w; empty the data folder of the node whose data you don't need", errOtherCluster)
}

// call sends this node's hello, and returns the peer's.
func (s *survey) call(ctx context.Context, address, path string) (theirs hello, err error) {
	body, err := json.Marshal(s.node.hello())
	if err != nil {
		return theirs, err
	}
	target := url.URL{Scheme: "http", Host: address, Path: path}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return theirs, err
	}
	// This has net/http repeat a request that met a stale connection.
	request.Header["Idempotency-Key"] = nil
	response, err := s.client.Do(request)
	if err != nil {
		if ctx.Err() != nil {
			return theirs, errNoAnswer
		}
		return theirs, errors.Unwrap(err)
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, messageLimit))
	if err != nil {
		return theirs, err
	}
	if response.StatusCode != http.StatusOK {
		return theirs, errors.New(strings.TrimSpace(string(body)))
	}
	return theirs, json.Unmarshal(body, &theirs)
}

func (n *Node) serveHTTP() {
	peers := http.NewServeMux()
	peers.Handle("POST /hello", n.answer(func(context.Context, hello) error { return nil }))
	peers.Handle("POST /join", n.answer(n.join))
	for s, handler := range map[service]http.Handler{servicePeer: peers, serviceForward: http.HandlerFunc(n.serveForwarded)} {
		server := &http.Server{
			Handler: handler, ReadHeaderTimeout: ioTimeout, IdleTimeout: time.Minute,
			ErrorLog: slog.NewLogLogger(n.config.Logger.Handler(), slog.LevelWarn),
		}
		n.servers = append(n.servers, server)
		// Serve ends only when the node does.
		n.background.Go(func() { _ = server.Serve(n.port.inboxes[s]) })
	}
}

// answer serves a call on which two nodes exchange their hellos.
func (n *Node) answer(act func(context.Context, hello) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var theirs hello
		err := json.NewDecoder(io.LimitReader(r.Body, messageLimit)).Decode(&theirs)
		if err == nil {
			n.retireIfSuperseded(theirs)
			err = act(r.Context(), theirs)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
			return
		}
		_ = json.NewEncoder(w).Encode(n.hello())
	}
}
