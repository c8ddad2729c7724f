package state

import (
	"math/rand/v2"
	"slices"
	"time"

	"rowrelay/pipeline/internal/kv"
	"rowrelay/schema"
)

// epochs tell one history of a log from another. A restored data folder gives old numbers to new records, and
// can't know that it does. So each run of a pipeline writes under an epoch of its own, and others
// know a record by both its epoch and its number: in an event's id, and in a database's checkpoint.
type epochs []epoch

// epoch covers the records past After, up to where the next begins.
type epoch struct {
	After uint64 `json:"after"`
	ID    uint64 `json:"id"`
}

// at returns a record's epoch, unless the record is older than all of them.
func (all epochs) at(seq uint64) (id uint64, known bool) {
	for _, e := range slices.Backward(all) {
		if seq > e.After {
			return e.ID, true
		}
	}
	return 0, false
}

// next begins an epoch at the log's end. It forgets those that have no record, or none from trimmed on.
//
// Its id is the time in microseconds, which is later than that of any run that a backup has missed. If the
// clock has gone back, ids must still rise, and a random step keeps two runs from one backup apart.
func (all epochs) next(trimmed, end uint64, now time.Time) epochs {
	id := uint64(max(now.UnixMicro(), 1<<32)) // the store's own are smaller
	if len(all) > 0 && id <= all[len(all)-1].ID {
		id = all[len(all)-1].ID + 1 + rand.Uint64N(1<<32)
	}
	kept := slices.DeleteFunc(slices.Clone(all), func(e epoch) bool { return e.After >= end })
	for len(kept) > 1 && kept[1].After < trimmed {
		kept = kept[1:]
	}
	return append(kept, epoch{After: end, ID: id})
}

// BeginEpoch must be called before anything else reads the state or appends to its log.
func (e *Edit) BeginEpoch() {
	s := e.s
	s.epochs = s.epochs.next(s.Bounds().Trimmed, s.End(), time.Now())
	e.Put(s.keys.epochs(), kv.Encode(s.epochs))
}

// ForgiveRecovery lets the databases start over after "cluster recover", whose user knows that changes were lost.
// A recovery shows as a new epoch of the store's own at the log's end.
func (e *Edit) ForgiveRecovery() {
	log := e.s.keys.Log()
	if e.s.store.EpochAt(log, e.End()) == e.s.store.EpochAt(log, e.End()+1) {
		return
	}
	for target := range e.Targets() {
		e.ChangeTarget(target.ID, func(t *Target) { t.MayStartOver = t.Can.KeepsCheckpoint })
	}
}

// EpochAt returns the epoch in which a record was, or will be, written. Records of format 1 have the store's.
func (s *State) EpochAt(seq uint64) uint64 {
	id, known := s.epochs.at(seq)
	if !known {
		return uint64(s.store.EpochAt(s.keys.Log(), seq))
	}
	return id
}

// HasPosition reports whether a position is one of this log's history. It must not be before the trimmed one.
func (s *State) HasPosition(position schema.Position) bool {
	return position.Seq <= s.End() && position.Epoch == s.EpochAt(position.Seq)
}
