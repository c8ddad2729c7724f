package pgdb

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// limitSilence covers what keep-alives don't: a peer that vanishes with data in flight.
//
// The kernel's limit would also end a connection whose peer answers but has no room, as a server does
// that is busy with one statement while more are queued. So the limit is lifted while that lasts.
func limitSilence(conn *net.TCPConn, limit time.Duration) error {
	socket, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var refused error
	err = socket.Control(func(fd uintptr) { refused = setUserTimeout(fd, limit) })
	if err != nil {
		return err
	}
	if refused != nil {
		return refused
	}
	adjust := func(fd uintptr) {
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		if err == nil && (info.Snd_wnd == 0 || info.Unacked == 0 && info.Notsent_bytes > 0) {
			_ = setUserTimeout(fd, 0) // the option was accepted above
		} else {
			_ = setUserTimeout(fd, limit)
		}
	}
	go func() {
		for range time.Tick(limit / 10) {
			if socket.Control(adjust) != nil {
				return // it is closed
			}
		}
	}()
	return nil
}

func setUserTimeout(fd uintptr, limit time.Duration) error {
	return unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
}
