// Package node puts one running rowrelay together: its data folder, its place
// in a cluster, its pipelines and its API.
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
	// Pipelines gets its Pipelines, Clustered, Broker, Allowance and LogLimit from Settings.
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
func Start(options Options) (_ *Node, err error) {
	settings, folder := options.Settings, Folder(options.Settings.DataDir)
	n := &Node{stop: func() {}}
	if options.Pipelines.Idle {
		folder.visit()
	}
	if n.lock, err = folder.lock(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = n.Close()
		}
	}()
	access, err := accessOf(options)
	if err != nil {
		return nil, err
	}
	n.Client = api.Client{Token: access.Token, CAFile: settings.TLS.CertFile}
	if n.listener, n.Client.Address, err = listen(settings); err != nil {
		return nil, err
	}
	n.Console = n.Client.Address + "/"
	if access.Local {
		n.Console += "#token=" + url.QueryEscape(access.Token)
	}

	// Peers may call as soon as the cluster is open, but the handler needs the open cluster.
	broker := settings.Kafka.URL()
	server := api.Server{Connect: &connect.API{Broker: broker, Worker: n.listener.Addr().String(), Commit: options.Version, ShowPasswords: settings.Connect.ShowPasswords}}
	opened := make(chan struct{})
	leader := server.Leader()
	membership := clusterConfig(settings, options.Pipelines.Logger, options.Fatal)
	membership.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-opened
		leader.ServeHTTP(w, r)
	})
	if n.cluster, err = cluster.Open(membership); err != nil {
		return nil, err
	}
	supervising := options.Pipelines
	supervising.Pipelines, supervising.LogLimit = settings.Pipelines, int64(settings.LogLimit)
	supervising.Clustered, supervising.Broker = len(settings.Cluster.Peers) > 0, broker
	supervising.Scratch, supervising.Allowance = string(folder), settings.Allowance()
	n.Supervisor = pipeline.NewSupervisor(n.cluster, supervising)
	server.Node, server.Supervisor, server.Connect.Supervisor = n.cluster, n.Supervisor, n.Supervisor
	close(opened)

	if err := n.checkMirror(options.Mirror, folder); err != nil {
		return nil, err
	}
	if !supervising.Idle {
		if err := folder.putUp(Sign{Address: n.Client.Address, CertFile: settings.TLS.CertFile, Mirror: options.Mirror, Clustered: supervising.Clustered}); err != nil {
			return nil, err
		}
	}
	n.server = &http.Server{
		Handler: routes(&server, access, options), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(supervising.Logger.Handler(), slog.LevelWarn),
	}
	go func() { _ = n.server.Serve(n.listener) }() // it ends at Close
	var ctx context.Context
	ctx, n.stop = context.WithCancel(context.Background())
	n.leading.Go(func() { n.cluster.Lead(ctx, n.Supervisor.Lead) })
	return n, nil
}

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
			return fmt.Errorf("the data folder %s was made for pipeline %s, from the source %s; give this mirror its own --data-dir, or resume that one with --name %[2]s",
				folder, other.Name, other.Source)
		}
	}
	return err
}

// Halt stops the pipelines. The stored state can still be read.
func (n *Node) Halt() {
	n.stop()
	n.leading.Wait()
}

// Close stops the pipelines, hands leadership over, and frees the folder.
func (n *Node) Close() (err error) {
	n.Halt()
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
	if _, err := folder.Sign(); err != nil {
		return err
	}
	folder.visit()
	lock, err := folder.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	return cluster.Recover(clusterConfig(settings, logger, fatal))
}
