package mysql

import (
	"context"
	"time"

	"rowrelay/replicator"
	"rowrelay/replicator/internal/readers"
	"rowrelay/replicator/mysql/internal/position"
	"rowrelay/replicator/mysql/internal/server"
)

const sampleEvery = time.Second

// monitor samples the lag and the connection limits on its own goroutine, so also while the log is full or a table is copied.
// It passes over any failure, which the stream notices by itself.
type monitor struct {
	server   *server.Server
	readers  *readers.Pool
	progress *progress
	// durable is [replicator.Log.Durable], and report is [replicator.Monitor.ReportLag].
	durable func() []byte
	report  func(replicator.LagSample)
}

// run returns when ctx ends.
func (m *monitor) run(ctx context.Context) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	limitsReadAt := time.Now()
	for {
		if sample, err := m.sampleLag(ctx); err == nil {
			m.report(sample)
		}
		if time.Since(limitsReadAt) >= readers.LookEvery {
			limitsReadAt = time.Now()
			m.readLimits(ctx)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (m *monitor) readLimits(ctx context.Context) {
	demand, err := m.server.Demand(ctx)
	if err == nil {
		m.readers.Note(demand)
		m.server.ResizePool(m.readers.Spare())
	}
}

func (m *monitor) sampleLag(ctx context.Context) (replicator.LagSample, error) {
	// The last file's size is no head: it counts the header of an encrypted file, which offsets don't.
	head, err := m.server.Head(ctx)
	if err != nil {
		return replicator.LagSample{}, err
	}
	read := m.progress.lastRead()
	sample := replicator.LagSample{
		Head: replicator.Place{File: head.File, Offset: head.Offset},
		Read: replicator.Place{File: read.File, Offset: read.Offset},
	}
	durable := m.durable()
	if durable == nil {
		return sample, nil
	}
	at, err := position.Parse(durable)
	if err != nil {
		return sample, err
	}
	sample.Behind, err = m.server.Distance(ctx, at.Point, head.Point)
	return sample, err
}
