package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"syscall"
	"testing"
)

// reservations keeps the sockets of reservePort from the garbage collector, which would close them.
var reservations sync.Map

// FreeAddr is [ReserveAddr] for a test.
func FreeAddr(t testing.TB) string {
	t.Helper()
	addr, err := ReserveAddr()
	must(t, err)
	return addr
}

// ReserveAddr returns a loopback host:port that is free, and that testenv gives to no one else
// while this program runs.
func ReserveAddr() (string, error) {
	port, err := reservePort()
	return fmt.Sprintf("127.0.0.1:%d", port), err
}

// reservePort picks a TCP port that stays free while its server is down. It is below the range that
// the kernel hands out, and holding the UDP port of the same number keeps other test programs off it.
func reservePort() (int, error) {
	var err error
	for range 100 {
		port := 20000 + rand.IntN(12000)
		addr := fmt.Sprintf("127.0.0.1:%d", port)
		var reservation net.PacketConn
		reservation, err = net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		if err = probePort(port); err != nil {
			_ = reservation.Close()
			continue
		}
		reservations.Store(port, reservation)
		return port, nil
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}

// probePort fails if the TCP port is taken. It binds without listening: a child that is being started
// shares every socket until its exec, and would keep a closed listener in the way.
func probePort(port int) error {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer func() { _ = syscall.Close(socket) }()
	syscall.CloseOnExec(socket)
	if err := syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return err
	}
	return syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}})
}
