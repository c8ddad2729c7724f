package pipeline

import (
	"cmp"
	"context"
	"slices"
	"time"

	"rowrelay/internal/codec"
	"rowrelay/replicator"
)

const (
	// markEvery is how often the log's end is noted. The status has a target in step if it has all up to the mark before last.
	markEvery = time.Second
	// captureTolerance is the lag of a source that still counts as in step.
	captureTolerance = 3 * time.Second
	// silence is how long a source may go without a sighting before its lag counts as unknown.
	silence = 10 * time.Second
	// maxUnread bounds the heads that are kept while a stream stands still.
	maxUnread = 256
)

// sighting is the source's latest, with what could be told at that moment.
type sighting struct {
	replicator.LagSample
	// at is zero until the current capture has made one.
	at time.Time
	// whole is the time up to which capture had all that the source had committed.
	whole time.Time
	// unread are the heads that the stream has yet to reach, oldest first.
	unread []head
	// growth is the log's, in bytes a second, and logBytes its size then.
	growth   float64
	logBytes int64
}

// head is where the source's own log ended at some time.
type head struct {
	place replicator.Place
	at    time.Time
}

func comparePlaces(a, b replicator.Place) int {
	files := cmp.Or(cmp.Compare(len(a.File), len(b.File)), cmp.Compare(a.File, b.File))
	return cmp.Or(cmp.Compare(a.LSN, b.LSN), files, cmp.Compare(a.Offset, b.Offset))
}

// next returns the sighting that follows. It goes by this node's clock alone.
func (last *sighting) next(seen replicator.LagSample, at time.Time, logBytes int64) *sighting {
	now := &sighting{LagSample: seen, at: at, whole: last.whole, logBytes: logBytes}
	now.unread = append(slices.Clone(last.unread), head{seen.Head, at})
	for len(now.unread) > 0 && comparePlaces(now.unread[0].place, seen.Read) <= 0 {
		now.whole, now.unread = now.unread[0].at, now.unread[1:]
	}
	if len(now.unread) > maxUnread {
		now.unread = slices.Delete(now.unread, maxUnread/2, maxUnread/2+1)
	}
	// An average over about the last ten seconds.
	elapsed := at.Sub(last.at).Seconds()
	if !last.at.IsZero() && elapsed > 0 {
		weight := min(1, elapsed/10)
		now.growth = last.growth*(1-weight) + weight*float64(logBytes-last.logBytes)/elapsed
	}
	return now
}

func (p *pipeline) sighted(seen replicator.LagSample) {
	logBytes := p.ledger.store.Bounds(p.ledger.keys.log()).Bytes
	p.sighting.Store(p.sighting.Load().next(seen, time.Now(), logBytes))
}

// forgetSightings is for a new capture, which may be of a server that numbers its log otherwise.
func (p *pipeline) forgetSightings() {
	last := p.sighting.Load()
	p.sighting.Store(&sighting{LagSample: last.LagSample, whole: last.whole})
}

// captureLag is how old the oldest change that isn't captured may be. Of a source that
// can't be read, or whose stream stands still, that is all the time since capture last had everything.
func (p *pipeline) captureLag() (lag time.Duration, known bool) {
	seen, reached := p.sighting.Load(), p.reached.Load()
	whole := seen.whole
	if reached != nil && reached.at.After(whole) {
		whole = reached.at
	}
	// Changes that were old when they were captured say nothing once the source's head has been reached.
	age := max(0, p.progress.lag())
	if reached != nil && reached.at.UnixMicro() > p.progress.capturedAt.Load() {
		age = 0
	}
	heard := time.Since(seen.at) < silence || time.Since(whole) < silence && reached != nil
	switch {
	case p.source.failing.Load() || !heard:
		return max(time.Since(whole), time.Millisecond), false
	// A busy source's head is always a little ahead. It counts once the next sighting finds it still unread.
	case len(seen.unread) > 1:
		return max(time.Since(whole), age), true
	}
	return age, true
}

// due is what a target must have to count as in step in the status: the log as it was at a time when it had all up to whole.
type due struct {
	seq   uint64
	whole time.Time
}

