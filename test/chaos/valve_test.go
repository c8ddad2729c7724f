package chaos

import (
	"io"
	"net"
	"sync/atomic"
	"testing"

	"rowrelay/testenv"
)

// valve is the way to a server. It can stop a copy midway, so that a fault is sure to meet it there.
type valve struct {
	addr string
	trap atomic.Pointer[trap]
}

// trap holds each new connection once so many bytes have gone through it in one direction.
type trap struct {
	direction testenv.Direction
	bytes     int64
	sprung    atomic.Bool
	opened    chan struct{}
}

func newValve(t *testing.T, server string) *valve {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	v := &valve{addr: listener.Addr().String()}
	t.Cleanup(func() {
		_ = listener.Close()
		v.open()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go v.serve(client, server)
		}
	}()
	return v
}

func (v *valve) set(direction testenv.Direction, bytes int64) *trap {
	t := &trap{direction: direction, bytes: bytes, opened: make(chan struct{})}
	v.trap.Store(t)
	return t
}

func (v *valve) open() {
	if t := v.trap.Swap(nil); t != nil {
		close(t.opened)
	}
}

func (v *valve) serve(client net.Conn, address string) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		_ = client.Close()
		return
	}
	t := v.trap.Load()
	go t.pass(client, server, testenv.ToServer)
	t.pass(server, client, testenv.ToClient)
}

// pass works on a nil trap too.
func (t *trap) pass(from, to net.Conn, direction testenv.Direction) {
	defer to.Close()
	if t != nil && t.direction == direction {
		if _, err := io.CopyN(to, from, t.bytes); err != nil {
			return
		}
		t.sprung.Store(true)
		<-t.opened
	}
	_, _ = io.Copy(to, from)
}
