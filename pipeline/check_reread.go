package pipeline

import (
	"context"
	"time"

	"rowrelay/applier"
	"rowrelay/schema"
)

// rereadTime is what a sample gives the targets to read tables again.
const rereadTime = 10 * time.Second

// rereading implements [applier.Rows].
type rereading struct {
	*sampling
	ctx     context.Context
	end     time.Time
	checkup *Checkup
}

func (s *sampling) reread(ctx context.Context) {
	end := time.Now().Add(rereadTime)
	for _, trial := range s.trials {
		if rereader, is := trial.RowCheck.(applier.Rereader); is {
			trial.checkup.addUnlessExplained(rereader.Reread(ctx, &rereading{s, ctx, end, trial.checkup}))
		}
	}
}

func (r *rereading) IsWhole(table *schema.Table) bool { return r.whole[table.ID] }

func (r *rereading) Read(table *schema.Table, emit func([]schema.Row) error) (whole bool, refusal error) {
	defer func() {
		if !whole && r.isLate() {
			r.checkup.warn([]string{"the sample's time ran out before all foreign keys and all rows that the target has were tried; use --scan"})
		}
	}()
	if r.isLate() || !r.connect(r.ctx) {
		return false, nil
	}
	whole, err := r.read(r.ctx, table, r.end, func(rows []schema.Row) {
		if refusal == nil {
			refusal = emit(rows)
		}
	})
	r.noteUnread(table, err)
	return whole && refusal == nil, refusal
}

func (r *rereading) isLate() bool { return !r.Scan && time.Now().After(r.end) }
