package pipeline

import (
	"time"

	"rowrelay/applier"
	"rowrelay/config"
	compiled "rowrelay/config/spec"
)

// reconcileTargets brings the targets' records in line with a pipeline's settings.
func (e *edit) reconcileTargets(s spec, targets []compiled.Target) {
	for id := range e.ledger.targets {
		if s.targetWithID(id) == nil {
			e.removedTargets = append(e.removedTargets, id)
			for _, l := range e.ledger.lettersOf(id) {
				e.removedLetters = append(e.removedLetters, l.key())
			}
		}
	}
	for i, target := range targets {
		id := s.identityOf(s.Config.Targets[i]).ID
		shape := target.Shape
		record, known := e.ledger.targets[id]
		if !known {
			// A URL that doesn't resolve is its delivery's error, and is classed once it does.
			record = targetRecord{ID: id, Database: target.Capabilities().KeepsCheckpoint, Whole: time.Now().UTC()}
		}
		if !known || (record.Database || target.RestartsOnNewShape) && record.Shape != shape {
			record.Shape = shape
			e.join(record, "the target's names have changed")
		}
		e.setOnGap(id, onGapOf(target, record.Database))
		if record.Shape != shape {
			record.OnGap = onGapOf(target, record.Database)
			e.followNames(record, shape)
		}
	}
}

func onGapOf(target compiled.Target, isDatabase bool) config.OnGap {
	if isDatabase {
		return ""
	}
	return target.OnGap
}

func (t targetRecord) names() applier.Names { return compiled.NamesIn(t.Shape) }

func (t targetRecord) renames() bool {
	names := t.names()
	return names.Default != "" || len(names.Namespaces)+len(names.Tables) > 0
}
