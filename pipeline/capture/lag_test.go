package capture

import (
	"testing"
	"testing/synctest"
	"time"

	"rowrelay/replicator"
)

func TestLagGrowsOnlyWhileTheStreamStandsStill(t *testing.T) {
	for name, c := range map[string]struct {
		// heads and reads are those of samples a second apart.
		heads, reads []uint64
		want         time.Duration
	}{
		"idle":      {[]uint64{5, 5, 5, 5}, []uint64{5, 5, 5, 5}, 0},
		"busy":      {[]uint64{10, 20, 30, 40}, []uint64{9, 19, 29, 39}, 0},
		"held":      {[]uint64{10, 20, 20, 20}, []uint64{10, 10, 10, 10}, 3 * time.Second},
		"slow":      {[]uint64{10, 20, 30, 40}, []uint64{10, 11, 15, 21}, 2 * time.Second},
		"recovered": {[]uint64{10, 20, 20, 20}, []uint64{10, 10, 10, 20}, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var meter lagMeter
			meter.latest.Store(&sample{})
			for i := range c.heads {
				time.Sleep(time.Second)
				seen := replicator.LagSample{Head: replicator.Place{LSN: c.heads[i]}, Read: replicator.Place{LSN: c.reads[i]}}
				meter.add(seen, time.Now(), 0)
			}
			if lag, known := meter.lag(nil, false); !known || lag != c.want {
				t.Errorf("%s: the lag is %s, known: %t", name, lag, known)
			}
			time.Sleep(maxSilence)
			if lag, known := meter.lag(nil, false); known || lag < maxSilence {
				t.Errorf("%s: after a silence the lag is %s, known: %t", name, lag, known)
			}
		})
	}
}
