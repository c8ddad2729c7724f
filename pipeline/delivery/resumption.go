package delivery

import (
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// resumption finds where in the log a target goes on. One that is behind the log is copied again, since that loses nothing.
// One that is ahead of it shows that the data folder has lost changes, which the user must know.
type resumption struct {
	options  Options
	progress *progress
	edit     *state.Edit
}

// find returns the last record that the target doesn't need, given its checkpoint or nil.
func (r resumption) find(checkpoint *schema.Position) (uint64, error) {
	target := r.edit.Target(r.options.ID)
	switch {
	case !target.Can.KeepsCheckpoint:
		return r.progress.delivered.Load(), nil
	case checkpoint != nil && r.isAhead(target, *checkpoint) && !target.MayStartOver:
		return 0, errAhead
	case checkpoint != nil && r.canResume(target, *checkpoint):
		return checkpoint.Seq, nil
	}
	return r.startAfresh(target, checkpoint), nil
}

// isOutside reports whether the log has forgotten a checkpoint, or given it up.
func (r resumption) isOutside(target state.Target, checkpoint schema.Position) bool {
	return checkpoint == target.Abandoned || checkpoint.Seq < r.options.State.Bounds().Trimmed
}

// isAhead reports whether a checkpoint is of a history that this data folder doesn't have, and hasn't given up.
func (r resumption) isAhead(target state.Target, checkpoint schema.Position) bool {
	if r.isOutside(target, checkpoint) {
		return false
	}
	return checkpoint.Seq > r.progress.offered || !r.options.State.HasPosition(checkpoint)
}

func (r resumption) canResume(target state.Target, checkpoint schema.Position) bool {
	return !target.Detached && checkpoint.Seq > target.Joined && !r.isOutside(target, checkpoint) && !r.isAhead(target, checkpoint)
}

// startAfresh is for a database whose checkpoint is of no use.
func (r resumption) startAfresh(target state.Target, checkpoint *schema.Position) uint64 {
	reason := "the target has no checkpoint, so it is another database or was emptied"
	if checkpoint != nil && checkpoint.Seq > 0 {
		reason = "the target has gone back to before the log's start, as after a restore"
		if r.isAhead(target, *checkpoint) {
			reason = "the target was ahead of the data folder"
		}
		target.Abandoned = *checkpoint
	}
	switch {
	case target.Detached:
		reason = detachedReason
		target.Detached = false
	case target.Recorded == target.Joined:
		// The log still has all since the target joined, and that starts with a copy of each table.
		r.edit.ChangeTarget(target.ID, func(t *state.Target) { t.Abandoned = target.Abandoned })
		return target.Joined
	}
	r.options.Health.Logger().Warn("copying every table again: " + reason)
	return r.edit.Join(target, reason)
}
