package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"
)

const (
	entriesPerAppend = 8
	inFlightBytes    = 8 << 20
)

type tuning struct {
	// silence is how long a follower bears without its leader, and a leader without a quorum.
	silence time.Duration
	// compactBytes is how much Raft's log grows between compactions, and
	// trailingBytes how much it keeps for a follower that is away.
	compactBytes, trailingBytes uint64
	// resolver is nil for the system's.
	resolver *net.Resolver
	// formats are those that the node says it reads.
	formats []int
}

func (c Config) complete() (Config, error) {
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.tuning.silence = cmp.Or(c.tuning.silence, 600*time.Millisecond)
	c.tuning.compactBytes = cmp.Or(c.tuning.compactBytes, 32<<20)
	c.tuning.trailingBytes = cmp.Or(c.tuning.trailingBytes, 64<<20)
	if c.tuning.formats == nil {
		c.tuning.formats = readableFormats
	}
	c.Peers = maps.Clone(c.Peers)
	if c.FS == nil {
		c.FS = vfs.Default
	}
	if c.Name == "" {
		var err error
		if c.Name, err = os.Hostname(); err != nil {
			return c, fmt.Errorf("%w; set cluster.node", err)
		}
	}
	if len(c.Peers) == 0 {
		return c, nil
	}
	if err := c.checkPeers(); err != nil {
		return c, err
	}
	host, port, _ := net.SplitHostPort(c.Peers[c.Name])
	if host != "localhost" && !net.ParseIP(host).IsLoopback() {
		host = ""
	}
	c.Listen = cmp.Or(c.Listen, net.JoinHostPort(host, port))
	return c, nil
}

func (c Config) peerNames() []string { return slices.Sorted(maps.Keys(c.Peers)) }

func (c Config) checkPeers() error {
	if _, listed := c.Peers[c.Name]; !listed {
		return fmt.Errorf("this node's name %q is not in cluster.peers; set cluster.node to one of %s", c.Name, strings.Join(c.peerNames(), ", "))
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

// raftLogger passes all of Raft's log on at the debug level: it calls every failed
// heartbeat an error, and this package reports what matters in its own words.
func raftLogger(to *slog.Logger) hclog.Logger {
	unwanted := func(hclog.Level, string, ...any) bool { return !to.Enabled(context.Background(), slog.LevelDebug) }
	return hclog.New(&hclog.LoggerOptions{Name: "raft", Level: hclog.Trace, DisableTime: true, Exclude: unwanted, Output: debugWriter{to}})
}

type debugWriter struct{ to *slog.Logger }

func (w debugWriter) Write(line []byte) (int, error) {
	w.to.Debug(string(bytes.TrimSpace(line)))
	return len(line), nil
}
