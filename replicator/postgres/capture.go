package postgres

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/readers"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/excluded"
	"rowrelay/replicator/postgres/internal/history"
	"rowrelay/replicator/postgres/internal/lag"
	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/replicator/postgres/internal/publication"
	"rowrelay/replicator/postgres/internal/rows"
	"rowrelay/replicator/postgres/internal/scan"
	"rowrelay/replicator/postgres/internal/session"
	"rowrelay/replicator/postgres/internal/slot"
	"rowrelay/replicator/postgres/internal/snapshot"
	"rowrelay/replicator/postgres/internal/stored"
	"rowrelay/replicator/postgres/internal/stream"
)

// capture is one call of Capture or Check. It wires the parts together, and runs the stream's loop.
// Its fields belong to the goroutine that reads the stream, unless they are atomic.
type capture struct {
	options replicator.Options
	host    replicator.Host
	meta    stored.Metadata
	// group has the capture's goroutines.
	group *errgroup.Group

	config   *pgx.ConnConfig
	provider *session.Provider
	shared   *session.Shared
	pool     *readers.Pool
	// publishing is the connection of the publications' manager.
	publishing *session.Extra

	stream       *stream.Stream
	lag          *lag.Reporter
	catalogs     *catalog.Cache
	exclusions   *excluded.Tracker
	publications *publication.Manager
	poller       *publication.Poller
	history      *history.History
	evaluator    *rows.SourceEvaluator
	rows         *rows.Writer
	snapshots    *snapshot.Copier
	earlyWriters *scan.EarlyWriters
	unseen       scan.Unseen
	recopies     recopies
	// lastCommitted is when the last streamed transaction was committed.
	lastCommitted time.Time

	// at is how far the stream has been read. logged is the part of that which was committed to the log, at loggedAt.
	at       stored.Position
	logged   pglogrepl.LSN
	loggedAt time.Time
	// open is the transaction that is being read, if inTransaction.
	open          pgoutput.Transaction
	inTransaction bool
	nextTick      time.Time
	// woken brings the next tick forward.
	woken atomic.Bool
	// barrier is the latest one, and barrierSent says that the poller has it.
	barrier     publication.Barrier
	barrierSent bool
}

// Capture implements [replicator.Source].
func (s *source) Capture(ctx context.Context, host replicator.Host) error {
	state := host.Resume()
	c, err := s.connect(ctx, host, state)
	if err != nil {
		return err
	}
	defer c.close()
	demand, err := c.shared.Demand(ctx)
	if err != nil {
		return err
	}
	if err := c.pool.Admit(demand, state); err != nil {
		return err
	}
	if err := c.unseen.AddOpen(ctx, c.shared); err != nil {
		return err
	}
	host.Offer(c.newChunker())
	group, running := errgroup.WithContext(ctx)
	c.group = group
	defer s.provider.Detach()
	group.Go(func() error { return c.stream.Watch(running) })
	group.Go(func() error { return c.run(running, state) })
	err = s.provider.Explain(ctx, group.Wait())
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if fault.Of(err) != nil && state.Position != nil {
		c.lag.WarnOfStoppedSlot(ctx)
	}
	return err
}

// connect returns a capture with all its parts, which has changed nothing in the source's database.
func (s *source) connect(ctx context.Context, host replicator.Host, state replicator.State) (*capture, error) {
	saved, err := history.Restore(state.Tables)
	if err != nil {
		return nil, err
	}
	c := &capture{options: s.options, host: host, provider: s.provider, pool: readers.New(host)}
	c.meta = stored.Metadata{Version: stored.Version, Log: state.Log, Slot: s.options.Slot, Publication: s.options.Publication}
	c.config = session.Marked(s.config, c.meta.Mark())
	c.shared, err = openShared(ctx, c.config, c.meta, state)
	if err != nil {
		return nil, err
	}
	err = c.openExclusions(ctx, state, saved)
	if err == nil && s.options.CreatesPublication {
		c.meta, err = publication.ChooseOwner(ctx, c.shared, c.meta, state)
	}
	if err != nil {
		c.shared.Close()
		return nil, err
	}
	c.wire(saved)
	return c, nil
}

// openShared ends the connections of a node that froze or vanished, if they use up the limit. A WAL sender still gets in to do that.
func openShared(ctx context.Context, config *pgx.ConnConfig, meta stored.Metadata, state replicator.State) (*session.Shared, error) {
	shared, refusal := session.OpenShared(ctx, config)
	if !connlimit.IsRefusal(refusal) || state.Metadata == nil {
		return shared, refusal
	}
	simple := config.Copy()
	simple.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol // the only one that a WAL sender speaks
	sender, err := session.ConnectSender(ctx, simple)
	if err != nil {
		return nil, refusal
	}
	defer pgdb.Close(sender)
	if err := slot.Evict(ctx, sender, meta); err != nil {
		return nil, err
	}
	return session.OpenShared(ctx, config)
}

func (c *capture) openExclusions(ctx context.Context, state replicator.State, saved history.Saved) (err error) {
	var identity string
	if c.options.Filter.HasExclusions() {
		identity, err = pgdb.Identity(ctx, c.shared.Unlocked())
		if err != nil {
			return err
		}
	}
	earlier, _ := stored.ParseMetadata(state.Metadata) // the start refuses any that is damaged
	c.exclusions, err = excluded.Open(c.host, c.options.Filter, state, identity, saved.Exclusions(earlier.Identity))
	return err
}

// wire makes the remaining parts, once the names of the slot and the publications are final.
func (c *capture) wire(saved history.Saved) {
	// activity rises with each sign of life from the source.
	activity := new(atomic.Int64)
	c.stream = stream.New(stream.Config{
		Pipeline:   c.options.Pipeline,
		Metadata:   c.meta,
		Log:        c.host.Log,
		Connection: c.config,
		Shared:     c.shared,
		Provider:   c.provider,
		Activity:   activity,
	})
	c.lag = lag.NewReporter(c.host, c.shared, c.pool, c.meta.Slot, activity)
	c.catalogs = catalog.NewCache(c.shared, c.meta, c.options.Filter, c.exclusions)
	c.publishing = session.NewExtra(c.config, c.shared, c.pool)
	c.publications = publication.NewManager(publication.Config{
		Options:    c.options,
		Metadata:   c.meta,
		Monitor:    c.host.Monitor,
		Catalogs:   c.catalogs,
		Exclusions: c.exclusions,
		Conn:       c.publishing,
	})
	c.poller = publication.NewPoller(c.publications)
	c.history = history.New(saved, history.Config{
		Log:        c.host.Log,
		Catalogs:   c.catalogs,
		Exclusions: c.exclusions,
		Filter:     c.options.Filter,
		Database:   c.config.Database,
	})
	c.evaluator = rows.NewSourceEvaluator(c.config, c.shared, c.pool)
	c.rows = rows.NewWriter(c.host.Log, c.history, c.evaluator)
	c.snapshots = snapshot.NewCopier(snapshot.Config{
		Monitor:    c.host.Monitor,
		Connection: c.config,
		Shared:     c.shared,
		Pool:       c.pool,
		Catalogs:   c.catalogs,
		Activity:   activity,
	})
	c.earlyWriters = scan.NewEarlyWriters(c.shared, c.host.Monitor)
}

func (c *capture) close() {
	c.stream.Close()
	c.snapshots.Close()
	c.pool.Release()
	c.evaluator.Close()
	c.publishing.Close()
	c.shared.Close()
}
