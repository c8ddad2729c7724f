package postgres

import (
	"context"
	"time"

	"github.com/jackc/pglogrepl"

	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/history"
	"rowrelay/replicator/postgres/internal/scan"
	"rowrelay/replicator/postgres/internal/session"
)

// chunker is a capture's [replicator.Chunker]. It adds the stream's side to the reading that package scan does.
type chunker struct {
	*scan.Chunks
	scan.Order
	wake func()

	// The rest is for watermarks, which are called on the stream's goroutine.
	shared   *session.Shared
	catalogs *catalog.Cache
	history  *history.History
	// read is how far the stream has been read.
	read *pglogrepl.LSN
	// view was asked for at viewAt, and serves all watermarks that are older.
	view   *catalog.View
	viewAt time.Time
}

func (c *capture) newChunker() *chunker {
	return &chunker{
		Chunks:   scan.NewChunks(c.config, c.pool, c.provider, c.catalogs, &c.unseen),
		Order:    scan.Order{Encoding: c.shared.Encoding()},
		wake:     c.wake,
		shared:   c.shared,
		catalogs: c.catalogs,
		history:  c.history,
		read:     &c.at.LSN,
	}
}

func (c *chunker) Wake() { c.wake() }

func (c *chunker) Head(context.Context) (replicator.Watermark, error) {
	asked := time.Now()
	var view *catalog.View
	return func(ctx context.Context) (replicator.Place, bool, error) {
		if view == nil {
			if err := c.refreshSince(ctx, asked); err != nil {
				return replicator.Place{}, false, err
			}
			view = c.view
		}
		passed := view.Head <= *c.read && c.history.Reflects(view)
		return replicator.Place{LSN: uint64(*c.read)}, passed, nil
	}, nil
}

// refreshSince makes c.view later than a time, and sees to it that the stream can reach that view.
func (c *chunker) refreshSince(ctx context.Context, asked time.Time) (err error) {
	if c.viewAt.After(asked) {
		return nil
	}
	c.viewAt = time.Now()
	c.view, err = c.catalogs.Refresh(ctx)
	if err != nil || c.view.Head <= *c.read {
		return err
	}
	return c.shared.FlushWAL(ctx, c.view.Head)
}
