package testenv

import (
	"context"
	"net"
	"os/exec"
	"sync"
	"testing"
)

func TestReservedPortIsFreeWhileProgramsStart(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var starters sync.WaitGroup
	defer starters.Wait()
	defer stop()
	for range 4 {
		starters.Go(func() {
			for ctx.Err() == nil {
				if err := exec.Command("true").Run(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for range 500 {
		listener, err := net.Listen("tcp", FreeAddr(t))
		must(t, err)
		must(t, listener.Close())
	}
}
