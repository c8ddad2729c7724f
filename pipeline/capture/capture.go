// Package capture runs a pipeline's source into its log, through any failure of the source.
//
// Each connection to the source is a [Session], which gives the source its [replicator.Host].
// A [Capture] outlasts them, and knows how far the source has been read.
package capture

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"rowrelay/pipeline/backfill"
	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/health"
	"rowrelay/pipeline/state"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// Options are what a capture works with.
type Options struct {
	State  *state.State
	Log    *changelog.Log
	Health *health.Health
	// Delivered returns the last record that a target has.
	Delivered func(target string) uint64

	// Open makes the source, with its settings resolved anew.
	Open func() (replicator.Source, error)
	// Handover returns how to start in the place of another reader, or nil.
	Handover func() *replicator.Handover
	// StartsOver reports whether a lost position may be given up without a resync.
	StartsOver func() bool
	// Accepted is as in [replicator.State].
	Accepted []replicator.Exclusion

	// BeforeFirstStart may refuse a new pipeline, given the source's identity, before the source is changed.
	BeforeFirstStart func(ctx context.Context, identity string) error
	// OnConnected is called whenever the source shows that it has passed its checks.
	OnConnected func()
	// OnUnlogged is called within the edit which says that the log lacks changes of a table after a record.
	OnUnlogged func(e *state.Edit, table *schema.Table, after uint64)
	// Explain may add a cure to a failure. Abort is offered the result, and reports whether that has ended the pipeline.
	Explain func(error) error
	Abort   func(error) bool
}

// Capture is safe for concurrent use.
type Capture struct {
	options  Options
	state    *state.State
	log      *changelog.Log
	health   *health.Health
	copies   backfill.Progress
	barriers barriers
	lag      lagMeter

	// source is the latest session's source, and session the latest that has got as far as to stream.
	source  atomic.Pointer[replicator.Source]
	session atomic.Pointer[Session]
	// uncaptured is why the source can't capture some selected tables, or nil.
	uncaptured atomic.Pointer[error]
	resyncs    atomic.Uint64
}

// New returns a capture that hasn't started.
func New(options Options) *Capture {
	c := &Capture{options: options, state: options.State, log: options.Log, health: options.Health}
	c.barriers.requested.Store(1)
	c.lag.latest.Store(&sample{caughtUpAt: cmp.Or(c.state.Source().CaughtUpAt, time.Now())})
	return c
}

// Run captures until ctx ends.
func (c *Capture) Run(ctx context.Context) {
	appender := c.log.Appender()
	for ctx.Err() == nil {
		resyncs := c.resyncs.Load()
		failure := c.runSession(ctx)
		appender.Rollback()
		if err := appender.Flush(ctx); err != nil || ctx.Err() != nil {
			return
		}
		if errors.Is(failure, replicator.ErrPositionLost) && (c.state.Source().MayStartOver || c.options.StartsOver()) {
			if err := c.startOver(); err != nil {
				return
			}
			continue
		}
		if err := c.storeWentBack(failure); err != nil {
			return
		}
		failure = c.options.Explain(failure)
		if c.options.Abort(failure) {
			return
		}
		// A resync is what a held source waits for, so it ends the pause.
		pause, cancel := context.WithTimeout(ctx, c.health.Fail(failure))
		_ = c.state.Changed().Await(pause, func() bool { return c.resyncs.Load() != resyncs })
		cancel()
	}
}

func (c *Capture) runSession(ctx context.Context) error {
	if err := wentBackError(c.state.Source()); err != nil {
		return err
	}
	source, err := c.options.Open()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	session, err := c.newSession(ctx, source)
	if err != nil {
		return err
	}
	c.source.Store(&source)
	c.health.ClearWarnings()
	c.lag.forgetSamples()
	err = source.Capture(ctx, session.host)
	cancel()
	session.scheduler.Wait()
	return err
}

// NoteResync ends the pause of a source that is held, after a resync has been stored.
func (c *Capture) NoteResync() {
	// A source that still has its position answers the barrier, which withdraws the permission to start over.
	c.barriers.requested.Add(1)
	c.resyncs.Add(1)
	c.state.Changed().Raise()
}

// Source returns the latest session's source, which can lend its connections, or else a new one.
func (c *Capture) Source() (replicator.Source, error) {
	if source := c.source.Load(); source != nil {
		return *source, nil
	}
	return c.options.Open()
}

// NewSource returns one that shares nothing with a session.
func (c *Capture) NewSource() (replicator.Source, error) { return c.options.Open() }

// Session returns the latest that has streamed, or nil. There is one once [Capture.AwaitHead] has returned.
func (c *Capture) Session() *Session { return c.session.Load() }

// Health returns the source's error and warnings.
func (c *Capture) Health() *health.Health { return c.health }

// IsFailing reports whether the source has an error.
func (c *Capture) IsFailing() bool { return c.health.IsFailing() }

// HasStreamed reports whether the source has got as far as to follow its log, in this run.
func (c *Capture) HasStreamed() bool { return c.HasReachedHead() || c.lag.capturedAt.Load() != 0 }

// Copies returns how far tables have been read.
func (c *Capture) Copies() *backfill.Progress { return &c.copies }

// Uncaptured returns why some selected tables can't be captured, or nil. No target is in step until then.
func (c *Capture) Uncaptured() error {
	if err := c.uncaptured.Load(); err != nil {
		return *err
	}
	return nil
}

// Place returns how far the source's own log has been read for good, if that is known.
func (c *Capture) Place() (place replicator.Place, known bool) {
	source := c.source.Load()
	position := c.log.Appender().Position()
	if source == nil || position == nil {
		return place, false
	}
	place, err := (*source).Locate(position)
	return place, err == nil
}
