package resume

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/position"
)

// Source is the one that a log was made for.
type Source struct{ Identity, Database string }

var (
	errNoGTIDs    = errors.New("without GTIDs a position holds only on the server that it came from")
	errLacksGTIDs = errors.New("the server lacks transactions that the log has")
)

// Resume starts at a log's stored position, which may be from another server.
//
// A server that has gone back in time gives the same file names, offsets and GTIDs to other transactions. So on the
// server that the position came from, the binlog's contents decide. Another server can't come by those GTIDs by itself.
func (o Opener) Resume(ctx context.Context, at *position.Position, madeFor Source) (stream *binlog.Stream, err error) {
	info := o.server.Info()
	switch {
	case madeFor.Database != info.Database:
		return nil, o.otherSource(madeFor, errors.New("the database differs"))
	case at.MariaDB != info.MariaDB:
		return nil, o.otherSource(madeFor, errors.New("one is MySQL and the other MariaDB"))
	case at.Server == position.HashIdentity(info.Identity):
		return o.resumeOnSameServer(ctx, at)
	case info.MariaDB && at.ServerID == info.ID:
		// MariaDB's identity changes with its host's name, so this may be the same server too.
		stream, err = o.openChecked(ctx, at)
	case !info.GTIDs || at.Anonymous || len(at.GTIDs.Append(nil)) == 0:
		return nil, o.otherSource(madeFor, errNoGTIDs)
	default:
		stream, err = o.openAfterGTIDs(ctx, at, nil)
	}
	if IsGone(err) {
		return nil, o.otherSource(madeFor, err)
	}
	return stream, err
}

func (o Opener) resumeOnSameServer(ctx context.Context, at *position.Position) (*binlog.Stream, error) {
	point := at.Point
	stream, refusal := o.openChecked(ctx, at)
	if errors.Is(refusal, binlog.ErrDiverged) {
		return nil, o.wentBack(fmt.Errorf("at %s, %w", point, binlog.ErrDiverged))
	}
	if !IsGone(refusal) {
		return stream, refusal
	}
	ends, err := o.server.BinlogFiles(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the binlog's files: %w", err)
	}
	if len(ends) > 0 && point.Before(binlog.Point{File: ends[0].File}) {
		return o.resumeAfterPurge(ctx, at, ends[0].File)
	}
	reaches := func(end binlog.Point) bool { return end.File == point.File && end.Offset >= point.Offset }
	if !slices.ContainsFunc(ends, reaches) {
		return nil, o.wentBack(fmt.Errorf("its binlog doesn't reach %s, as after a reset or a restore", point))
	}
	return nil, o.Lost(fmt.Errorf("at %s, %w", point, refusal))
}

// resumeAfterPurge goes on if the files before the first held no transaction past the position.
func (o Opener) resumeAfterPurge(ctx context.Context, at *position.Position, firstFile string) (*binlog.Stream, error) {
	if !o.server.Info().GTIDs || at.Anonymous {
		return nil, o.Lost(fmt.Errorf("the binlog file %s has been purged", at.File))
	}
	// Unless the stream was still passing over known transactions, the log has none from a later file than the position's.
	if !at.ByGTID {
		purged, err := o.server.HasPurged(ctx, at.GTIDs, firstFile)
		if err != nil {
			return nil, fmt.Errorf("read the GTIDs that the binlog has purged: %w", err)
		}
		if !purged {
			return nil, o.wentBack(fmt.Errorf("the GTIDs that the log has up to %s weren't in the files before %s", at.Point, firstFile))
		}
	}
	stream, err := o.openAfterGTIDs(ctx, at, nil)
	switch {
	case errors.Is(err, errLacksGTIDs):
		return nil, o.wentBack(err)
	case IsGone(err):
		return nil, o.Lost(err)
	}
	return stream, err
}

// openChecked opens the binlog at a position of this server's, and fails if the last event before it is another now.
// Only a dump by file and offset shows that event, so a position that goes by GTIDs takes two dumps.
func (o Opener) openChecked(ctx context.Context, at *position.Position) (*binlog.Stream, error) {
	byGTID := at.ByGTID
	at.ByGTID = false
	stream, err := o.Open(ctx, at)
	at.ByGTID = byGTID
	if err != nil || !byGTID {
		return stream, err
	}
	return o.openAfterGTIDs(ctx, at, stream)
}

// openAfterGTIDs closes the stream that it replaces, if there is one.
func (o Opener) openAfterGTIDs(ctx context.Context, at *position.Position, replaced *binlog.Stream) (*binlog.Stream, error) {
	contained, err := o.server.HasGTIDs(ctx, at.GTIDs)
	if replaced != nil {
		replaced.Close()
	}
	if err != nil {
		return nil, err
	}
	if !contained {
		return nil, errLacksGTIDs
	}
	at.ByGTID = true
	at.ScanHead = binlog.Point{}
	return o.Open(ctx, at)
}
