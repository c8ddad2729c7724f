package pgdb

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const testLimit = time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func limitedPair(t *testing.T) (client, server *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	client, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	must(t, limitSilence(client, testLimit))
	server, err = listener.AcceptTCP()
	must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return client, server
}

func TestBusyPeerIsKeptAndAVanishedOneIsNot(t *testing.T) {
	t.Parallel()
	client, server := limitedPair(t)
	must(t, client.SetWriteDeadline(time.Now().Add(3*testLimit)))
	written, err := client.Write(make([]byte, 64<<20))
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the write to a peer with no room ended with: %v", err)
	}
	_, err = io.CopyN(io.Discard, server, int64(written))
	must(t, err)

	// The server's socket now drops every packet, as a partition would.
	socket, err := server.SyscallConn()
	must(t, err)
	dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	must(t, socket.Control(func(fd uintptr) {
		must(t, unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll))
	}))
	must(t, client.SetDeadline(time.Now().Add(time.Minute)))
	_, err = client.Write([]byte("lost"))
	must(t, err)
	_, err = client.Read(make([]byte, 1))
	if !errors.Is(err, syscall.ETIMEDOUT) {
		t.Fatalf("the read from a vanished peer ended with: %v", err)
	}
}
