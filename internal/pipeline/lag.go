package pipeline

import (
	"time"

	"rowrelay/replicator"
	"rowrelay/schema"
)

// sighting is the source's latest, with what could be told at that moment.
type sighting struct {
	replicator.Sighting
	at time.Time
	// whole is the time up to which capture had all that the source had committed.
	whole time.Time
	// growth is the log's, in bytes a second, and logBytes its size then.
	growth   float64
	logBytes int64
}

func (p *pipeline) sighted(seen replicator.Sighting) {
	last := p.sighting.Load()
	now := &sighting{Sighting: seen, at: time.Now(), whole: last.whole, logBytes: p.ledger.store.Bounds(p.ledger.keys.log()).Bytes}
	if !p.room.waiting.Load() || seen.Behind == 0 {
		now.whole = now.at.Add(-p.progress.lag())
	}
	// An average over about the last ten seconds.
	if elapsed := now.at.Sub(last.at).Seconds(); !last.at.IsZero() && elapsed > 0 {
		weight := min(1, elapsed/10)
		now.growth = last.growth*(1-weight) + weight*float64(now.logBytes-last.logBytes)/elapsed
	}
	p.sighting.Store(now)
}

// captureLag is how old the oldest change that isn't captured may be. Of a source that
// can't be read, that is all the time since it last could.
func (p *pipeline) captureLag() time.Duration {
	if seen := p.sighting.Load(); p.source.failing.Load() || p.room.waiting.Load() && seen.Behind > 0 {
		return time.Since(seen.whole)
	}
	return max(0, p.progress.lag())
}

// describePositions fills in how far the source is ahead, and how long the log has room.
func (p *pipeline) describePositions(status *Status) {
	seen := p.sighting.Load()
	status.SourcePosition, status.LagBytes, status.SlotBytes = seen.Head.String(), seen.Behind, seen.Held
	status.LagSeconds = seconds(p.captureLag())
	if source, position := p.opened.Load(), p.appender.durable.Load(); source != nil && position != nil {
		if captured, err := (*source).Locate(*position); err == nil {
			status.CapturedPosition = captured.String()
			// A sighting may be seconds old.
			if head := seen.Head; captured.LSN >= head.LSN && (captured.File > head.File || captured.File == head.File && captured.Offset >= head.Offset) {
				status.SourcePosition, status.LagBytes = status.CapturedPosition, 0
			}
		}
	}
	const distant = 30 * 24 * 60 * 60
	if left := float64(max(0, status.LogLimit-status.LogBytes)) / seen.growth; seen.growth >= 1 && left < distant && status.LogBytes >= seen.logBytes && !p.allDelivered() {
		status.LogFullSeconds = &left
	}
}

func (p *pipeline) allDelivered() bool {
	end := p.ledger.visibleEnd()
	for _, d := range p.deliveries {
		if d.delivered.Load() < end && !p.ledger.target(d.config.Name).Detached {
			return false
		}
	}
	return true
}

// describeLag compares the source's clock with ours, so it is no truer than they agree.
func (d *delivery) describeLag(status *TargetStatus, of *Status) {
	l := d.pipeline.ledger
	status.LagSeconds, status.LagBytes, status.AppliedPosition = of.LagSeconds, 0, of.CapturedPosition
	next := l.nextChange(status.Position)
	if next == nil {
		return
	}
	status.LagSeconds = max(of.LagSeconds, seconds(time.Since(next.Origin.Time)))
	place := replicator.Place{LSN: next.Offset}
	if next.Table.Engine == schema.MySQL {
		place = replicator.Place{File: next.Origin.File, Offset: next.Offset}
	}
	status.AppliedPosition = place.String()
	if b := l.store.Bounds(l.keys.log()); b.End > max(b.Trimmed, status.Position) {
		status.LagBytes = int64(float64(b.Bytes) * min(1, float64(b.End-status.Position)/float64(b.End-b.Trimmed)))
	}
}

func seconds(d time.Duration) float64 { return d.Round(time.Millisecond).Seconds() }
