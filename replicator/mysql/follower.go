package mysql

import (
	"context"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"

	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/replicator/mysql/internal/journal"
	"rowrelay/replicator/mysql/internal/position"
	"rowrelay/replicator/mysql/internal/resume"
	"rowrelay/replicator/mysql/internal/rows"
	"rowrelay/replicator/mysql/internal/server"
	"rowrelay/replicator/mysql/internal/wire"
	"rowrelay/schema"
)

const (
	// saveEvery spaces the commits that only move the position.
	saveEvery = time.Second
	// gapCheckEvery spaces the looks at the server's role as a replica.
	gapCheckEvery = time.Second
	// reviewEvery spaces the looks at the binlog's head and at the user's grants that nothing else has asked for.
	reviewEvery = 5 * time.Second
)

// follower reads the binlog into the log.
type follower struct {
	server   *server.Server
	opener   resume.Opener
	options  replicator.Options
	log      *journal.Journal
	registry replicator.Registry
	prepared replicator.Prepared
	monitor  replicator.Monitor
	// initial is the log's state at the start, with the metadata that was last stored.
	initial replicator.State

	stream  *binlog.Stream
	history *history.History
	rows    *rows.Writer
	txn     transaction
	// undone is what to leave out of the transaction that is being read again.
	undone []span

	// at is the last boundary that the stream has passed, and saved the last one
	// that the log was given. lastCommit <= at is where a transaction last ended.
	at         position.Position
	saved      binlog.Point
	lastCommit binlog.Point
	encoded    []byte
	progress   progress
	// startGoal is the head at the start, until the stream has caught up with it.
	startGoal goal

	// unread are the selected tables that the user may not read, as they were last stored in the metadata.
	unread []schema.Name
	gaps   gaps
	// last says when each periodic task was done.
	last struct{ save, forgetMarks, review, gapCheck, head time.Time }
}

// goal is where the binlog ended at some time, for the stream to reach. Its zero value is none.
type goal struct{ head binlog.Point }

func (g *goal) isSet() bool { return g.head.File != "" }

// take reports whether a stream that is at a point has reached the goal, and if so clears it.
func (g *goal) take(at binlog.Point) bool {
	if !g.isSet() || at.Before(g.head) {
		return false
	}
	*g = goal{}
	return true
}

// newFollower is given the [binlog.Request.Reader].
func newFollower(s *server.Server, reader uuid.UUID, options replicator.Options, host replicator.Host) *follower {
	state := host.Resume()
	f := &follower{
		server: s, opener: resume.NewOpener(s, reader, options.Pipeline), options: options,
		registry: host.Registry, prepared: host.Prepared, monitor: host.Monitor, initial: state,
	}
	f.log = journal.New(host.Log, state, f.origin)
	f.rows = rows.NewWriter(f.log, s.DB(), f.rememberUnread)
	f.last.head = time.Now()
	return f
}

func (f *follower) close() {
	if f.stream != nil {
		f.stream.Close()
	}
}

// await waits until an event is on its way, and reports false if the alarm comes first.
func (f *follower) await(alarm *wire.Alarm) (sent bool, err error) {
	sent, err = f.stream.Await(alarm)
	if err != nil {
		return false, fmt.Errorf("read the binlog after %s: %w", f.at.Point, err)
	}
	return sent, nil
}

// advance reads one transaction, or one event outside any.
func (f *follower) advance(ctx context.Context) error {
	for {
		event, err := f.stream.Next()
		if resume.IsGone(err) {
			return f.opener.Lost(fmt.Errorf("after %s, %w", f.at.Point, err))
		}
		if err != nil {
			return fmt.Errorf("read the binlog after %s: %w", f.at.Point, err)
		}
		if err := f.handle(ctx, event); err != nil {
			return fmt.Errorf("at %s: %w", f.stream.Place().Point, err)
		}
		// A rotation only names the next file. That file's first event tells it from others of its name.
		if !f.txn.open && event.Type != replication.ROTATE_EVENT {
			f.at.Place = f.stream.Place()
			f.progress.setRead(f.at.Point)
			return nil
		}
	}
}

// advanceTo reads up to a boundary.
func (f *follower) advanceTo(ctx context.Context, point binlog.Point) error {
	for f.at.Before(point) {
		if err := f.advance(ctx); err != nil {
			return err
		}
	}
	return nil
}

// save commits at the position.
func (f *follower) save() error {
	if !f.at.Before(f.at.ScanHead) {
		f.at.ScanHead = binlog.Point{}
	}
	f.encoded = f.at.Append(f.encoded[:0])
	f.saved = f.at.Point
	f.progress.setLogged(f.encoded, f.lastCommit)
	return f.log.Commit(f.encoded)
}

// adopt reads up to the point that a catalog is true at, and takes it for the definitions there. It leaves nothing uncommitted.
func (f *follower) adopt(ctx context.Context, catalog *history.Catalog, point binlog.Point, wanted func() []schema.TableID) error {
	if err := f.advanceTo(ctx, point); err != nil {
		return err
	}
	f.rows.Invalidate()
	if err := f.history.Adopt(catalog); err != nil {
		return err
	}
	f.rows.StaleDescendants(wanted())
	if !f.log.IsDirty() && f.saved == f.at.Point {
		return nil
	}
	return f.save()
}

// storeScanHead moves [position.Position.ScanHead] on to a point.
// A table that is renamed before there may have been copied from another.
func (f *follower) storeScanHead(point binlog.Point) error {
	if !f.at.Before(point) || !f.at.ScanHead.Before(point) {
		return nil
	}
	f.at.ScanHead = point
	return f.save()
}

// head returns where the binlog ends now. It fails if that is before the position.
func (f *follower) head(ctx context.Context) (binlog.Point, error) {
	f.last.head = time.Now()
	head, err := f.server.Head(ctx)
	if err == nil && head.Before(f.at.Point) {
		// The next start finds out whether this is a reset or another server.
		err = fmt.Errorf("the binlog now ends at %s, before the position %s", head.Point, f.at.Point)
	}
	return head.Point, err
}

// maintain does the periodic tasks that are due. It saves a position that has moved, at once if the
// file that the saved one is in may soon be purged. It also looks for new grants, a gap and a reset of the binlog.
func (f *follower) maintain(ctx context.Context, now time.Time) error {
	if f.saved != f.at.Point && (f.saved.File != f.at.File || now.Sub(f.last.save) >= saveEvery) {
		f.last.save = now
		if err := f.save(); err != nil {
			return err
		}
	}
	if now.Sub(f.last.forgetMarks) >= saveEvery {
		f.last.forgetMarks = now
		f.log.ForgetMarks()
	}
	if f.isCaughtUp() && now.Sub(f.last.review) >= reviewEvery {
		if err := f.reviewLacks(ctx); err != nil {
			return err
		}
	}
	if now.Sub(f.last.gapCheck) >= gapCheckEvery {
		if err := f.watchForGap(ctx); err != nil {
			return err
		}
	}
	if now.Sub(f.last.head) < reviewEvery {
		return nil
	}
	_, err := f.head(ctx)
	return err
}
