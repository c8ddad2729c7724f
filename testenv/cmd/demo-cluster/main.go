// Command demo-cluster runs three nodes under load, kills the leader and shows the target carry on.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/bank"
	"rowrelay/testenv/compare"
	"rowrelay/testenv/nodes"
	"rowrelay/testenv/relay"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo-cluster:", err)
		os.Exit(1)
	}
}

type demo struct {
	source, target *testenv.Database
	cluster        *nodes.Cluster
	leader         *nodes.Node
	workload       *bank.Workload
	checker        *bank.Checker
}

func run() (err error) {
	fmt.Println("Starting a throw-away PostgreSQL server, with a bank and an empty database for its copy.")
	server, err := testenv.Launch(testenv.EnginePostgres)
	if err != nil {
		return err
	}
	defer server.Close()
	var d demo
	d.source, err = server.CreateDatabase("bank")
	if err != nil {
		return err
	}
	d.target, err = server.CreateDatabase("reporting")
	if err != nil {
		return err
	}
	if err := bank.Create(d.source.DB); err != nil {
		return err
	}
	d.workload = bank.Start(d.source.DB, 1, 2, 5*time.Millisecond)
	defer d.workload.Stop()

	processes := make([]*relay.Node, 3)
	for i := range processes {
		processes[i], err = relay.NewNode()
		if err != nil {
			return err
		}
		defer processes[i].Close()
	}
	d.cluster, err = nodes.Link(processes...)
	if err != nil {
		return err
	}
	defer d.cluster.Close()
	for _, step := range []func() error{d.form, d.mirror, d.showStatus, d.follow, d.killLeader, d.restart, d.showStatus, d.finish} {
		if err := step(); err != nil {
			for _, n := range d.cluster.Nodes {
				fmt.Fprintf(os.Stderr, "node %s\n%s", n.Name, n.Output())
			}
			return err
		}
	}
	return nil
}

func (d *demo) form() (err error) {
	fmt.Println()
	for _, n := range d.cluster.Nodes {
		fmt.Printf("$ rowrelay run --config %s.yaml &\n", n.Name)
		if err := n.Up(); err != nil {
			return err
		}
	}
	d.leader, err = d.cluster.AwaitWhole(d.cluster.Nodes)
	return err
}

func (d *demo) mirror() error {
	fmt.Println("$ rowrelay apply --config pipelines.yaml")
	targets := []nodes.Target{{Name: "reporting", URL: d.target.URL()}}
	pipeline := nodes.Pipeline{Name: "bank", Source: nodes.Source{URL: d.source.URL()}, Targets: targets}
	if err := d.leader.Apply(pipeline); err != nil {
		return err
	}
	if _, err := d.leader.Run("wait", "bank"); err != nil {
		return err
	}
	d.checker = bank.Watch(d.target.DB, 10*time.Millisecond)
	return nil
}

func (d *demo) showStatus() error {
	status, err := d.leader.Run("status")
	fmt.Printf("\n$ rowrelay status\n%s\n", status)
	return err
}

// follow prints both sides for two seconds.
func (d *demo) follow() error {
	for range 8 {
		time.Sleep(250 * time.Millisecond)
		if err := d.printCounts(); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) printCounts() error {
	state, breach := d.checker.Latest()
	fmt.Printf("%s  transfers: source %5d, target %5d   money in the target: %d\n",
		time.Now().Format("15:04:05.000"), d.workload.Committed(), state.Transfers, state.Total)
	return breach
}

func (d *demo) killLeader() error {
	fmt.Printf("\n$ kill -9 %d   # node %s, the leader\n\n", d.leader.Process.PID(), d.leader.Name)
	d.leader.Kill()
	atKill, err := bank.Read(context.Background(), d.source.DB)
	if err != nil {
		return err
	}
	if err := d.follow(); err != nil {
		return err
	}
	return testenv.Poll(time.Minute, func() error {
		if state, _ := d.checker.Latest(); state.Transfers <= atKill.Transfers {
			return fmt.Errorf("the target stays at %d transfers", state.Transfers)
		}
		return nil
	})
}

func (d *demo) restart() (err error) {
	fmt.Printf("\n$ rowrelay run --config %s.yaml &\n", d.leader.Name)
	if err := d.leader.Up(); err != nil {
		return err
	}
	d.leader, err = d.cluster.AwaitWhole(d.cluster.Nodes)
	return err
}

func (d *demo) finish() error {
	d.workload.Stop()
	if _, err := d.leader.Run("wait", "bank"); err != nil {
		return err
	}
	states, breach := d.checker.Stop()
	if breach != nil {
		return breach
	}
	if err := compare.Equal(compare.Server(d.source), compare.Server(d.target)); err != nil {
		return err
	}
	fmt.Printf("The target has all %d transfers, each once, and balanced in all %d states that were read.\n",
		d.workload.Committed(), states)
	fmt.Println("Removing the nodes, the server and the files.")
	return nil
}
