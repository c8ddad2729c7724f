package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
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
		if reservation, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		var probe net.Listener
		if probe, err = net.Listen("tcp", addr); err != nil {
			_ = reservation.Close()
			continue
		}
		reservations.Store(port, reservation)
		return port, probe.Close()
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}
