package state

import (
	"context"
	"slices"
	"time"

	"rowrelay/applier"
	"rowrelay/pipeline/internal/kv"
	"rowrelay/schema"
	"rowrelay/wal"
)

// Target is a target's record.
type Target struct {
	// ID stays the same when the target is renamed.
	ID string `json:"name"`
	// Shape sums up the settings whose change calls for a new copy.
	Shape string               `json:"shape"`
	Can   applier.Capabilities `json:"can,omitzero"`
	// OnGap is set for a consumer: an event target whose rows rowrelay keeps equal to the source's.
	OnGap GapPolicy `json:"on_gap,omitempty"`

	// Joined is where the target last joined the log. It needs nothing before that.
	Joined uint64 `json:"joined"`
	// Recorded is the last record that the target is known to have. The log is trimmed behind it.
	Recorded uint64 `json:"recorded"`
	// Within is the last place in the middle of a cascade that an event target has reached. It counts while its Seq is Recorded.
	Within schema.Position `json:"within,omitzero"`
	// Abandoned is the last checkpoint that was found to be outside the log, which may grow past it.
	Abandoned schema.Position `json:"void,omitzero"`
	// Detached says that the log no longer waits for the target.
	Detached bool `json:"detached,omitempty"`

	// Ahead is the finding that the database has seen a later state of this log than the data folder has.
	// It is stored until a resync, since the log may grow past the position that shows it.
	Ahead bool `json:"ahead,omitempty"`
	// MayStartOver is a resync's permission to give up such a state. It lasts until the target next starts.
	MayStartOver bool `json:"may_start_over,omitempty"`
	// FenceOffset is added to each leader's fence, to pass those of a history that was given up.
	FenceOffset uint64 `json:"fence_offset,omitempty"`
	// TakesOver is the user's permission to take another log's tables, or to clear a consumer's.
	// It lasts until the target is next in step.
	TakesOver bool `json:"takes_over,omitempty"`

	// CaughtUpAt is a recent time up to which the target had all that the source had committed, or else when it was added.
	CaughtUpAt time.Time `json:"whole,omitzero"`
	// Verified is the last comparison of all its tables.
	Verified Verified `json:"verified,omitzero"`
}

// GapPolicy is what becomes of a table whose events leave changes out.
type GapPolicy string

// The table is sent again, or only named in the status.
const (
	ResendGaps GapPolicy = "resend"
	ReportGaps GapPolicy = "report"
)

// IsConsumer reports whether the target's events have to add up to the source's rows.
func (t Target) IsConsumer() bool { return t.OnGap != "" }

// storedTarget has format 1's one flag beside the capabilities, which a node of that format drops.
type storedTarget struct {
	Target
	Database bool `json:"database,omitempty"`
}

func (t Target) encode() []byte { return kv.Encode(storedTarget{t, t.Can.KeepsCheckpoint}) }

func (s storedTarget) decoded() Target {
	if s.Database && !s.Can.KeepsCheckpoint {
		s.Can = applier.Mirror
	}
	return s.Target
}

// TargetSettings is what the state has to know of a target's settings.
type TargetSettings struct {
	ID    string
	Can   applier.Capabilities
	Shape string
	// RejoinsOnShape makes even an event target start afresh when its Shape changes. Otherwise that must be from [applier.Names.Shape].
	RejoinsOnShape bool
	// OnGap counts unless the target skips to copies.
	OnGap GapPolicy
}

func (s TargetSettings) gapPolicy(can applier.Capabilities) GapPolicy {
	if can.SkipsToCopy {
		return ""
	}
	return s.OnGap
}

func (t Target) names() applier.Names { return applier.NamesIn(t.Shape) }

// ReconcileTargets adds, changes and removes targets, so that they are those of the settings.
func (e *Edit) ReconcileTargets(all []TargetSettings) {
	for target := range e.Targets() {
		if !slices.ContainsFunc(all, func(s TargetSettings) bool { return s.ID == target.ID }) {
			e.removeTarget(target.ID)
		}
	}
	for _, settings := range all {
		target, known := e.s.targets[settings.ID]
		if !known {
			target = Target{ID: settings.ID, Can: settings.Can, CaughtUpAt: time.Now().UTC()}
		}
		rejoins := target.Can.KeepsCheckpoint || settings.RejoinsOnShape
		if !known || rejoins && target.Shape != settings.Shape {
			target.Shape = settings.Shape
			e.Join(target, "the target's names have changed")
		}
		target.OnGap = settings.gapPolicy(target.Can)
		e.setGapPolicy(target.ID, target.OnGap)
		if target.Shape != settings.Shape {
			e.followNames(target, settings.Shape)
		}
	}
}

func (e *Edit) removeTarget(id string) {
	e.removedTargets = append(e.removedTargets, id)
	for _, deadLetter := range e.DeadLetters(id) {
		e.removedDeadLetters = append(e.removedDeadLetters, deadLetter.Key())
	}
}

// Reclassify stores a target's capabilities. It starts the target afresh if they
// change what it needs of the log, as when its URL has resolved to another kind.
func (e *Edit) Reclassify(settings TargetSettings) (joined uint64, changed bool) {
	target := e.Target(settings.ID)
	if target.Can.KeepsCheckpoint == settings.Can.KeepsCheckpoint && target.Can.SkipsToCopy == settings.Can.SkipsToCopy {
		e.ChangeTarget(target.ID, func(t *Target) { t.Can = settings.Can })
		return 0, false
	}
	target.Can = settings.Can
	target.OnGap = settings.gapPolicy(settings.Can)
	target.Detached = false
	return e.Join(target, "the target is of another kind now"), true
}

// Join stores a target's record, and starts it afresh at the log's end, which it returns.
func (e *Edit) Join(target Target, reason string) uint64 {
	target.Joined = e.End()
	target.Recorded = target.Joined
	e.targets[target.ID] = target
	for key := range e.s.targetTables {
		if key.target == target.ID {
			e.changeTable(key.target, key.table, func(t *TargetTable) { t.reset(reason) })
		}
	}
	return target.Joined
}

// RecordFinalPositions stores how far the event targets have come, by their ids, after the pipeline has stopped.
// The state may have missed a write that was cut short by then, so it stores only what such a write can't contradict.
func (s *State) RecordFinalPositions(ctx context.Context, delivered map[string]uint64) error {
	var write wal.Write
	for id, seq := range delivered {
		target := s.Target(id)
		if !target.Can.KeepsCheckpoint && seq > target.Recorded {
			target.Recorded = seq
			kv.Put(&write, s.keys.target(id), target.encode())
		}
	}
	if write.Puts == nil {
		return nil
	}
	return s.writer.Write(ctx, write)
}