// runMarking keeps what is due a moment behind the log, and notes when each target last had it, until ctx ends.
func (p *pipeline) runMarking(ctx context.Context) {
	for {
		lag, _ := p.captureLag()
		mark := &due{whole: time.Now().Add(-lag), seq: p.ledger.visibleEnd()}
		if sleep(ctx, markEvery) != nil {
			return
		}
		p.due.Store(mark)
		for _, d := range p.deliveries {
			d.noteWhole(mark)
		}
	}
}

// noteWhole moves the time on up to which the target had everything.
func (d *delivery) noteWhole(mark *due) {
	var whole time.Time
	switch d.shortfall(mark.seq) {
	case inStep:
		whole = mark.whole
	case behind:
		if next := d.pipeline.ledger.nextChange(d.delivered.Load()); next != nil && next.Origin.Time.Before(mark.whole) {
			whole = next.Origin.Time
		}
	}
	if whole.After(*d.whole.Load()) {
		d.whole.Store(&whole)
	}
}

// describePositions fills in how far the source is ahead, and how long the log has room.
func (p *pipeline) describePositions(status *Status) {
	seen := p.sighting.Load()
	status.SourcePosition, status.LagBytes, status.SlotBytes = seen.Head.String(), seen.Behind, seen.Held
	if captured, known := p.captured(); known {
		status.CapturedPosition = captured.String()
		// A sighting may be seconds old.
		if comparePlaces(captured, seen.Head) >= 0 {
			status.SourcePosition, status.LagBytes = status.CapturedPosition, 0
		}
	}
	const distant = 30 * 24 * 60 * 60
	left := float64(max(0, status.LogLimit-status.LogBytes)) / seen.growth
	if seen.growth >= 1 && left < distant && status.LogBytes >= seen.logBytes && !p.allDelivered() {
		status.LogFullSeconds = &left
	}
}

func (p *pipeline) captured() (place replicator.Place, known bool) {
	source, position := p.opened.Load(), p.appender.durable.Load()
	if source == nil || position == nil {
		return place, false
	}
	place, err := (*source).Locate(*position)
	return place, err == nil
}

func (p *pipeline) allDelivered() bool {
	end := p.ledger.visibleEnd()
	for _, d := range p.deliveries {
		if d.delivered.Load() < end && !p.ledger.target(d.id).Detached {
			return false
		}
	}
	return true
}

// describeLag gives the age of the oldest change that a target lacks. That compares the source's clock with ours, so it is no
// truer than they agree. Of a target that is failing or lacks a table, it gives all the time since it was last in step.
func (d *delivery) describeLag(status *TargetStatus, of *Status, lacks shortfall) {
	l := d.pipeline.ledger
	status.LagSeconds, status.LagBytes, status.AppliedPosition = of.LagSeconds, 0, of.CapturedPosition
	// Nobody asks a paused target, which lacks nothing as far as is known.
	if lacks != inStep && (lacks != unanswered || !d.pipeline.paused.Load()) {
		status.LagSeconds = max(status.LagSeconds, since(*d.whole.Load()))
	}
	if l.target(d.id).Detached {
		status.AppliedPosition = ""
		return
	}
	next := l.nextChange(status.Position)
	if next == nil {
		return
	}
	age := max(of.LagSeconds, since(next.Origin.Time))
	if lacks == behind {
		status.LagSeconds = age
	}
	status.LagSeconds = max(status.LagSeconds, age)
	status.AppliedPosition = codec.For(next.Table.Engine).LogPosition(next)
	bounds := l.store.Bounds(l.keys.log())
	if bounds.End > max(bounds.Trimmed, status.Position) {
		share := min(1, float64(bounds.End-status.Position)/float64(bounds.End-bounds.Trimmed))
		status.LagBytes = int64(float64(bounds.Bytes) * share)
	}
}

func seconds(d time.Duration) float64 { return d.Round(time.Millisecond).Seconds() }

// since is the lag behind a time at which something was lacking. It is never 0, even if the clocks disagree.
func since(whole time.Time) float64 { return seconds(max(time.Since(whole), time.Millisecond)) }
