// Package nodes runs a cluster of real rowrelay processes on loopback, and breaks it on request.
//
// Each node reaches each other one through a proxy of its own, so any link can fail alone and
// in one direction, with no need of root.
package nodes

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
)

// Secret is the cluster's secret.
const Secret = "testenv-cluster-secret-0123456789"

// Node is one process of a cluster. Its Name is its name there.
type Node struct {
	*relay.Node
	// Port is the host:port on which it takes its peers' calls.
	Port string
	// Settings are more lines of YAML, which Configure puts in the node's file.
	Settings string

	routes map[*Node]*testenv.Proxy
}

// Cluster is nodes that can reach each other.
type Cluster struct {
	Nodes []*Node

	leader atomic.Pointer[Node]
}

// Link names the processes a, b, c and so on, and configures each with all as its peers.
// It starts none. The caller closes the processes, and the cluster.
func Link(processes ...*relay.Node) (c *Cluster, err error) {
	c = &Cluster{}
	for i, process := range processes {
		process.Name = string(rune('a' + i))
		n := &Node{Node: process, routes: map[*Node]*testenv.Proxy{}}
		n.Port, err = testenv.ReserveAddr()
		if err != nil {
			return nil, err
		}
		c.Nodes = append(c.Nodes, n)
	}
	for _, n := range c.Nodes {
		if err := n.connect(c); err != nil {
			c.Close()
			return nil, err
		}
	}
	return c, nil
}

func (n *Node) connect(c *Cluster) error {
	for _, peer := range c.Others(n) {
		route, err := testenv.ListenProxy(peer.Port)
		if err != nil {
			return err
		}
		n.routes[peer] = route
	}
	return n.Configure(Secret, c.Nodes...)
}

// Close kills the nodes and ends their links.
func (c *Cluster) Close() {
	for _, n := range c.Nodes {
		n.Kill()
		for _, route := range n.routes {
			route.Close()
		}
	}
}

// Others returns every node but one.
func (c *Cluster) Others(n *Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(other *Node) bool { return other == n })
}

// Configure writes the file for the node's next start. With no peers it runs alone.
func (n *Node) Configure(secret string, peers ...*Node) error {
	if len(peers) == 0 {
		return n.SetConfig(n.Settings)
	}
	addresses := make([]string, len(peers))
	for i, peer := range peers {
		addresses[i] = fmt.Sprintf("%s: %q", peer.Name, n.AddressOf(peer))
	}
	cluster := fmt.Sprintf("cluster: {node: %s, secret: %q, peers: {%s}}", n.Name, secret, strings.Join(addresses, ", "))
	return n.SetConfig(cluster + "\n" + n.Settings)
}

// ConfigFile is the path of the node's file.
func (n *Node) ConfigFile() string { return n.Args[len(n.Args)-1] }

// AddressOf is where this node dials a peer.
func (n *Node) AddressOf(peer *Node) string {
	if peer == n {
		return n.Port
	}
	return n.routes[peer].Addr()
}

// Run runs a command against the node, and returns its output. Any exit code but 0 is an error.
func (n *Node) Run(args ...string) (string, error) {
	result, err := n.Command(testenv.Patience+time.Minute, args...)
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("rowrelay %s on node %s: %s", strings.Join(args, " "), n.Name, result)
	}
	return result.Stdout, err
}

// Pipeline is a pipeline's settings.
type Pipeline struct {
	Name    string   `json:"name"`
	Source  Source   `json:"source"`
	Targets []Target `json:"targets"`
}

// Source is a source's settings.
type Source struct {
	URL           string   `json:"url"`
	ExcludeTables []string `json:"exclude_tables,omitempty"`
}

// Target is a target's settings.
type Target struct {
	Name      string `json:"name"`
	URL       string `json:"url"`
	Existing  string `json:"existing,omitempty"`
	OnRefusal string `json:"on_refusal,omitempty"`
}

// Apply runs `rowrelay apply` against the node.
func (n *Node) Apply(pipelines ...Pipeline) error {
	path, err := n.WritePipelines(pipelines...)
	if err != nil {
		return err
	}
	_, err = n.Run("apply", "--config", path)
	return err
}

// WritePipelines writes a file for `rowrelay apply`, and returns its path.
func (n *Node) WritePipelines(pipelines ...Pipeline) (string, error) {
	text, err := json.Marshal(map[string][]Pipeline{"pipelines": pipelines}) // JSON is YAML
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(n.ConfigFile()), "pipelines.yaml")
	return path, os.WriteFile(path, text, 0o600)
}

// Freeze stops the process where it is, with its connections open.
func (n *Node) Freeze() { n.Process.Signal(syscall.SIGSTOP) }

// Wake undoes Freeze.
func (n *Node) Wake() { n.Process.Signal(syscall.SIGCONT) }

// Wipe kills the node and deletes its data.
func (n *Node) Wipe() error {
	n.Kill()
	return os.RemoveAll(n.DataDir)
}

// Mute holds back every byte from this node to a peer, whichever of them dialled.
func (n *Node) Mute(peer *Node) {
	n.routes[peer].BlackHole(testenv.ToServer)
	peer.routes[n].BlackHole(testenv.ToClient)
}

// Block resets the connections that this node dials to a peer, as a firewall would. The peer's own still work.
func (n *Node) Block(peer *Node) { n.routes[peer].Cut() }

// Heal undoes every Mute and Block.
func (c *Cluster) Heal() {
	for _, n := range c.Nodes {
		for _, route := range n.routes {
			route.Heal()
		}
	}
}
