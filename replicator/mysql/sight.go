package mysql

import (
	"context"
	"strconv"
	"time"

	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
)

// sight reports the binlog's head until ctx ends, even while the log is full. The capture notices any failure itself.
func (s *server) sight(ctx context.Context, log replicator.Log) {
	for ticks := time.Tick(2 * time.Second); ; {
		files, err := s.query(ctx, "SHOW BINARY LOGS")
		at, atErr := parsePosition(log.Durable())
		var seen replicator.Sighting
		for _, file := range files {
			size, _ := strconv.ParseUint(file[1], 10, 64)
			if seen.Head = (replicator.Place{File: file[0], Offset: size}); file[0] == at.File {
				seen.Behind += int64(size - min(size, at.Offset))
			} else if atErr == nil && at.Before(binlog.Point{File: file[0]}) {
				seen.Behind += int64(size)
			}
		}
		if err == nil {
			log.Sighted(seen)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
