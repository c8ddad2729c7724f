//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/compare"
	"rowrelay/testenv/nodes"
	"rowrelay/testenv/relay"
	"rowrelay/testenv/sqlitefile"
)

// timeout is for any one step of a benchmark.
const timeout = time.Hour

const filledQuery = `SELECT count(*) FROM _rowrelay_tables WHERE state LIKE '%"filled":true%'`

// mirror is a stopped `rowrelay mirror`. If level is set, it has made its first copy.
func mirror(b *testing.B, level bool, args ...string) *relay.Node {
	node := relay.New(b)
	if level {
		node.SetMirror(append(args, "--once")...)
		node.Start(b)
		result, err := node.Process.Result(timeout)
		if err != nil || result.Code != 0 {
			b.Fatalf("the first copy: %v %s", err, result)
		}
	}
	node.SetMirror(args...)
	return node
}

// drained polls a check, and fails at once if the node has ended.
func drained(b *testing.B, node *relay.Node, check func() error) {
	await(b, func() error {
		if node.Process.Exited() {
			b.Fatalf("rowrelay ended: %s", node.Finish(b))
		}
		return check()
	})
}

func stopAll(b *testing.B, all ...*relay.Node) (cpu, peak float64) {
	for _, node := range all {
		cpu += cpuSeconds(b, node.Process.PID())
		peak = max(peak, peakMiB(b, node.Process.PID()))
	}
	for _, node := range all {
		node.Close()
	}
	return cpu, peak
}

// into is rowrelay into a new database of a server.
func into(name string, server *testenv.Server) contender { return via(name, server, server.Addr()) }

// via is into, through another address.
func via(name string, server *testenv.Server, addr string) contender {
	return mirroring(name, server, addr, func(*testing.B, *relay.Node) func() { return func() {} })
}

// mirroring is via, with something that goes on during the drain.
func mirroring(name string, server *testenv.Server, addr string, meanwhile func(*testing.B, *relay.Node) (stop func())) contender {
	return contender{name, func(b *testing.B, source *testenv.Database, level bool) consumer {
		target := server.NewDatabase(b)
		node := mirror(b, level, source.URL(), target.URLVia(addr))
		c := consumer{target: target, stop: func() (_, _ float64) { return stopAll(b, node) }}
		tables := fmt.Sprint(len(tablesOf(b, source)))
		c.drain = func(int) {
			stop := meanwhile(b, node)
			defer stop()
			node.Start(b)
			if level {
				drained(b, node, func() error { return target.Expect(markerQuery, "1") })
			} else {
				drained(b, node, func() error { return target.Expect(filledQuery, tables) })
			}
		}
		if server.Engine != source.Server.Engine {
			c.check = func() { must(b, compare.Equal(compare.Server(source), compare.Server(target))) }
		}
		return c
	}}
}

var intoSQLite = contender{"into SQLite", func(b *testing.B, source *testenv.Database, level bool) consumer {
	file := sqlitefile.New(b)
	node := mirror(b, level, source.URL(), file.URL())
	return consumer{
		drain: func(int) {
			node.Start(b)
			drained(b, node, func() error { return testenv.ExpectRows(file.DB, markerQuery, "1") })
		},
		stop:  func() (_, _ float64) { return stopAll(b, node) },
		check: func() { must(b, compare.Equal(compare.Server(source), compare.SQLite(file.DB))) },
	}
}}

// threeNodes is a cluster on this machine. Its time includes its election.
func threeNodes(server *testenv.Server) contender {
	return contender{"three nodes", func(b *testing.B, source *testenv.Database, _ bool) consumer {
		target := server.NewDatabase(b)
		all := []*relay.Node{relay.New(b), relay.New(b), relay.New(b)}
		name := all[0].Name
		peers := ""
		var members []*nodes.Node
		for _, node := range all {
			addr, err := testenv.ReserveAddr()
			must(b, err)
			peers += fmt.Sprintf("%s: %q, ", node.Name, addr)
			members = append(members, &nodes.Node{Node: node})
		}
		for _, node := range all {
			const config = "cluster: {node: %s, secret: %s, peers: {%s}}\n" +
				"pipelines: [{name: %s, source: {url: %q}, targets: [{url: %q}]}]"
			must(b, node.SetConfig(fmt.Sprintf(config, node.Name, nodes.Secret, peers, name, source.URL(), target.URL())))
			node.Start(b)
		}
		_, err := (&nodes.Cluster{Nodes: members}).AwaitWhole(members)
		must(b, err)
		must(b, all[0].Sync(timeout))
		for _, node := range all {
			node.Kill()
		}
		return consumer{
			target: target,
			drain: func(int) {
				for _, node := range all {
					node.Start(b)
				}
				drained(b, all[0], func() error { return target.Expect(markerQuery, "1") })
			},
			stop: func() (_, _ float64) { return stopAll(b, all...) },
		}
	}}
}
