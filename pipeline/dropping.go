package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rowrelay/applier"
	"rowrelay/config"
	compiled "rowrelay/config/spec"
	"rowrelay/internal/fault"
)

// drainPatience is how long a target that is to be dropped gets to take the events that are on their way.
const drainPatience = 3 * time.Second

// checkDropping refuses to drop targets that have yet to get events, which nothing could send them later.
// A database loses nothing that a copy wouldn't bring. The caller holds commanding.
func (s *Supervisor) checkDropping(stored spec, targets []config.Target) error {
	if len(targets) == 0 {
		return nil
	}
	name := stored.Config.Name
	var p *pipeline
	s.locked(func() { p = s.pipelines[name] })
	isRunning := p != nil && !s.options.Idle
	if p == nil {
		loaded, err := load(s.ctx, s.term, s.node.Store(), stored, &s.options, s.logShare.Load)
		if err != nil {
			return fmt.Errorf("can't tell whether the targets have all their events (--force drops them anyway): %w", err)
		}
		defer loaded.stop(ErrRestarting)
		p = loaded
	}
	var events []*delivery
	for _, target := range targets {
		if d := p.deliveryTo(target.Name); !p.ledger.target(d.id).Database {
			events = append(events, d)
		}
	}
	end := p.ledger.visibleEnd()
	if isRunning && len(events) > 0 {
		end = p.drain(events)
	}
	for _, d := range events {
		if lacks := d.undelivered(end); lacks != "" {
			cause := fmt.Errorf("nothing was changed, since pipeline %s would drop target %s (%s), which has %s",
				name, d.config.Name, d.config.URL, lacks)
			return fault.Setup(cause, "let it take them first, or give them up with --force")
		}
	}
	return nil
}

// drain gives targets a moment to get all that the source has committed by now, and returns where the log has that.
// Of a source that doesn't answer, they are owed only what was captured.
func (p *pipeline) drain(targets []*delivery) (end uint64) {
	reading, cancel := context.WithTimeout(p.ctx, drainPatience)
	defer cancel()
	_, _ = p.awaitHead(reading)
	end = p.ledger.visibleEnd()
	delivering, cancel := context.WithTimeout(p.ctx, drainPatience)
	defer cancel()
	_ = p.awaitDelivery(delivering, func() bool {
		return !slices.ContainsFunc(targets, func(d *delivery) bool { return d.delivered.Load() < end && !d.health.failing.Load() })
	})
	return end
}

// undelivered says what events a target lacks up to a record, if any.
func (d *delivery) undelivered(end uint64) string {
	if parked := len(d.deadLetters()); parked > 0 {
		return fmt.Sprintf("undelivered events among its dead letters (%d)", parked)
	}
	l := d.pipeline.ledger
	for next := l.nextChange(d.delivered.Load()); next != nil && next.Seq <= end; {
		records, entry, err := l.records(nil, l.keys.log(), next.Seq-1)
		if err != nil { // trimmed just now, so delivered
			return ""
		}
		for _, record := range records {
			if record.Origin != nil && l.replica(d.id, record.Table.ID).passes(&record) {
				return "undelivered events since " + record.Origin.Time.UTC().Format(time.RFC3339)
			}
		}
		next = l.nextChange(entry.Last)
	}
	return ""
}

// release gives up the tables of targets that were dropped. One that is gone for good must not block its removal.
func (s *Supervisor) release(stored spec, targets []config.Target) (notes []string) {
	// A file that was a target before the node joined a cluster is released too.
	settings := compiled.Compile(stored.Config, compiled.Node{})
	for _, target := range targets {
		dropped := *settings.Target(target.Name)
		if !dropped.Capabilities().KeepsCheckpoint {
			continue
		}
		if err := s.releaseOne(stored, stored.identityOf(target).ID, dropped); err != nil {
			notes = append(notes, fmt.Sprintf("Target %s still lists its tables as this pipeline's: %v.", target.Name, err))
		}
	}
	return notes
}

func (s *Supervisor) releaseOne(stored spec, id string, target compiled.Target) error {
	ctx, cancel := context.WithTimeout(s.ctx, cleanUpPatience)
	defer cancel()
	database, err := openDatabase(target)
	if err != nil {
		return err
	}
	owner := applier.Owner{Log: stored.Log.log(), Pipeline: stored.Config.Name, Target: id, Fence: s.term.Fence()}
	return database.Release(ctx, owner)
}
