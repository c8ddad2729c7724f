package capture

import (
	"slices"
	"sync/atomic"
	"time"

	"rowrelay/replicator"
)

const (
	// maxSilence is how long a source may go without a sample before its lag counts as unknown.
	maxSilence = 10 * time.Second
	// maxUnread bounds the heads that are kept while a stream stands still.
	maxUnread = 256
	// growthPeriod is about how many seconds the log's growth is averaged over.
	growthPeriod = 10
)

// lagMeter works out how far capture is behind the source.
type lagMeter struct {
	latest atomic.Pointer[sample]
	// capturedAt is when the last change was captured, and committedAt when the source committed it, in microseconds.
	capturedAt, committedAt atomic.Int64
}

// Sample is the source's latest look at its own log, with the size of the pipeline's log at that time.
type Sample struct {
	replicator.LagSample
	LogBytes int64
	// Growth is how fast LogBytes rises, in bytes a second.
	Growth float64
}

// sample is a Sample with what follows from the earlier ones. Its times are by this node's clock alone.
type sample struct {
	Sample
	// at is zero until the current session has made one.
	at time.Time
	// caughtUpAt is the time up to which capture had all that the source had committed.
	caughtUpAt time.Time
	// unread are the heads that the stream has yet to reach, oldest first.
	unread []sourceHead
}

// sourceHead is where the source's own log ended at some time.
type sourceHead struct {
	place replicator.Place
	at    time.Time
}

func (m *lagMeter) add(seen replicator.LagSample, at time.Time, logBytes int64) {
	last := m.latest.Load()
	next := &sample{
		Sample:     Sample{LagSample: seen, LogBytes: logBytes},
		at:         at,
		caughtUpAt: last.caughtUpAt,
		unread:     append(slices.Clone(last.unread), sourceHead{seen.Head, at}),
	}
	for len(next.unread) > 0 && next.unread[0].place.Compare(seen.Read) <= 0 {
		next.caughtUpAt = next.unread[0].at
		next.unread = next.unread[1:]
	}
	if len(next.unread) > maxUnread {
		next.unread = slices.Delete(next.unread, maxUnread/2, maxUnread/2+1)
	}
	elapsed := at.Sub(last.at).Seconds()
	if !last.at.IsZero() && elapsed > 0 {
		weight := min(1, elapsed/growthPeriod)
		next.Growth = last.Growth*(1-weight) + weight*float64(logBytes-last.LogBytes)/elapsed
	}
	m.latest.Store(next)
}

// forgetSamples is for a new session, which may be of a server that numbers its log otherwise.
func (m *lagMeter) forgetSamples() {
	last := m.latest.Load()
	m.latest.Store(&sample{Sample: Sample{LagSample: last.LagSample}, caughtUpAt: last.caughtUpAt})
}

func (m *lagMeter) noteCaptured(committed time.Time) {
	m.committedAt.Store(committed.UnixMicro())
	m.capturedAt.Store(time.Now().UnixMicro())
}

// age is how old changes are when they are captured. It is 0 if none came lately, or if the source's head has been reached since.
func (m *lagMeter) age(reached *head) time.Duration {
	captured := m.capturedAt.Load()
	if time.Since(time.UnixMicro(captured)) > time.Second || reached != nil && reached.at.UnixMicro() > captured {
		return 0
	}
	return max(0, time.Duration(captured-m.committedAt.Load())*time.Microsecond)
}

func (m *lagMeter) lag(reached *head, isFailing bool) (lag time.Duration, known bool) {
	seen := m.latest.Load()
	caughtUpAt := seen.caughtUpAt
	if reached != nil && reached.at.After(caughtUpAt) {
		caughtUpAt = reached.at
	}
	behind := time.Since(caughtUpAt)
	isHeard := time.Since(seen.at) < maxSilence || behind < maxSilence && reached != nil
	if isFailing || !isHeard {
		return max(behind, time.Millisecond), false
	}
	// A busy source's head is always a little ahead. It counts once the next sample finds it still unread.
	if len(seen.unread) > 1 {
		return max(behind, m.age(reached)), true
	}
	return m.age(reached), true
}

// Lag is how old the oldest change that isn't captured may be. Of a source that
// can't be read, or whose stream stands still, that is all the time since capture last had everything.
func (c *Capture) Lag() (lag time.Duration, known bool) {
	return c.lag.lag(c.barriers.reached.Load(), c.IsFailing())
}

// Sample returns the latest.
func (c *Capture) Sample() Sample { return c.lag.latest.Load().Sample }
