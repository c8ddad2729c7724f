package status

import (
	"slices"
	"time"

	"rowrelay/internal/codec"
)

// maxForecast is the longest time until the log is full that is worth showing.
const maxForecast = 30 * 24 * time.Hour

// describePositions fills in how far the source is ahead, and how long the log has room.
func (t *Tracker) describePositions(p *Pipeline) {
	sample := t.options.Source.Sample()
	p.SourcePosition = sample.Head.String()
	p.LagBytes = sample.Behind
	p.SlotBytes = sample.Held
	if captured, known := t.options.Source.Place(); known {
		p.CapturedPosition = captured.String()
		// A sample may be seconds old.
		if captured.Compare(sample.Head) >= 0 {
			p.SourcePosition = p.CapturedPosition
			p.LagBytes = 0
		}
	}
	isGrowing := sample.Growth >= 1 && p.LogBytes >= sample.LogBytes && !t.isAllDelivered()
	secondsLeft := float64(max(0, p.LogLimit-p.LogBytes)) / sample.Growth
	if isGrowing && secondsLeft < maxForecast.Seconds() {
		p.LogFullSeconds = &secondsLeft
	}
}

func (t *Tracker) isAllDelivered() bool {
	s := t.options.State
	end := s.End()
	return !slices.ContainsFunc(t.targets, func(t *target) bool { return t.Report().Delivered < end && !s.Target(t.id).Detached })
}

// describeLag gives the age of the oldest change that a target lacks. That compares the source's clock with ours, so it is no
// truer than they agree. Of a target that is failing or lacks a table, it gives all the time since it was last in step.
func (t *target) describeLag(shown *Target, p *Pipeline, lacks shortfall) {
	shown.LagSeconds = p.LagSeconds
	if !t.lacksNothingKnown(lacks) {
		shown.LagSeconds = max(shown.LagSeconds, lagSince(*t.caughtUpAt.Load()))
	}
	if t.state.Target(t.id).Detached {
		return
	}
	next := t.log.NextChange(shown.Position)
	if next == nil {
		shown.AppliedPosition = p.CapturedPosition
		return
	}
	age := max(p.LagSeconds, lagSince(next.Origin.Time))
	if lacks == behind {
		shown.LagSeconds = age
	} else {
		shown.LagSeconds = max(shown.LagSeconds, age)
	}
	shown.AppliedPosition = codec.For(next.Table.Engine).LogPosition(next)
	bounds := t.state.Bounds()
	if bounds.End > max(bounds.Trimmed, shown.Position) {
		share := min(1, float64(bounds.End-shown.Position)/float64(bounds.End-bounds.Trimmed))
		shown.LagBytes = int64(float64(bounds.Bytes) * share)
	}
}

func seconds(d time.Duration) float64 { return d.Round(time.Millisecond).Seconds() }

// lagSince is the lag behind a time at which something was lacking. It is never 0, even if the clocks disagree.
func lagSince(caughtUpAt time.Time) float64 {
	return seconds(max(time.Since(caughtUpAt), time.Millisecond))
}
