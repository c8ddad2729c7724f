package capture

import (
	"bytes"
	"context"
	"time"

	"rowrelay/pipeline/backfill"
	"rowrelay/pipeline/state"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// host implements the parts of a session's [replicator.Host] that lie outside transactions.
type host struct {
	*backfill.Scheduler
	ctx     context.Context
	capture *Capture
	session *Session
	source  replicator.Source
	resume  replicator.State
	// announced says that OnConnected has been called for the stream.
	announced bool
}

func (h *host) Resume() replicator.State { return h.resume }

func (h *host) Identify(identity string) error {
	options := h.capture.options
	if h.resume.Metadata == nil {
		if err := options.BeforeFirstStart(h.ctx, identity); err != nil {
			return err
		}
	}
	return options.State.Update(func(e *state.Edit) {
		e.ChangeSource(func(source *state.Source) { source.Identity = identity })
		// Without a position the source starts at its head, past whatever has changed since.
		if h.resume.Position == nil {
			for _, table := range h.resume.Tables {
				options.OnUnlogged(e, table, options.Log.Appender().Last())
			}
		}
	})
}

func (h *host) Remember(metadata []byte) error {
	c := h.capture
	if h.resume.Metadata == nil {
		if footprint := h.source.Footprint(metadata); footprint != "" {
			c.health.Logger().Info(footprint)
		}
	}
	return c.state.Update(func(e *state.Edit) { e.Put(c.state.Keys().SourceMetadata(), bytes.Clone(metadata)) })
}

func (h *host) Offer(chunker replicator.Chunker) {
	h.session.chunker = chunker
	h.Scheduler.Offer(chunker)
	h.capture.session.Store(h.session)
}

func (h *host) Barrier() uint64 { return h.capture.barriers.requested.Load() }

func (h *host) Reached(barrier uint64) error {
	c := h.capture
	if err := h.session.Flush(); err != nil {
		return err
	}
	err := c.state.Update(func(e *state.Edit) {
		e.ChangeSource(func(source *state.Source) {
			source.MayStartOver = false
			source.TakesOver = false
		})
	})
	if err != nil {
		return err
	}
	h.EndPause()
	h.noteStreaming()
	c.barriers.reached.Store(&head{seq: c.state.End(), barrier: barrier, at: time.Now()})
	c.state.Changed().Raise()
	return nil
}

// noteChanges follows a transaction with row changes, which the source committed at a time.
func (h *host) noteChanges(committed time.Time) {
	h.capture.lag.noteCaptured(committed)
	h.noteStreaming()
}

// noteStreaming clears the source's error. While it has tables to copy, it may still be refused those.
func (h *host) noteStreaming() {
	if !h.announced && len(h.Wanted()) == 0 {
		h.announced = true
		h.capture.options.OnConnected()
	}
	h.capture.health.Recover()
}

func (h *host) Warn(key, text string) { h.capture.health.Warn(key, text) }

func (h *host) Lacks(err error) {
	if err != nil {
		err = h.capture.health.Mask().Error(err)
	}
	h.capture.uncaptured.Store(&err)
}

func (h *host) Estimate(table schema.TableID, rows int64) { h.capture.copies.SetEstimate(table, rows) }

func (h *host) ReportLag(seen replicator.LagSample) {
	h.capture.lag.add(seen, time.Now(), h.capture.state.Bounds().Bytes)
}
