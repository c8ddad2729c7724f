package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/advice"
	"rowrelay/replicator/postgres/internal/publication"
	"rowrelay/replicator/postgres/internal/session"
	"rowrelay/replicator/postgres/internal/slot"
	"rowrelay/replicator/postgres/internal/stored"
)

// start checks the source, resumes the slot or makes one with its first copy, and starts the stream.
// Until startPolling, it is the only user of the shared connection.
func (c *capture) start(ctx context.Context, state replicator.State) error {
	earlier, err := c.identify(ctx, state)
	if err != nil {
		return err
	}
	sender, err := session.ConnectSender(ctx, c.config)
	if err != nil {
		return err
	}
	defer pgdb.Close(sender) // which does nothing once the stream has taken it over
	server, err := pglogrepl.IdentifySystem(ctx, sender.PgConn())
	if err != nil {
		return err
	}
	var confirmed pglogrepl.LSN
	if state.Position == nil {
		c.at.Timeline = uint32(server.Timeline)
		err = c.begin(ctx, sender, earlier, state)
		confirmed = c.at.LSN
	} else {
		confirmed, err = c.resume(ctx, sender, server, state.Position)
	}
	if err != nil {
		return err
	}
	return c.stream.Start(ctx, sender, c.at, confirmed, c.history.Recall)
}

// identify checks the server, and tells the host which database this is. It returns the metadata that the log had, if any.
func (c *capture) identify(ctx context.Context, state replicator.State) (earlier stored.Metadata, err error) {
	conn := c.shared.Unlocked()
	if err := slot.CheckServer(ctx, conn); err != nil {
		return earlier, err
	}
	c.meta.Identity, err = pgdb.Identity(ctx, conn)
	if err == nil && state.Metadata != nil {
		earlier, err = stored.ParseMetadata(state.Metadata)
	}
	if err == nil && state.Position != nil {
		err = checkUnchanged(earlier, c.meta, c.options.Pipeline)
	}
	if err != nil {
		return earlier, err
	}
	// The host looks at its targets, which may ask the source about themselves.
	c.provider.Attach(ctx, c.shared, c.pool)
	defer c.provider.Detach()
	return earlier, c.host.Identify(c.meta.Identity)
}

// checkUnchanged refuses to resume in another database, or through another slot or publication.
func checkUnchanged(earlier, now stored.Metadata, pipeline string) error {
	resync := advice.Resync(pipeline)
	switch {
	case earlier.Identity != now.Identity:
		cause := fmt.Errorf("this pipeline's data folder was made for another source: %s, not %s (system identifier/database)",
			earlier.Identity, now.Identity)
		return advice.Lost(cause,
			"correct the URL, or use another --name or --data-dir; if this database replaces that one, as after pg_upgrade, "+resync)
	case earlier.Slot != now.Slot:
		cause := fmt.Errorf("this pipeline reads the slot %s, not %s", earlier.Slot, now.Slot)
		return advice.Lost(cause, "change the setting back, or "+resync)
	case earlier.Publication != now.Publication:
		cause := fmt.Errorf("this pipeline reads the publication %s, not %s", earlier.Publications()[0], now.Publications()[0])
		return advice.Lost(cause, "change the setting back, or "+resync)
	}
	return nil
}

// resume makes sure that the slot can go on from the log's position, and returns
// the position that the slot has confirmed. The stream itself checks the rest of the history.
func (c *capture) resume(ctx context.Context, sender *pgx.Conn, server pglogrepl.IdentifySystemResult, position []byte,
) (confirmed pglogrepl.LSN, err error) {
	pipeline := c.options.Pipeline
	c.at, err = stored.ParsePosition(position)
	if err != nil {
		return 0, err
	}
	if err := slot.CheckTimeline(ctx, sender, server, c.at, pipeline); err != nil {
		return 0, err
	}
	c.at.Timeline = uint32(server.Timeline)
	c.logged = c.at.LSN
	if err := slot.Evict(ctx, c.shared.Unlocked(), c.meta); err != nil {
		return 0, err
	}
	found, err := slot.Read(ctx, c.shared, c.meta)
	if err != nil {
		return 0, err
	}
	if err := found.CheckHasPosition(c.at, pipeline); err != nil {
		return 0, err
	}
	view, err := c.catalogs.Refresh(ctx)
	if err != nil {
		return 0, err
	}
	if err := publication.CheckExist(view.Catalog, c.meta, pipeline); err != nil {
		return 0, err
	}
	if err := c.exclusions.Check(view.Catalog); err != nil {
		return 0, err
	}
	c.startPolling(ctx)
	return found.Confirmed(), nil
}

// startPolling starts the goroutines that share the connection with the stream's, and offers it to the provider.
func (c *capture) startPolling(ctx context.Context) {
	c.provider.Attach(ctx, c.shared, c.pool)
	c.lag.SetRead(c.at.LSN)
	c.group.Go(func() error { return c.lag.Run(ctx) })
	c.group.Go(func() error { return c.poller.Run(ctx, c.wake) })
}
