package txn

import (
	"slices"

	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/rowbatch"
)

// truncation is the emptying of one table. It has a change if its record is written by itself.
type truncation struct {
	write  *rowbatch.Write
	change *rowbatch.Change
}

// Truncate empties a table with DELETE, which readers' snapshots survive and which doesn't commit.
// It is held until [Tx.EndTruncation], since the tables of a run may refer to each other.
func (tx *Tx) Truncate(l *layout.Layout) {
	tx.batch.Collect()
	tx.truncations = append(tx.truncations, truncation{&rowbatch.Write{SQL: "DELETE FROM " + l.SQL, Layout: l}, tx.alone})
}

// EndTruncation queues the run of truncations, if there is one. It is called before any other record.
func (tx *Tx) EndTruncation() error {
	if len(tx.truncations) == 0 {
		return nil
	}
	// While the run is held, its records don't count as sent.
	defer func() { tx.truncations = nil }()
	var checked []truncation
	for _, t := range tx.truncations {
		if tx.guards.Replicates(t.write.Layout.Name) { // no foreign key checks a replica's deletes, so they go first
			tx.queueTruncation(t)
		} else {
			checked = append(checked, t)
		}
	}
	joined := tx.together(checked)
	switch {
	case len(joined) == len(checked):
		for _, t := range checked {
			tx.queueTruncation(t)
		}
	case slices.ContainsFunc(checked, func(t truncation) bool { return t.change == nil }):
		tx.batch.Add(joined...)
		tx.label(nil)
	default:
		return tx.truncateInTurn(checked)
	}
	return nil
}

func (tx *Tx) queueTruncation(t truncation) {
	tx.announce(t.change)
	tx.batch.Add(t.write)
	tx.label(t.change)
}

func (tx *Tx) together(run []truncation) []*rowbatch.Write {
	statements := make([]string, len(run))
	layouts := make([]*layout.Layout, len(run))
	for i, t := range run {
		statements[i] = t.write.SQL
		layouts[i] = t.write.Layout
	}
	joined := rowbatch.Statements(tx.Engine().Together(statements)...)
	for _, w := range joined {
		w.Truncates = layouts
	}
	return joined
}

// truncateInTurn finds the refused truncation of a run. It empties the tables that can be emptied alone,
// and then the rest together. Of those, the culprit is the one that alone is refused for the same reason.
func (tx *Tx) truncateInTurn(run []truncation) error {
	refusals := map[truncation]*rowbatch.WriteError{}
	for shrinks := true; shrinks; {
		var refused []truncation
		for _, t := range run {
			t.write.Origin = &rowbatch.Origin{Change: t.change}
			failed, err := tx.attempt(t.change, t.write)
			if err != nil {
				return err
			}
			if failed != nil {
				refused = append(refused, t)
				refusals[t] = failed
			}
		}
		shrinks = len(refused) < len(run)
		run = refused
	}
	if len(run) == 0 {
		return nil
	}
	failed, err := tx.attempt(run[0].change, tx.together(run)...)
	if err != nil || failed == nil {
		return err
	}
	at := slices.IndexFunc(run, func(t truncation) bool { return refusals[t].Error() == failed.Error() })
	return refusals[run[max(at, 0)]]
}

// attempt runs a change's writes now, and undoes only them if they are refused.
func (tx *Tx) attempt(c *rowbatch.Change, writes ...*rowbatch.Write) (*rowbatch.WriteError, error) {
	const release = "RELEASE SAVEPOINT attempt"
	tx.announce(c)
	if err := tx.Sync(); err != nil {
		return nil, err
	}
	all := slices.Concat(rowbatch.Statements("SAVEPOINT attempt"), tx.guards.Wrap(writes, tx.seq), rowbatch.Statements(release))
	err := tx.Write(all...)
	failed := tx.search.Refusal(err)
	if failed == nil {
		return nil, err
	}
	return failed, tx.Send("ROLLBACK TO SAVEPOINT attempt", release)
}
