package drift

import (
	"fmt"
	"slices"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/rowbatch"
)

// Standing reads what is committed, on a connection that only looks.
func (d *Detector) Standing() (applier.Standing, error) {
	first, err := d.readSnapshot()
	if err != nil || len(first.Missing) == 0 {
		return first.Standing, err
	}
	// MySQL's catalog is outside the snapshot, so a table that a session has meanwhile renamed or altered seems lost, but not twice alike.
	again, err := d.readSnapshot()
	standing := applier.Standing{Checkpoint: again.Checkpoint, Staged: again.Staged}
	for _, id := range again.Missing {
		if meant, lost := first.lost[id]; lost && meant == again.lost[id] {
			standing.Missing = append(standing.Missing, id)
		} else {
			standing.Staged = append(standing.Staged, id)
		}
	}
	return standing, err
}

// reading is a standing, with the identities that the entries of its missing tables have.
type reading struct {
	applier.Standing
	lost identities
}

func (d *Detector) readSnapshot() (reading, error) {
	if err := d.tx.Send(d.tx.Traits().Snapshot...); err != nil {
		return reading{}, err
	}
	standing, err := d.read()
	if err != nil && d.tx.Classify(err) != dialect.Missing {
		return reading{}, fmt.Errorf("read the target's bookkeeping: %w", err)
	}
	return standing, d.tx.Send(rowbatch.Rollback)
}

func (d *Detector) read() (reading, error) {
	position, intended, err := d.store.ReadPosition()
	if position == nil {
		return reading{}, err
	}
	entries, err := d.store.ReadBriefly()
	if err != nil {
		return reading{}, err
	}
	present, err := d.list(entries...)
	if err != nil {
		return reading{}, err
	}
	doubted := slices.DeleteFunc(slices.Clone(entries), func(e *bookkeeping.Entry) bool { return !present.doubts(e) })
	if err := d.store.ReadWhole(doubted); err != nil {
		return reading{}, err
	}
	losses, err := d.losses(present, entries...)
	if err != nil {
		return reading{}, err
	}
	standing := reading{Standing: applier.Standing{Checkpoint: position}, lost: identities{}}
	for _, e := range entries {
		lost := losses[e.ID] != ""
		moving := slices.ContainsFunc(intended, func(other bookkeeping.Entry) bool { return other.ID == e.ID })
		if lost && !moving {
			standing.Missing = append(standing.Missing, e.ID)
			standing.lost[e.ID] = e.Identity
		} else if lost || e.IsIncomplete() {
			standing.Staged = append(standing.Staged, e.ID)
		}
	}
	return standing, nil
}
