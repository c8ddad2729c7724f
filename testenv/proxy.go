package testenv

import (
	"bytes"
	"io"
	"net"
	"sync"
	"testing"
	"time"
)

// Direction is a way through a [Proxy].
type Direction int

// The directions.
const (
	ToServer Direction = 1 << iota
	ToClient
	BothWays = ToServer | ToClient
)

// Proxy forwards TCP connections to one address, and breaks them on request.
type Proxy struct {
	listener net.Listener
	server   string
	workers  sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	cut     bool
	silent  Direction
	delay   time.Duration
	conns   map[net.Conn]bool
}

// NewProxy is [ListenProxy] for a test.
func NewProxy(t testing.TB, server string) *Proxy {
	t.Helper()
	p, err := ListenProxy(server)
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

// ListenProxy starts a proxy to host:port, on a free loopback port.
func ListenProxy(server string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, server: server, conns: map[net.Conn]bool{}}
	p.changed = sync.NewCond(&p.mu)
	p.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.workers.Go(func() { p.serve(client) })
		}
	})
	return p, nil
}

// Addr is the host:port that clients dial.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Cut closes every connection, and every new one until Heal.
func (p *Proxy) Cut() {
	p.update(func() {
		p.cut = true
		for conn := range p.conns {
			_ = conn.Close()
		}
		clear(p.conns)
	})
}

// BlackHole lets nothing pass in a direction, not even a close, and tells neither end. As with lost
// packets that TCP sends again, the data arrives after Heal. Cut loses it for good.
func (p *Proxy) BlackHole(direction Direction) { p.update(func() { p.silent |= direction }) }

// Delay makes each reply take that much longer on new connections, however many are under way.
func (p *Proxy) Delay(delay time.Duration) { p.update(func() { p.delay = delay }) }

// Heal undoes Cut and BlackHole.
func (p *Proxy) Heal() {
	p.update(func() {
		p.cut = false
		p.silent = 0
	})
}

// Close ends the proxy and its connections.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Cut()
	p.workers.Wait()
}

func (p *Proxy) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

func (p *Proxy) serve(client net.Conn) {
	defer p.forget(client)
	if !p.admit(client) {
		return
	}
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		return
	}
	defer p.forget(server)
	if !p.admit(server) {
		return
	}
	p.workers.Go(func() { p.forward(p.delayed(server), client, ToClient) })
	p.forward(client, server, ToServer)
}

func (p *Proxy) admit(conn net.Conn) (admitted bool) {
	p.update(func() {
		admitted = !p.cut
		if admitted {
			p.conns[conn] = true
		}
	})
	return admitted
}

func (p *Proxy) forget(conn net.Conn) {
	p.update(func() { delete(p.conns, conn) })
	_ = conn.Close()
}

// delayed returns what arrives on a connection, later by the proxy's delay.
func (p *Proxy) delayed(conn net.Conn) io.Reader {
	var delay time.Duration
	p.update(func() { delay = p.delay })
	if delay == 0 {
		return conn
	}
	line := &delayLine{packets: make(chan packet, 1<<16)}
	p.workers.Go(func() {
		defer close(line.packets)
		buffer := make([]byte, 32<<10)
		for {
			n, err := conn.Read(buffer)
			if err != nil {
				return
			}
			line.packets <- packet{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	})
	return line
}

type packet struct {
	data []byte
	due  time.Time
}

type delayLine struct {
	packets chan packet
	head    packet
}

func (l *delayLine) Read(p []byte) (int, error) {
	if len(l.head.data) == 0 {
		var open bool
		l.head, open = <-l.packets
		if !open {
			return 0, io.EOF
		}
		time.Sleep(time.Until(l.head.due))
	}
	n := copy(p, l.head.data)
	l.head.data = l.head.data[n:]
	return n, nil
}

func (p *Proxy) forward(from io.Reader, to net.Conn, direction Direction) {
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		if !p.awaitPassage(to, direction) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return // the other direction reads this failure, and passes it on when it may
		}
		if readErr != nil {
			_ = to.Close()
			return
		}
	}
}

// awaitPassage waits out a black hole, and reports whether to is still open.
func (p *Proxy) awaitPassage(to net.Conn, direction Direction) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.conns[to] && p.silent&direction != 0 {
		p.changed.Wait()
	}
	return p.conns[to]
}
