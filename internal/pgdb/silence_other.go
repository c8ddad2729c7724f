//go:build !linux

package pgdb

import (
	"net"
	"time"
)

// limitSilence leaves a silent peer to the keep-alives: only Linux has TCP_USER_TIMEOUT.
func limitSilence(*net.TCPConn, time.Duration) error { return nil }
