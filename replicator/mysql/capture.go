package mysql

import (
	"context"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"

	"rowrelay/replicator"
	"rowrelay/replicator/internal/readers"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/schema"
)

const (
	// askEvery spaces the questions to the log. The server's heartbeats end the
	// wait for an event, so that one goroutine does all the work.
	askEvery = 20 * time.Millisecond
	// saveEvery spaces the commits that only move the position.
	saveEvery = time.Second
	// lookEvery spaces the looks at the binlog's head that nothing else has asked for.
	lookEvery = 5 * time.Second
)

// capture is one run of a source.
type capture struct {
	server  *server
	options replicator.Options
	state   replicator.State
	reader  uuid.UUID // names the log to the server
	log     *journal
	history *history.History
	stream  *binlog.Stream
	copier  *copier
	slicer  *slicer
	lookout *lookout
	readers *readers.Pool

	// at is the last boundary that the stream has passed, and saved the last one
	// that the log was given. lastCommit <= at is where a transaction last ended.
	at         position
	saved      binlog.Point
	lastCommit binlog.Point
	encoded    []byte

	txn    transaction
	undone []span // what to leave out of the transaction that is being read again
	tables tableMaps
	images images
	// cascaded are the tables whose cascades were left out of the log, since their first copy had yet to begin.
	cascaded map[schema.TableID]bool
	// unread is that of the stored memo.
	unread []schema.Name
	gaps   gapWatch

	// Each head is where the binlog ended at some time. It is zero once reached.
	startHead, barrierHead binlog.Point
	barrier                uint64

	// These are when the chores of attend were last done.
	asked, savedAt, forgot, looked, reviewed time.Time
}

func newCapture(server *server, options replicator.Options, log replicator.Host) *capture {
	state := log.Resume()
	c := &capture{
		server: server, options: options, state: state, log: newJournal(log, state),
		reader: readerOf(state), readers: readers.New(log), cascaded: map[schema.TableID]bool{}, looked: time.Now(),
	}
	c.log.origin = func() (*schema.Origin, uint64) { return c.origin(), c.txn.offset }
	c.lookout = &lookout{server: server, log: log, readers: c.readers}
	c.copier, c.slicer = newCopier(c), &slicer{capture: c}
	return c
}

func readerOf(state replicator.State) uuid.UUID { return uuid.NewSHA1(uuid.Nil, []byte(state.Log)) }

func (c *capture) close() {
	c.copier.close()
	if c.stream != nil {
		c.stream.Close()
	}
}

func (c *capture) run(ctx context.Context) error {
	for {
		copied, err := c.attend(ctx)
		if err != nil {
			return err
		}
		if copied {
			continue
		}
		if sent, err := c.stream.Await(&c.slicer.alarm); err != nil {
			return fmt.Errorf("read the binlog after %s: %w", c.at.Point, err)
		} else if !sent {
			c.asked = time.Time{}
		} else if err := c.advance(ctx); err != nil {
			return err
		}
	}
}

// advance reads one transaction, or one event outside any.
func (c *capture) advance(ctx context.Context) error {
	for {
		event, err := c.stream.Next()
		if isGone(err) {
			return c.lost(fmt.Errorf("after %s, %w", c.at.Point, err))
		} else if err != nil {
			return fmt.Errorf("read the binlog after %s: %w", c.at.Point, err)
		}
		if err := c.handle(ctx, event); err != nil {
			return fmt.Errorf("at %s: %w", c.stream.Place().Point, err)
		}
		// A rotation only names the next file. That file's first event tells it from others of its name.
		if !c.txn.open && event.Type != replication.ROTATE_EVENT {
			c.at.Place = c.stream.Place()
			c.lookout.passed(c.at.Point)
			return nil
		}
	}
}

// advanceTo reads up to a boundary.
func (c *capture) advanceTo(ctx context.Context, point binlog.Point) error {
	for c.at.Before(point) {
		if err := c.advance(ctx); err != nil {
			return err
		}
	}
	return nil
}

