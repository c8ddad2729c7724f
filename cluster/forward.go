package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

const (
	// deposedHeader marks the reply of a node that was asked as the leader and isn't.
	deposedHeader = "Rowrelay-Not-Leader"
	// deposedGrace lets a call that itself moves leadership send its reply.
	deposedGrace = time.Second
)

// LeaderTransport sends requests to the Handler of the current leader, whatever
// their URL's host. It fails with ErrNoLeader if there is none, if that can't
// be reached, or a second after this node has stopped following it.
func (n *Node) LeaderTransport() http.RoundTripper { return forwarder{n} }

type forwarder struct{ node *Node }

func (f forwarder) RoundTrip(request *http.Request) (*http.Response, error) {
	leader, known := f.node.leader()
	if !known {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, ErrNoLeader
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	go f.watch(ctx, cancel, leader)
	request = request.Clone(ctx)
	request.URL.Scheme = "http"
	if request.URL.Host == "" {
		request.URL.Host = "leader"
	}
	// A connection of its own can't be stale, nor lead to an earlier leader.
	once := http.Transport{
		DisableKeepAlives: true, DisableCompression: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return f.dial(ctx, leader) },
	}
	response, err := once.RoundTrip(request)
	switch {
	case err == nil && response.Header.Get(deposedHeader) == "":
		response.Body = watchedBody{response.Body, cancel}
		return response, nil
	case err == nil:
		_ = response.Body.Close()
		err = ErrNoLeader
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	default:
		err = fmt.Errorf("%w: node %s: %w", ErrNoLeader, leader.name, err)
	}
	cancel(nil)
	return nil, err
}

func (f forwarder) dial(ctx context.Context, leader member) (net.Conn, error) {
	if leader.id != f.node.self.get().ID {
		return f.node.port.dial(ctx, leader.address, serviceForward, "")
	}
	near, far := net.Pipe()
	if !f.node.port.inboxes[serviceForward].deliver(far) {
		return nil, errors.Join(net.ErrClosed, near.Close(), far.Close())
	}
	return near, nil
}

// watch ends a call to a leader that is frozen or deposed.
func (f forwarder) watch(ctx context.Context, cancel context.CancelCauseFunc, leader member) {
	followed := time.Now()
	for sleep(ctx, deposedGrace/10) {
		current, known := f.node.leader()
		if known && current.id == leader.id {
			followed = time.Now()
		} else if time.Since(followed) > deposedGrace {
			cancel(ErrNoLeader)
		}
	}
}

type watchedBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (b watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

func (n *Node) serveForwarded(w http.ResponseWriter, r *http.Request) {
	switch {
	case !n.IsLeader():
		w.Header().Set(deposedHeader, "true")
		w.WriteHeader(http.StatusMisdirectedRequest)
	case n.config.Handler == nil:
		http.NotFound(w, r)
	default:
		n.config.Handler.ServeHTTP(w, r)
	}
}
