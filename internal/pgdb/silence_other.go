//go:build !linux

package pgdb

import "syscall"

// limitSilence leaves a silent peer to the keep-alives: only Linux has TCP_USER_TIMEOUT.
func limitSilence(string, string, syscall.RawConn) error { return nil }
