package cluster

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

const dialTimeout = 2 * time.Second

// service is one of the things that peers speak on the port.
type service string

const (
	serviceRaft    service = "raft"
	servicePeer    service = "peer"
	serviceForward service = "forward"
)

// greeting is the first thing sent after the TLS handshake. The answer is a greetingReply.
type greeting struct {
	Service service
	Format  int
	Cluster clusterID
	// To is the member that a Raft connection is meant for.
	To raft.ServerID
}

// greetingReply has no Refusal if the connection is admitted.
type greetingReply struct{ Refusal string }

// port is the node's one mutual-TLS listener, and its way to the others'.
type port struct {
	lifetime context.Context
	config   Config
	self     *self
	keys     keyring
	// inboxes hand the accepted connections to each service.
	inboxes map[service]*inbox
	// warned is the Unix time of the last warning about a caller's secret.
	warned atomic.Int64
}

func newPort(lifetime context.Context, config Config, self *self) (p *port, err error) {
	p = &port{lifetime: lifetime, config: config, self: self, inboxes: map[service]*inbox{}}
	for _, s := range [...]service{serviceRaft, servicePeer, serviceForward} {
		p.inboxes[s] = newInbox(lifetime, memberAddress(config.Name, config.Peers[config.Name]))
	}
	if len(config.Peers) > 0 {
		p.keys, err = newKeyring(config.Secret, config.PreviousSecret)
	}
	return p, err
}

func (p *port) listen(background *sync.WaitGroup) error {
	listener, err := net.Listen("tcp", p.config.Listen)
	if err != nil {
		return fmt.Errorf("open the cluster's port: %w; stop what is using it, or change this node's address in cluster.peers", err)
	}
	background.Go(func() {
		<-p.lifetime.Done()
		_ = listener.Close()
	})
	background.Go(func() {
		for p.lifetime.Err() == nil {
			raw, err := listener.Accept()
			if err != nil {
				sleep(p.lifetime, 50*time.Millisecond)
				continue
			}
			background.Go(func() { p.receive(raw) })
		}
	})
	return nil
}

func (p *port) receive(raw net.Conn) {
	secured := tls.Server(raw, p.keys.server())
	c := newConn(p.lifetime, secured, raw)
	_ = raw.SetDeadline(time.Now().Add(ioTimeout))
	if err := secured.Handshake(); err != nil {
		p.warnOf(raw.RemoteAddr(), err)
		_ = c.Close()
		return
	}
	var g greeting
	if err := receiveJSON(c, &g); err != nil {
		_ = c.Close()
		return
	}
	if err := p.admit(g); err != nil {
		_ = sendJSON(c, greetingReply{err.Error()})
		_ = c.Close()
		return
	}
	var admitted net.Conn = c
	if g.Service == serviceRaft {
		admitted = &raftConn{Conn: c, readTimeout: 2 * ioTimeout, onClose: sync.OnceFunc(p.self.removeCaller)}
	}
	err := sendJSON(c, greetingReply{})
	if err == nil {
		err = raw.SetDeadline(time.Time{})
	}
	if err != nil || !p.inboxes[g.Service].deliver(admitted) {
		_ = admitted.Close()
	}
}

func (p *port) admit(g greeting) error {
	switch {
	case p.inboxes[g.Service] == nil:
		return fmt.Errorf("it has no service %q; upgrade it", g.Service)
	case g.Service == servicePeer:
		// Every release answers this one, so that nodes can tell each other their formats.
		return nil
	case g.Format != format:
		return fmt.Errorf("it takes calls in format %d, not %d; upgrade it", format, g.Format)
	case g.Service == serviceForward:
		if g.Cluster != p.self.get().Cluster {
			return errOtherCluster
		}
		return nil
	case g.To != p.self.get().ID:
		return errors.New("its data folder is not the one that this member had")
	}
	return p.self.addCaller(g.Cluster)
}

// warnOf reports a caller with another secret, once a minute at most. Such a
// caller either refuses this node's certificate or shows a wrong one.
func (p *port) warnOf(caller net.Addr, handshake error) {
	op, _ := errors.AsType[*net.OpError](handshake)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](handshake)
	if !unverified && (op == nil || op.Op != "remote error") {
		return
	}
	last := p.warned.Load()
	now := time.Now().Unix()
	if now-last >= 60 && p.warned.CompareAndSwap(last, now) {
		p.config.Logger.Warn("refused a node: "+errWrongSecret.Error(), "from", caller.String())
	}
}

// dialError says that nothing was sent, so that no connection was stale.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

// dial resolves the address anew, and returns once the peer has admitted the connection.
func (p *port) dial(ctx context.Context, address string, s service, to raft.ServerID) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	defer context.AfterFunc(p.lifetime, cancel)()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, dialError{err}
	}
	c := newConn(p.lifetime, tls.Client(raw, p.keys.client()), raw)
	stopWatching := context.AfterFunc(ctx, func() { _ = raw.Close() })
	err = greet(c, greeting{Service: s, Format: format, Cluster: p.self.get().Cluster, To: to})
	if timedOut := !stopWatching(); timedOut {
		err = errNoAnswer
	}
	if err != nil {
		_ = c.Close()
		return nil, dialError{err}
	}
	return c, nil
}

var errNoAnswer = errors.New("it does not answer")

func greet(c net.Conn, g greeting) error {
	err := sendJSON(c, g)
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		return errWrongSecret
	}
	if err != nil {
		return err
	}
	var reply greetingReply
	if err := receiveJSON(c, &reply); err != nil {
		return err
	}
	if reply.Refusal != "" {
		return errors.New(reply.Refusal)
	}
	return nil
}

// sendJSON sends no newline, so that its reader leaves nothing behind.
func sendJSON[T greeting | greetingReply](to io.Writer, message T) error {
	encoded, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = to.Write(encoded)
	return err
}

func receiveJSON[T greeting | greetingReply](from io.Reader, message *T) error {
	return json.NewDecoder(io.LimitReader(from, 64<<10)).Decode(message)
}
