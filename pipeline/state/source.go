package state

import (
	"time"

	"rowrelay/schema"
)

// Source is the source's record.
type Source struct {
	Identity    string         `json:"identity,omitempty"`
	LastTableID schema.TableID `json:"last_table_id,omitempty"`
	// MayStartOver is a resync's permission to give up the position, should the source no longer have it.
	MayStartOver bool `json:"may_start_over,omitempty"`
	// StartedOver says that a position has been given up, so that a connector's offset no longer counts.
	StartedOver bool `json:"started_over,omitempty"`
	// TakesOver is the user's permission to replace another log's slot. It lasts until the source is first read to its head.
	TakesOver bool `json:"takes_over,omitempty"`
	// WentBack is the finding that the source has another history than the log, and Cure says what to do about it.
	// It is stored until a resync, since the source may grow past the position that shows it.
	WentBack string `json:"went_back,omitempty"`
	Cure     string `json:"cure,omitempty"`
	// CaughtUpAt is a recent time up to which the log had all that the source had committed.
	CaughtUpAt time.Time `json:"whole,omitzero"`
	// LastTrimmedAt is when the last trimmed change was committed, in microseconds. It is 0 if there is none, or else may be [UnknownTime].
	LastTrimmedAt int64 `json:"forgotten_time,omitempty"`
}

// UnknownTime is the time of changes that were trimmed without being read.
const UnknownTime = -1

// StartOver gives up a position that the source no longer has, with its prepared transactions. Every target gets every table again.
func (e *Edit) StartOver(prepared []string, reason string) {
	e.source.MayStartOver = false
	e.source.StartedOver = true
	e.source.WentBack = ""
	e.source.Cure = ""
	e.raw.Deletes = append(e.raw.Deletes, e.s.keys.SourcePosition())
	for _, log := range prepared {
		e.DropPrepared(log)
	}
	for _, table := range e.LiveTables() {
		e.MarkStale(table.ID, reason)
		for target := range e.Targets() {
			e.CopyAgain(target.ID, table.ID, reason)
		}
	}
}

// Resync asks for new copies of some tables, for one target or, if only is empty, for all.
// A resync of all tables also permits giving up a history that has been lost.
func (e *Edit) Resync(only string, tables []*schema.Table, allTables bool) {
	if allTables && only == "" {
		e.source.MayStartOver = true
	}
	for target := range e.Targets() {
		if only != "" && only != target.ID {
			continue
		}
		for _, table := range tables {
			e.CopyAgain(target.ID, table.ID, "a resync was asked for")
			e.changeTable(target.ID, table.ID, func(t *TargetTable) { t.Gap = "" })
		}
		if allTables {
			e.ChangeTarget(target.ID, func(t *Target) {
				t.Ahead = false
				t.MayStartOver = t.Can.KeepsCheckpoint
			})
		}
	}
}

// AllowTakeOver lets one target replace what another log has left behind or, if only is empty, all targets and the source.
func (e *Edit) AllowTakeOver(only string) {
	if only == "" {
		e.source.TakesOver = true
	}
	for target := range e.Targets() {
		if only == "" || only == target.ID {
			e.ChangeTarget(target.ID, func(t *Target) { t.TakesOver = true })
		}
	}
}
