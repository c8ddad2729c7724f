package verify

import (
	"context"
	"fmt"
	"time"

	"rowrelay/applier"
	"rowrelay/pipeline/backfill"
	"rowrelay/pipeline/internal/notify"
	"rowrelay/pipeline/internal/retryable"
	"rowrelay/pipeline/verify/rowdiff"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// readBoth reads the source, and then the target once that has all that the source's rows may show. It returns the target's checkpoint.
func (j *job) readBoth(ctx context.Context, f *follower, diff *rowdiff.Round, stored applier.TargetTable) (uint64, error) {
	if err := j.readSource(ctx, f.table, f.sorted, diff); err != nil {
		return 0, fmt.Errorf("read the source: %w", err)
	}
	j.show("waiting")
	head, err := j.headFor(ctx, f.table)
	if err != nil {
		return 0, err
	}
	if err := j.awaitLoaded(ctx, f.table.ID, head); err != nil {
		return 0, err
	}
	j.progress.Rows = 0
	checkpoint, err := stored.Scan(ctx, func(values []schema.Value) error {
		j.countRow("reading the target")
		return diff.Target(values)
	})
	if err != nil {
		return 0, fmt.Errorf("read the target: %w", err)
	}
	if checkpoint.Seq < head {
		return 0, retryable.Error("the target's checkpoint has gone back")
	}
	return checkpoint.Seq, nil
}

// headFor returns where the log ends once it has all that the source has committed to a table by now.
func (j *job) headFor(ctx context.Context, table *schema.Table) (uint64, error) {
	// Only a barrier makes the source look for the changes that its stream leaves out.
	if table.InsertsOnly {
		return j.options.Capture.AwaitHead(ctx)
	}
	session := j.session
	err := session.Scheduler().DoAtHead(ctx, func(replicator.Place) error { return session.Flush() })
	return j.options.State.End(), err
}

// readSource goes by chunks if the table is sorted, so that no snapshot stays open for long.
func (j *job) readSource(ctx context.Context, table *schema.Table, sorted bool, diff *rowdiff.Round) error {
	j.progress.Rows = 0
	j.progress.EstimatedRows = j.reader.Estimate(ctx, table)
	rate := j.request.Rate
	started := time.Now()
	pace := func() error {
		if rate == 0 {
			return nil
		}
		allowed := time.Duration(float64(j.progress.Rows) / float64(rate) * float64(time.Second))
		return notify.Sleep(ctx, time.Until(started.Add(allowed)))
	}

	var span replicator.Span
	if sorted {
		span.Limit = 8 * backfill.ChunkRows
	}
	if sorted && rate > 0 {
		span.Limit = min(span.Limit, max(1, rate/4))
	}
	for {
		rows := 0
		var lastKey schema.Row
		_, err := j.reader.Read(ctx, table, span, func(row schema.Row) error {
			j.countRow("reading the source")
			rows++
			if rows == span.Limit {
				lastKey = backfill.KeyOf(table, row)
			}
			// A table that is read in one piece is paced twenty times a second.
			if !sorted && rate > 0 && rows%max(1, rate/20) == 0 {
				if err := pace(); err != nil {
					return err
				}
			}
			return diff.Source(row)
		})
		if err != nil || lastKey == nil {
			return err
		}
		span.After = lastKey
		if err := pace(); err != nil {
			return err
		}
	}
}
