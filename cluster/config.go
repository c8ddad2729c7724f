package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// heartbeatTimeout is how long a follower goes without its leader before it stands for election,
	// and how long a leader goes without a quorum before it steps down.
	heartbeatTimeout = 600 * time.Millisecond
	entriesPerAppend = 8
	// inFlightBytes bounds what is proposed and not yet applied.
	inFlightBytes = 8 << 20
)

// Config describes one node.
type Config struct {
	// Dir is the data folder, which the caller must have locked.
	Dir string
	// Name defaults to the host's name.
	Name string
	// Peers has each node's host:port by name, including this node's.
	Peers map[string]string
	// Listen defaults to the port of Peers[Name]: on that address if it is a
	// loopback one, and otherwise on all interfaces.
	Listen string
	// Secret is what the nodes know each other by. Peers requires it.
	Secret string
	// PreviousSecret, if set, is what the nodes that lack Secret are known by.
	PreviousSecret string
	Logger         *slog.Logger
	// Fatal is required, and is expected to end the process at once. It is called when the node's storage has failed, or Raft
	// is stuck. Such a node can't be closed, and if it went on sending heartbeats it would keep another from taking over.
	Fatal func(error)
	// Handler serves the requests of LeaderTransport while this node leads.
	Handler http.Handler
}

// withDefaults also checks the peers.
func (c Config) withDefaults() (Config, error) {
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Peers = maps.Clone(c.Peers)
	if c.Name == "" {
		name, err := os.Hostname()
		if err != nil {
			return c, fmt.Errorf("%w; set cluster.node", err)
		}
		c.Name = name
	}
	if len(c.Peers) == 0 {
		return c, nil
	}
	if err := c.checkPeers(); err != nil {
		return c, err
	}
	host, port, _ := net.SplitHostPort(c.Peers[c.Name]) // which has just been checked
	if host != "localhost" && !net.ParseIP(host).IsLoopback() {
		host = "" // all interfaces
	}
	c.Listen = cmp.Or(c.Listen, net.JoinHostPort(host, port))
	return c, nil
}

func (c Config) peerNames() []string { return slices.Sorted(maps.Keys(c.Peers)) }

func (c Config) checkPeers() error {
	if _, listed := c.Peers[c.Name]; !listed {
		return fmt.Errorf("this node's name %q is not in cluster.peers; set cluster.node to one of %s",
			c.Name, strings.Join(c.peerNames(), ", "))
	}
	if c.Secret == "" {
		return errors.New("a cluster needs a secret; set cluster.secret to the same long random text on every node")
	}
	owners := map[string]string{}
	for _, name := range c.peerNames() {
		address := c.Peers[name]
		if err := checkPeer(name, address); err != nil {
			return err
		}
		if other, taken := owners[address]; taken {
			return fmt.Errorf("nodes %s and %s both have the address %s; give each its own in cluster.peers", other, name, address)
		}
		owners[address] = name
	}
	return nil
}

func checkPeer(name, address string) error {
	host, port, err := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 32)
	switch {
	case name == "":
		return fmt.Errorf("the node at %q has no name; give it one", address)
	case err != nil || host == "" || strings.ContainsAny(host, "@/ ") || number == 0 || number > 65535:
		return fmt.Errorf("node %s has the address %q; write it as host:port", name, address)
	}
	return nil
}
