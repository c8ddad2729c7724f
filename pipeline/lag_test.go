package pipeline

import (
	"log/slog"
	"testing"
	"time"

	"rowrelay/replicator"
)

func TestCaptureLagGrowsOnlyWhileTheStreamStandsStill(t *testing.T) {
	for name, c := range map[string]struct {
		// heads and reads are those of sightings a second apart, up to now.
		heads, reads []uint64
		least, most  time.Duration
	}{
		"idle":      {[]uint64{5, 5, 5, 5}, []uint64{5, 5, 5, 5}, 0, 0},
		"busy":      {[]uint64{10, 20, 30, 40}, []uint64{9, 19, 29, 39}, 0, 0},
		"held":      {[]uint64{10, 20, 20, 20}, []uint64{10, 10, 10, 10}, 3 * time.Second, time.Hour},
		"slow":      {[]uint64{10, 20, 30, 40}, []uint64{10, 11, 15, 21}, 2 * time.Second, time.Hour},
		"recovered": {[]uint64{10, 20, 20, 20}, []uint64{10, 10, 10, 20}, 0, 0},
	} {
		p := &pipeline{source: newHealth(slog.New(slog.DiscardHandler), nil)}
		seen, now := &sighting{}, time.Now()
		for i := range c.heads {
			sample := replicator.LagSample{Head: replicator.Place{LSN: c.heads[i]}, Read: replicator.Place{LSN: c.reads[i]}}
			seen = seen.next(sample, now.Add(time.Duration(i+1-len(c.heads))*time.Second), 0)
		}
		p.sighting.Store(seen)
		if lag, known := p.captureLag(); !known || lag < c.least || lag > c.most {
			t.Errorf("%s: the lag is %s, known: %t", name, lag, known)
		}
	}
}
