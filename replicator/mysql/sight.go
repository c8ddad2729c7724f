package mysql

import (
	"context"
	"strconv"
	"sync"
	"time"

	"rowrelay/replicator"
	"rowrelay/replicator/internal/readers"
	"rowrelay/replicator/mysql/internal/binlog"
)

const sightEvery = time.Second

// lookout reports the binlog's head on its own goroutine, so also while the log is full or a table is copied.
type lookout struct {
	server  *server
	log     replicator.Host
	readers *readers.Pool

	mu   sync.Mutex
	read binlog.Point
}

// passed says how far the stream has been read.
func (l *lookout) passed(point binlog.Point) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.read = point
}

func (l *lookout) lastPassed() binlog.Point {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.read
}

// run returns when ctx ends. The capture notices any failure itself.
func (l *lookout) run(ctx context.Context) {
	ticker := time.NewTicker(sightEvery)
	defer ticker.Stop()
	for fitted := time.Now(); ; {
		seen, err := l.sight(ctx)
		if err == nil {
			l.log.ReportLag(seen)
		}
		if time.Since(fitted) >= readers.LookEvery {
			fitted = time.Now()
			l.lookAtLimits(ctx)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (l *lookout) sight(ctx context.Context) (replicator.LagSample, error) {
	// The last file's size is no head: it counts the header of an encrypted file, which offsets don't.
	head, err := l.server.head(ctx)
	if err != nil {
		return replicator.LagSample{}, err
	}
	read := l.lastPassed()
	seen := replicator.LagSample{
		Head: replicator.Place{File: head.File, Offset: head.Offset},
		Read: replicator.Place{File: read.File, Offset: read.Offset},
	}
	durable := l.log.Durable()
	if durable == nil {
		return seen, nil
	}
	at, err := parsePosition(durable)
	if err != nil {
		return seen, err
	}
	seen.Behind, err = l.server.distance(ctx, at.Point, head.Point)
	return seen, err
}

// distance returns how many bytes of the binlog lie between two points.
func (s *server) distance(ctx context.Context, from, to binlog.Point) (int64, error) {
	if !from.Before(to) {
		return 0, nil
	}
	bytes := int64(to.Offset) - int64(from.Offset)
	if from.File == to.File {
		return bytes, nil
	}
	files, err := s.query(ctx, "SHOW BINARY LOGS")
	if err != nil {
		return 0, err
	}
	for _, file := range files {
		start := binlog.Point{File: file[0]}
		if start.File == from.File || from.Before(start) && start.Before(binlog.Point{File: to.File}) {
			size, _ := strconv.ParseInt(file[1], 10, 64)
			bytes += size
		}
	}
	return max(0, bytes), nil
}
