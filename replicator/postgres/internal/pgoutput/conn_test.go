package pgoutput

import (
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"rowrelay/internal/pgdb"
)

func TestNextJoinsPacketsAcrossADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := net.Pipe()
		conn := &Conn{socket: client, reads: new(atomic.Int64), buffer: make([]byte, bufferSize)}
		defer conn.Abort()
		large := append([]byte("k\x00\x00\x00\x00\x00\x00\x00\x07"), make([]byte, 2*bufferSize)...)
		packets, _ := (&pgproto3.CopyData{Data: large}).Encode(nil)
		packets, _ = (&pgproto3.ErrorResponse{Code: "57P01"}).Encode(packets)
		go func() {
			_, _ = server.Write(packets[:3])
			time.Sleep(time.Minute)
			_, _ = server.Write(packets[3:])
		}()

		_ = conn.SetReadDeadline(time.Now().Add(time.Second))
		if m, err := conn.Next(); m != nil || err != nil || conn.Timeouts() != 1 {
			t.Fatalf("at the deadline: %v, %v, after %d timeouts", m, err, conn.Timeouts())
		}
		_ = conn.SetReadDeadline(time.Time{})
		if m, err := conn.Next(); err != nil || m.Frame != Keepalive || m.LSN != 7 || conn.Timeouts() != 0 {
			t.Fatalf("the large message: %v, after %d timeouts", err, conn.Timeouts())
		}
		if _, err := conn.Next(); pgdb.Code(err) != "57P01" || len(conn.buffer) != bufferSize {
			t.Errorf("the server's error is %v, and the buffer has %d bytes", err, len(conn.buffer))
		}
	})
}
