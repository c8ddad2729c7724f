//go:build bench

package bench

import (
	"context"
	"net/http"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
)

// BenchmarkWatched asks once a second what an open console with its list of changes does, and what
// Prometheus does. It takes more rounds, since the aim is close to the noise.
func BenchmarkWatched(b *testing.B) {
	target := startServer(b, testenv.EnginePostgres)
	source := startSource(b, testenv.EnginePostgres)
	r := race(b, source, pgbench, 3**rounds, mirroring("watched", target, target.Addr(), watch), into("unwatched", target))
	r[0].against(r[1], 0.97)
}

func watch(b *testing.B, node *relay.Node) (stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	answers := make(chan int)
	go func() {
		answered := 0
		ticks := time.Tick(time.Second)
		for {
			select {
			case <-ctx.Done():
				answers <- answered
				return
			case <-ticks:
			}
			for _, path := range []string{"/api/v1/status", "/api/v1/pipelines/" + node.Name + "/changes?limit=25", "/metrics"} {
				if code, _, err := node.Worker().Call("GET "+path, ""); err == nil && code == http.StatusOK {
					answered++
				}
			}
		}
	}()
	return func() {
		cancel()
		answered := <-answers
		if answered < 3 && *scale >= 1 {
			b.Fatal("the node wasn't watched")
		}
	}
}