// save commits at the position.
func (c *capture) save() error {
	if !c.at.Before(c.at.doubt) {
		c.at.doubt = binlog.Point{}
	}
	c.encoded, c.saved = c.at.append(c.encoded[:0]), c.at.Point
	c.slicer.note(c.encoded, c.lastCommit)
	return c.log.Commit(c.encoded)
}

// reached reports, once, that the stream has got to a head.
func (c *capture) reached(head *binlog.Point) bool {
	if head.File == "" || c.at.Before(*head) {
		return false
	}
	*head = binlog.Point{}
	return true
}

// attend does what is due between transactions, and reports whether it made a copy.
func (c *capture) attend(ctx context.Context) (copied bool, err error) {
	if c.reached(&c.startHead) {
		if err := c.caughtUp(ctx); err != nil {
			return false, err
		}
	}
	if c.startHead.File == "" && !c.log.dirty {
		if err := c.log.RunPending(); err != nil {
			return false, err
		}
	}
	now := time.Now()
	due := now.Sub(c.asked) >= askEvery
	if due && c.barrierHead.File == "" {
		if barrier := c.log.Barrier(); barrier != c.barrier {
			c.barrier = barrier
			if c.barrierHead, err = c.head(ctx); err != nil {
				return false, err
			}
		}
	}
	if c.startHead.File == "" && c.reached(&c.barrierHead) {
		if err := c.watchForGap(ctx); err != nil {
			return false, err
		}
		if err := c.reviewLacks(ctx); err != nil {
			return false, err
		}
		if err := c.save(); err != nil {
			return false, err
		}
		if err := c.log.Reached(c.barrier); err != nil {
			return false, err
		}
	}
	if !due {
		return false, nil
	}
	if err := c.keepUp(ctx, now); err != nil {
		return false, err
	}
	if c.startHead.File == "" {
		copied, err = c.copier.attend(ctx)
	}
	if !copied {
		c.asked = time.Now()
	}
	return copied, err
}

// keepUp saves a position that has moved, at once if the file that the saved one
// is in may soon be purged. It also looks for a reset of the binlog.
func (c *capture) keepUp(ctx context.Context, now time.Time) error {
	if c.saved != c.at.Point && (c.saved.File != c.at.File || now.Sub(c.savedAt) >= saveEvery) {
		c.savedAt = now
		if err := c.save(); err != nil {
			return err
		}
	}
	if now.Sub(c.forgot) >= saveEvery {
		c.forgot = now
		clear(c.log.marked)
	}
	if c.startHead.File == "" && now.Sub(c.reviewed) >= lookEvery {
		if err := c.reviewLacks(ctx); err != nil {
			return err
		}
	}
	if now.Sub(c.gaps.looked) >= sightEvery {
		if err := c.watchForGap(ctx); err != nil {
			return err
		}
	}
	if now.Sub(c.looked) < lookEvery {
		return nil
	}
	_, err := c.head(ctx)
	return err
}

// caughtUp runs when the stream has reached what was the head at the start.
func (c *capture) caughtUp(ctx context.Context) error {
	c.at.byGTID = false
	c.tables.outdate()
	if err := c.leaveGap(ctx); err != nil {
		return err
	}
	if err := c.history.Discover(ctx, c.server.db); err != nil {
		return err
	}
	if c.state.Position != nil {
		if err := c.completeDefinitions(ctx); err != nil {
			return err
		}
	}
	return c.save()
}

// head returns where the binlog ends now.
func (c *capture) head(ctx context.Context) (binlog.Point, error) {
	c.looked = time.Now()
	head, err := c.server.head(ctx)
	if err == nil && head.Before(c.at.Point) {
		// The next start finds out whether this is a reset or another server.
		err = fmt.Errorf("the binlog now ends at %s, before the position %s", head.Point, c.at.Point)
	}
	return head.Point, err
}
