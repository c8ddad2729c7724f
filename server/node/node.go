// Package node puts one running rowrelay together: its data folder, its membership
// of a cluster, its pipelines and its API.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"rowrelay/cluster"
	"rowrelay/config"
	"rowrelay/pipeline"
	"rowrelay/server/api"
	"rowrelay/server/connect"
)

// Options say how to run a node.
type Options struct {
	// Settings have been resolved. Without a Listen the node takes the default port, or else a free one.
	Settings config.Node
	// Mirror names the one pipeline of a mirror.
	Mirror string
	// Version is the program's.
	Version string
	// Profiling adds Go's profiles to the API, under /debug/pprof.
	Profiling bool
	// Fatal is required, and is expected to end the process: see [cluster.Config].
	Fatal func(error)
	// Pipelines gets its Pipelines, Clustered, Broker, Scratch, Allowance and LogLimit from Settings.
	Pipelines pipeline.Options
}

// Node is a running rowrelay.
type Node struct {
	Supervisor *pipeline.Supervisor
	// Client calls this node's API.
	Client api.Client
	// Console is the link that opens the console. It has the token only if the node made that.
	Console string

	lock     *flock.Flock
	listener net.Listener
	cluster  *cluster.Node
	server   *http.Server
	stop     context.CancelFunc
	leading  sync.WaitGroup
}

// Start starts a node. Its pipelines run once it leads.
func Start(options Options) (*Node, error) {
	folder := Folder(options.Settings.DataDir)
	if options.Pipelines.Idle {
		folder.keepReadableForOwner()
	}
	lock, err := folder.lock()
	if err != nil {
		return nil, err
	}
	n := &Node{lock: lock, stop: func() {}}
	if err := n.start(options, folder); err != nil {
		_ = n.Close()
		return nil, err
	}
	return n, nil
}

func (n *Node) start(options Options, folder Folder) error {
	settings := options.Settings
	access, err := accessOf(options)
	if err != nil {
		return err
	}
	n.Client = api.Client{Token: access.Token, CAFile: settings.TLS.CertFile}
	n.listener, n.Client.Address, err = listen(settings)
	if err != nil {
		return err
	}
	n.Console = n.Client.Address + "/"
	if access.Local {
		n.Console += "#token=" + url.QueryEscape(access.Token)
	}
	server, err := n.openCluster(options)
	if err != nil {
		return err
	}
	if err := n.checkMirror(options.Mirror, folder); err != nil {
		return err
	}
	if !options.Pipelines.Idle {
		info := Info{Address: n.Client.Address, CertFile: settings.TLS.CertFile, Mirror: options.Mirror, Clustered: isClustered(settings)}
		if err := folder.writeInfo(info); err != nil {
			return err
		}
	}
	n.server = &http.Server{
		Handler: routes(server, access, options), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(options.Pipelines.Logger.Handler(), slog.LevelWarn),
	}
	go func() { _ = n.server.Serve(n.listener) }() // it ends at Close
	ctx, stop := context.WithCancel(context.Background())
	n.stop = stop
	n.leading.Go(func() { n.cluster.Lead(ctx, n.Supervisor.Lead) })
	return nil
}

// openCluster opens the node's store, makes its supervisor, and returns the API over those two.
func (n *Node) openCluster(options Options) (_ *api.Server, err error) {
	settings := options.Settings
	server := &api.Server{Connect: &connect.API{
		Broker: settings.Kafka.URL(), Worker: n.listener.Addr().String(),
		Commit: options.Version, ShowPasswords: settings.Connect.ShowPasswords,
	}}
	// Peers may call as soon as the cluster is open, but the handler needs the open cluster.
	opened := make(chan struct{})
	leader := server.Leader()
	membership := clusterConfig(settings, options.Pipelines.Logger, options.Fatal)
	membership.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-opened
		leader.ServeHTTP(w, r)
	})
	n.cluster, err = cluster.Open(membership)
	if err != nil {
		return nil, err
	}
	n.Supervisor = pipeline.NewSupervisor(n.cluster, supervisorOptions(options.Pipelines, settings))
	server.Node = n.cluster
	server.Supervisor = n.Supervisor
	server.Connect.Supervisor = n.Supervisor
	close(opened)
	return server, nil
}

// supervisorOptions fills in those that follow from the node's settings.
func supervisorOptions(options pipeline.Options, settings config.Node) pipeline.Options {
	options.Pipelines = settings.Pipelines
	options.LogLimit = int64(settings.LogLimit)
	options.Clustered = isClustered(settings)
	options.Broker = settings.Kafka.URL()
	options.Scratch = settings.DataDir
	options.Allowance = settings.Allowance()
	return options
}

func isClustered(settings config.Node) bool { return len(settings.Cluster.Peers) > 0 }

func clusterConfig(settings config.Node, logger *slog.Logger, fatal func(error)) cluster.Config {
	c := settings.Cluster
	return cluster.Config{
		Dir: Folder(settings.DataDir).store(), Name: c.Node, Peers: c.Peers, Listen: c.Listen,
		Secret: c.Secret, PreviousSecret: c.PreviousSecret, Logger: logger, Fatal: fatal,
	}
}

// checkMirror keeps a mirror from running another's pipelines.
func (n *Node) checkMirror(name string, folder Folder) error {
	stored, _, err := n.Supervisor.Status("")
	for _, other := range stored {
		if name != "" && other.Name != name {
			return fmt.Errorf("the data folder %s was made for pipeline %s, from the source %s; "+
				"give this mirror its own --data-dir, or resume that one with --name %[2]s", folder, other.Name, other.Source)
		}
	}
	return err
}

// StopPipelines returns once they have stopped. The stored state can still be read.
func (n *Node) StopPipelines() {
	n.stop()
	n.leading.Wait()
}

// Close stops the pipelines, hands leadership over, and frees the folder.
func (n *Node) Close() (err error) {
	n.StopPipelines()
	if n.server != nil {
		// Replies get a moment to go out, but the next leader must not wait for them.
		ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
		defer cancel()
		_ = n.server.Shutdown(ctx)
		_ = n.server.Close()
	} else if n.listener != nil {
		_ = n.listener.Close()
	}
	if n.cluster != nil {
		err = n.cluster.Close()
	}
	return errors.Join(err, n.lock.Close())
}

// Recover makes the stopped survivor of a lost quorum a cluster of its own.
func Recover(settings config.Node, logger *slog.Logger, fatal func(error)) error {
	folder := Folder(settings.DataDir)
	if _, err := folder.Info(); err != nil {
		return err
	}
	folder.keepReadableForOwner()
	lock, err := folder.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	return cluster.Recover(clusterConfig(settings, logger, fatal))
}
