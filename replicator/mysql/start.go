package mysql

import (
	"context"

	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/replicator/mysql/internal/position"
	"rowrelay/replicator/mysql/internal/resume"
	"rowrelay/replicator/mysql/internal/server"
)

// open opens the binlog where the log ends, or at its head if the log has no position, and restores the schema history.
func (f *follower) open(ctx context.Context) error {
	head, err := f.server.Head(ctx)
	if err != nil {
		return f.noteGap(err)
	}
	replica, err := f.server.CheckComplete(ctx, head)
	if err != nil {
		return f.noteGap(err)
	}
	f.gaps = findGaps(f.initial, f.server.Info(), replica)
	f.startGoal = goal{head: head.Point}
	f.stream, err = f.openStream(ctx, head)
	if err != nil {
		return err
	}
	f.progress.setRead(f.at.Point)
	if err := f.remember(); err != nil {
		return err
	}
	return f.restoreHistory(ctx)
}

func (f *follower) openStream(ctx context.Context, head server.Head) (*binlog.Stream, error) {
	if f.initial.Position != nil {
		return f.resume(ctx)
	}
	if f.continuesHandover() {
		return f.opener.AfterHandover(ctx, &f.at, f.initial.Handover.From, head)
	}
	return f.opener.AtHead(ctx, &f.at, head)
}

// continuesHandover reports whether it is known where another reader has stopped.
func (f *follower) continuesHandover() bool {
	return f.initial.Handover != nil && f.initial.Handover.From.File != ""
}

func (f *follower) resume(ctx context.Context) (*binlog.Stream, error) {
	stored, err := parseMetadata(f.initial.Metadata)
	if err != nil {
		return nil, err
	}
	f.unread = stored.Unread
	f.at, err = position.Parse(f.initial.Position)
	if err != nil {
		return nil, err
	}
	return f.opener.Resume(ctx, &f.at, resume.Source{Identity: stored.Identity, Database: stored.Database})
}

// restoreHistory sets the history back to the last commit.
func (f *follower) restoreHistory(ctx context.Context) (err error) {
	options := history.Options{Database: f.server.Info().Database, Filter: f.options.Filter, Unread: f.unread}
	f.history, err = history.Restore(ctx, f.server.DB(), historyLog{Log: f.log, Monitor: f.monitor}, options, f.log.LastState())
	if err != nil {
		return err
	}
	f.progress.history.Store(f.history)
	f.rows.SetHistory(f.history)
	return nil
}

type historyLog struct {
	replicator.Log
	replicator.Monitor
}

// start checks the tables, and makes the first commit.
func (f *follower) start(ctx context.Context, copies replicator.Scheduler) error {
	if err := f.checkTables(ctx); err != nil {
		return err
	}
	if f.initial.Position == nil {
		return f.defineAll(ctx, copies)
	}
	if !f.at.ByGTID {
		f.lastCommit = f.at.Point
	}
	if f.gaps.pending {
		f.staleAll(reasonGap)
	}
	return f.save()
}

func (f *follower) adoptWholeCatalog(ctx context.Context) error {
	catalog, err := f.history.Read(ctx, f.server.DB(), nil)
	if err != nil {
		return err
	}
	return f.history.Adopt(catalog)
}

// defineAll defines the tables as they are now, a little after the position. The
// stream brings any that are made meanwhile, and each copy reads its definition again.
func (f *follower) defineAll(ctx context.Context, copies replicator.Scheduler) error {
	handover := f.initial.Handover
	hadTables := len(f.initial.Tables) > 0
	if err := f.adoptWholeCatalog(ctx); err != nil {
		return err
	}
	if handover == nil && !hadTables {
		if err := f.refuseNewPipeline(); err != nil {
			return err
		}
	}
	// Chunks take no lock, but any table may come to need one, and the start is the time to say so.
	if handover == nil && !f.server.Info().MariaDB {
		if err := f.checkLocks(ctx); err != nil {
			return err
		}
	}
	if handover != nil && !handover.Copies(f.continuesHandover()) {
		for _, table := range f.history.Tables() {
			if err := replicator.Empty(f.log, table.Definition); err != nil {
				return err
			}
		}
	}
	if err := f.save(); err != nil {
		return err
	}
	if f.continuesHandover() || hadTables {
		return nil
	}
	for _, id := range copies.Wanted() {
		if !copies.Chunked(id) {
			f.log.AwaitFirstCopy(id)
		}
	}
	return nil
}

// isCaughtUp reports whether the stream has reached what was the head at the start.
func (f *follower) isCaughtUp() bool { return !f.startGoal.isSet() }

// finishCatchingUp does nothing until the stream reaches that head, nor afterwards. From there on the catalog is about
// as old as the history, and so can add what the binlog lacked.
func (f *follower) finishCatchingUp(ctx context.Context) error {
	if !f.startGoal.take(f.at.Point) {
		return nil
	}
	f.at.ByGTID = false
	f.rows.Invalidate()
	if err := f.closeGap(ctx); err != nil {
		return err
	}
	if err := f.history.Discover(ctx, f.server.DB()); err != nil {
		return err
	}
	if f.initial.Position != nil {
		if err := f.completeDefinitions(ctx); err != nil {
			return err
		}
	}
	return f.save()
}

// completeDefinitions has those tables read and copied again of which the catalog shows more than the log. An earlier
// release made such definitions under sql_select_limit, and so does DDL that is kept out of the binlog.
func (f *follower) completeDefinitions(ctx context.Context) error {
	suspects, err := f.history.Incomplete(ctx, f.server.DB())
	if err != nil || len(suspects) == 0 {
		return err
	}
	// The catalog may have been ahead of the stream. A table that any statement has changed since is no longer the same one.
	head, err := f.head(ctx)
	if err != nil {
		return err
	}
	if err := f.advanceTo(ctx, head); err != nil {
		return err
	}
	f.rows.Invalidate()
	return f.history.Complete(ctx, f.server.DB(), suspects, "its definition lacked columns or keys that the source has")
}
