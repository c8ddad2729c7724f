package pipeline

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"rowrelay/schema"
)

// retention is how far the log may be trimmed if it keeps delivered changes for a time.
type retention struct {
	through uint64
	found   time.Time
}

const (
	retentionEvery = time.Second
	// untimed stands for the time of changes that were trimmed without retention, which doesn't read them.
	untimed = -1
)

// trimmable gives up what is retained before the log is full, since that would stop capture.
func (p *pipeline) trimmable(delivered uint64) uint64 {
	if p.config.Retain == 0 {
		return delivered
	}
	bounds, r := p.ledger.store.Bounds(p.ledger.keys.log()), &p.retention
	if time.Since(r.found) >= retentionEvery {
		r.through, r.found = max(r.through, p.ledger.lastBefore(time.Now().Add(-p.config.Retain))), time.Now()
	}
	warning := ""
	if bounds.Bytes > p.room.limit()/4*3 && delivered > r.through {
		r.through = max(r.through, bounds.Trimmed)
		r.through += (max(delivered, r.through) - r.through + 7) / 8
	}
	if bounds.Bytes > p.room.limit()/8*5 {
		warning = "the log is near its limit, so it may keep delivered changes for less than retain asks; raise log_limit"
	}
	p.source.warn("retain", warning)
	return min(delivered, r.through)
}

// lastBefore returns the position that is followed by the first change from a time on. Commit times are taken to rise.
func (l *ledger) lastBefore(t time.Time) uint64 {
	start, end := l.store.Bounds(l.keys.log()).Trimmed, l.visibleEnd()
	position := start + uint64(sort.Search(int(end-min(start, end)), func(n int) bool {
		next := l.nextChange(start + uint64(n))
		return next == nil || !next.Origin.Time.Before(t)
	}))
	if next := l.nextChange(position); next != nil {
		return next.Seq - 1
	}
	return end
}

// nextChange returns the first committed record past a position that has an origin, if the log has one.
func (l *ledger) nextChange(after uint64) *schema.Record {
	for after < l.visibleEnd() {
		records, entry, err := l.records(nil, l.keys.log(), after)
		if err != nil { // trimmed just now
			return nil
		}
		if at := slices.IndexFunc(records, func(r schema.Record) bool { return r.Origin != nil }); at >= 0 {
			return &records[at]
		}
		after = entry.Last
	}
	return nil
}

// Rewind says where an event target is to go back to.
type Rewind struct {
	// Target may be left out if the pipeline has only one.
	Target string    `json:"target,omitempty"`
	Time   time.Time `json:"time"`
}

// Rewind has an event target get all changes from a time on again.
func (s *Supervisor) Rewind(name string, request Rewind) (notes []string, err error) {
	err = s.onTarget(name, request.Target, func(d *delivery) error {
		l := d.pipeline.ledger
		if l.target(d.id).Database {
			return fmt.Errorf(`target %s is a database, which only shows the present; "rowrelay resync" copies it again`, d.config.Name)
		}
		return d.whileAtRest(func() error {
			var refusal error
			err := l.update(d.pipeline.ctx, func(e *edit) { notes, refusal = d.rewind(e, request.Time) })
			if err != nil {
				return err
			}
			return refusal
		})
	})
	return notes, err
}

// rewind runs under the lock that trimming is planned under.
func (d *delivery) rewind(e *edit, to time.Time) ([]string, error) {
	l, retain := e.ledger, d.pipeline.config.Retain
	target, trimmed, position := l.targets[d.id], l.store.Bounds(l.keys.log()).Trimmed, l.lastBefore(to)
	forgotten := time.UnixMicro(e.source.ForgottenTime)
	if next := l.nextChange(trimmed); e.source.ForgottenTime == untimed {
		if forgotten = time.Now(); next != nil {
			forgotten = next.Origin.Time
		}
	}
	switch {
	case retain == 0:
		return nil, fmt.Errorf(`pipeline %s keeps no delivered changes; set "retain" (--retain) for the future, and "rowrelay resync" sends every row again`, d.pipeline.config.Name)
	case e.source.ForgottenTime != 0 && !to.After(forgotten):
		return nil, fmt.Errorf(`the log no longer has all changes since then; choose a time from %s on, or send every row again with "rowrelay resync"`,
			forgotten.Add(time.Second).UTC().Format(time.RFC3339))
	}
	target.Recorded = min(max(position, target.Joined), d.delivered.Load())
	target.Within = schema.Position{}
	e.targets[target.ID] = target
	d.within.Store(&target.Within)
	d.delivered.Store(target.Recorded)
	d.pipeline.trimmedThrough = min(d.pipeline.trimmedThrough, target.Recorded)
	return []string{fmt.Sprintf("Target %s gets the changes since %s again.", d.config.Name, to.UTC().Format(time.RFC3339))}, nil
}

// lastTimeThrough returns when the last change that a trim forgets was committed, in microseconds, or 0 if it forgets none.
func (l *ledger) lastTimeThrough(through uint64) int64 {
	for trimmed := l.store.Bounds(l.keys.log()).Trimmed; through > trimmed; {
		records := l.around(through)
		if records == nil {
			break
		}
		for _, r := range slices.Backward(records) {
			if r.Origin != nil && r.Seq <= through {
				return r.Origin.Time.UnixMicro()
			}
		}
		through = records[0].Seq - 1
	}
	return 0
}
