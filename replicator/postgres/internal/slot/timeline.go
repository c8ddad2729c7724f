package slot

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"rowrelay/replicator/postgres/internal/advice"
	"rowrelay/replicator/postgres/internal/stored"
)

// CheckTimeline refuses a server whose timelines don't lead through a position.
func CheckTimeline(ctx context.Context, sender *pgx.Conn, server pglogrepl.IdentifySystemResult, at stored.Position, pipeline string,
) error {
	timeline := uint32(server.Timeline)
	switch {
	case timeline < at.Timeline:
		// This may be a former primary that is back for a moment, and no amount of WAL makes it pass for the right one.
		cause := fmt.Errorf("the source doesn't have the history that was mirrored: "+
			"it is on timeline %d, and the log has reached timeline %d", timeline, at.Timeline)
		return advice.Lost(cause, "give the URL of a server that has, or "+advice.Resync(pipeline))
	case timeline == at.Timeline && server.XLogPos < at.LSN:
		return advice.WentBack(fmt.Sprintf("its WAL ends at %s, and the log has reached %s", server.XLogPos, at.LSN), pipeline)
	case timeline == at.Timeline:
		return nil
	}
	history, err := pglogrepl.TimelineHistory(ctx, sender.PgConn(), server.Timeline)
	if err != nil {
		return fmt.Errorf("read the history of timeline %d: %w", timeline, err)
	}
	return checkFork(string(history.Content), timeline, at, pipeline)
}

// checkFork takes a later timeline's history file, in which each line has an ancestor and the position at which that was left.
func checkFork(history string, timeline uint32, at stored.Position, pipeline string) error {
	for line := range strings.Lines(history) {
		fields := strings.Fields(line)
		if len(fields) < 2 || fields[0] != strconv.Itoa(int(at.Timeline)) {
			continue
		}
		fork, err := pglogrepl.ParseLSN(fields[1])
		if err != nil || fork >= at.LSN {
			return err
		}
		return advice.WentBack(fmt.Sprintf("it left timeline %d at %s, and the log has reached %s", at.Timeline, fork, at.LSN), pipeline)
	}
	return advice.WentBack(fmt.Sprintf("its timeline %d doesn't descend from timeline %d", timeline, at.Timeline), pipeline)
}
