package mysql

import (
	"context"
	"fmt"

	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/readers"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/replicator/mysql/internal/scan"
	"rowrelay/replicator/mysql/internal/server"
	"rowrelay/replicator/mysql/internal/wire"
	"rowrelay/schema"
)

// chunker is a capture's [replicator.Chunker].
type chunker struct {
	server   *server.Server
	readers  *readers.Pool
	progress *progress
	alarm    *wire.Alarm
}

func (c *chunker) Sorts(definition *schema.Table) bool {
	return canChunk(c.progress.history.Load(), definition)
}

func canChunk(h *history.History, definition *schema.Table) bool {
	table := h.ByID(definition.ID)
	return table != nil && table.Transactional && scan.HasSortableKey(definition)
}

func (c *chunker) Wake() { c.alarm.Ring() }

func (c *chunker) Head(ctx context.Context) (replicator.Watermark, error) {
	head, err := c.server.Head(ctx)
	return func(context.Context) (replicator.Place, bool, error) {
		at := c.progress.lastRead()
		return replicator.Place{File: at.File, Offset: at.Offset}, !at.Before(head.Point), nil
	}, err
}

func (c *chunker) Open(ctx context.Context) (replicator.Reader, error) {
	return c.readers.Lease(func() (replicator.Reader, error) { return scan.OpenChunkReader(ctx, c.server, c.progress.logged) }), nil
}

// Columns asks in another way than the history does, so that one fault can't mislead both.
func (c *chunker) Columns(ctx context.Context, table *schema.Table) (names []string, err error) {
	rows, err := c.server.Query(ctx, "SHOW FULL COLUMNS FROM "+mydb.QuoteName(table.Name))
	if err != nil {
		return nil, fmt.Errorf("read the columns of %s: %w", table.Name, c.server.ExplainRead(err, table.Name))
	}
	const nameAt, typeAt, commentAt = 0, 1, 8
	for _, row := range rows {
		if !history.IsPack(row[typeAt], row[commentAt]) && !c.progress.history.Load().Excludes(table.Name, row[nameAt]) {
			names = append(names, row[nameAt])
		}
	}
	return names, nil
}
