package delivery

import (
	"slices"

	"rowrelay/applier"
	"rowrelay/pipeline/internal/retryable"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// errWentStale ends a feed that has handed out part of a transaction whose rest won't follow. The target rolls it back, and starts again.
const errWentStale = retryable.Error("a table went stale in the middle of a large transaction")

// selector is the stage that leaves out the records which aren't for a target:
// other targets' copies and repairs, and the tables of which this one awaits a copy.
type selector struct {
	state  *state.State
	target state.Target
	// open are the tables of which the transaction under way has been handed changes.
	open map[schema.TableID]bool
}

func newSelector(s *state.State, target state.Target) *selector {
	return &selector{state: s, target: target, open: map[schema.TableID]bool{}}
}

func (s *selector) apply(records []schema.Record) (kept []schema.Record, err error) {
	s.state.View(func(v state.View) { kept, err = s.keep(v, records) })
	return kept, err
}

func (s *selector) keep(v state.View, records []schema.Record) ([]schema.Record, error) {
	// These are of the last record's table, which spares two look-ups for most records.
	var (
		id     schema.TableID
		table  state.TargetTable
		isOpen bool
	)
	kept := records[:0]
	for i := range records {
		record := &records[i]
		if record.Op == schema.Commit {
			clear(s.open)
			isOpen = false
			kept = append(kept, *record)
			continue
		}
		if record.Table.ID != id {
			id = record.Table.ID
			table = v.TargetTable(s.target.ID, id)
			isOpen = s.open[id]
		}
		isChange := record.Op >= schema.Insert && record.Op <= schema.Cascade
		switch {
		case table.Gets(record):
			if isChange && !isOpen {
				s.open[id] = true
				isOpen = true
			}
			table.AsDelivered(record)
			kept = append(kept, *record)
		case isChange && isOpen:
			return nil, errWentStale
		case record.Op == schema.Cascade && s.target.Can.SkipsToCopy:
			if err := s.checkSkippedCascade(v, record); err != nil {
				return nil, err
			}
		}
	}
	return kept, nil
}

// checkSkippedCascade is for one that a database doesn't get, since its table is stale.
// It may have gone on to tables that aren't stale, for which the log has no record.
func (s *selector) checkSkippedCascade(v state.View, record *schema.Record) error {
	missed := slices.DeleteFunc(v.ReachedFrom(record.Table.ID), func(id schema.TableID) bool {
		return v.TargetTable(s.target.ID, id).LeavesOut(record.Seq)
	})
	if len(missed) == 0 {
		return nil
	}
	return &applier.NeedsCopy{Tables: missed, Reason: "a foreign key's cascade went through a table that isn't up to date"}
}
