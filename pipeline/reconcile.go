package pipeline

import (
	"cmp"
	"encoding/json"
	"time"

	"rowrelay/applier"
	"rowrelay/config"
)

// reconcileTargets brings the targets' records in line with a pipeline's settings.
func (e *edit) reconcileTargets(s spec) {
	for id := range e.ledger.targets {
		if s.targetWithID(id) == nil {
			e.removedTargets = append(e.removedTargets, id)
			for _, l := range e.ledger.lettersOf(id) {
				e.removedLetters = append(e.removedLetters, l.key())
			}
		}
	}
	connector := s.Config.Connector
	for _, target := range s.Config.Targets {
		id := s.identityOf(target).ID
		shape := shapeOf(target.Names())
		// As for Debezium, a connector with another prefix is a new one.
		if connector != nil {
			shape = connector.Properties["topic.prefix"]
		}
		record, known := e.ledger.targets[id]
		if !known {
			// A URL that doesn't resolve is its delivery's error, and is classed once it does.
			record = targetRecord{ID: id, Database: !kindOf(target).TakesEvents(), Whole: time.Now().UTC()}
		}
		if !known || (record.Database || connector != nil) && record.Shape != shape {
			record.Shape = shape
			e.join(record, "the target's names have changed")
		}
		e.setOnGap(id, onGapOf(target, s.Config, record.Database))
		if record.Shape != shape {
			record.OnGap = onGapOf(target, s.Config, record.Database)
			e.followNames(record, shape)
		}
	}
}

func onGapOf(target config.Target, of config.Pipeline, isDatabase bool) config.OnGap {
	if isDatabase || of.Connector != nil {
		return ""
	}
	return cmp.Or(target.OnGap, config.Resend)
}

// shapeOf returns the Shape of a target of rowrelay's own.
func shapeOf(names applier.Names) string {
	shape, _ := json.Marshal([]map[string]string{{"": names.Default}, names.Namespaces, names.Tables}) // strings can't fail
	return string(shape)
}

// names is the inverse of shapeOf.
func (t targetRecord) names() applier.Names {
	var parts [3]map[string]string
	_ = json.Unmarshal([]byte(t.Shape), &parts) // a connector's has none
	return applier.Names{Default: parts[0][""], Namespaces: parts[1], Tables: parts[2]}
}

func (t targetRecord) renames() bool {
	names := t.names()
	return names.Default != "" || len(names.Namespaces)+len(names.Tables) > 0
}
