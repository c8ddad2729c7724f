package testenv_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"rowrelay/testenv"
)

func TestProxyHoldsOneDirectionUntilHealedAndCuts(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	proxy := testenv.NewProxy(t, listener.Addr().String())
	client, err := net.Dial("tcp", proxy.Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	server, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	expect := func(conn net.Conn, wait time.Duration, want error) {
		t.Helper()
		_ = conn.SetReadDeadline(time.Now().Add(wait))
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, want) {
			t.Fatalf("read: got %v, want %v", err, want)
		}
	}

	proxy.BlackHole(testenv.ToServer)
	_, _ = client.Write([]byte{1})
	_, _ = server.Write([]byte{2})
	expect(client, testenv.Patience, nil)
	expect(server, 50*time.Millisecond, os.ErrDeadlineExceeded)
	proxy.Heal()
	expect(server, testenv.Patience, nil)
	proxy.Cut()
	expect(client, testenv.Patience, io.EOF)
	expect(server, testenv.Patience, io.EOF)
}
