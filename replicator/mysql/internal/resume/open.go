// Package resume opens the binlog at the right place: where a log ends, where another reader has stopped, or at the head.
// It refuses a server that no longer has that place, or that has another history than the log.
package resume

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/position"
	"rowrelay/replicator/mysql/internal/server"
)

// Server is what is needed of a checked [server.Server].
type Server interface {
	Info() server.Info
	OpenBinlog(ctx context.Context, request binlog.Request) (*binlog.Stream, error)
	BinlogFiles(ctx context.Context) ([]binlog.Point, error)
	GTIDsAt(ctx context.Context, head server.Head) (binlog.GTIDSet, error)
	HasGTIDs(ctx context.Context, gtids binlog.GTIDSet) (bool, error)
	HasPurged(ctx context.Context, gtids binlog.GTIDSet, firstFile string) (bool, error)
}

// Opener opens one log's streams. Each method that returns a stream sets at to where that stream stands.
type Opener struct {
	server   Server
	reader   uuid.UUID
	pipeline string
}

// NewOpener is given the [binlog.Request.Reader], and the pipeline's name for the cures.
func NewOpener(server Server, reader uuid.UUID, pipeline string) Opener {
	return Opener{server: server, reader: reader, pipeline: pipeline}
}

// Open starts at a position that is known to hold on this server.
func (o Opener) Open(ctx context.Context, at *position.Position) (*binlog.Stream, error) {
	request := binlog.Request{Reader: o.reader, From: at.Place}
	if at.ByGTID {
		request.After = at.GTIDs
	}
	stream, err := o.server.OpenBinlog(ctx, request)
	if err != nil {
		return nil, err
	}
	info := o.server.Info()
	at.Server = position.HashIdentity(info.Identity)
	at.ServerID = info.ID
	at.Place = stream.Place()
	return stream, nil
}

// AtHead starts where the binlog ends.
func (o Opener) AtHead(ctx context.Context, at *position.Position, head server.Head) (*binlog.Stream, error) {
	gtids, err := o.server.GTIDsAt(ctx, head)
	if err != nil {
		return nil, err
	}
	info := o.server.Info()
	*at = position.Position{Place: binlog.PlaceAt(head.Point), MariaDB: info.MariaDB, GTIDs: gtids, Anonymous: !info.GTIDs}
	// MySQL's GTIDs and its offset aren't read at one instant. The GTIDs must be
	// the exact ones, as only they count after a failover.
	at.ByGTID = info.GTIDs && !info.MariaDB
	return o.Open(ctx, at)
}

// AfterHandover starts where another reader has stopped.
func (o Opener) AfterHandover(ctx context.Context, at *position.Position, from replicator.Place, head server.Head) (*binlog.Stream, error) {
	info := o.server.Info()
	gtids, err := binlog.ParseGTIDSet(from.GTIDs, info.MariaDB)
	if err != nil {
		return nil, fault.Setup(fmt.Errorf("the offset's GTIDs: %w", err), "correct the offset")
	}
	point := binlog.Point{File: from.File, Offset: from.Offset}
	*at = position.Position{Place: binlog.PlaceAt(point), MariaDB: info.MariaDB, GTIDs: gtids, Anonymous: from.GTIDs == ""}
	if info.GTIDs && !at.Anonymous {
		at.ByGTID = true
		at.Place = binlog.PlaceAt(head.Point)
	}
	stream, err := o.Open(ctx, at)
	if IsGone(err) {
		return nil, o.Lost(fmt.Errorf("at the offset %s, %w", point, err))
	}
	return stream, err
}

// IsGone reports whether an error says that the server can't stream from the place that was asked for.
func IsGone(err error) bool {
	// The same number is for a dump that another of the same reader has replaced.
	refused := mydb.IsError(err, mydb.ErrBinlog) && !strings.Contains(err.Error(), "same server_")
	return refused || errors.Is(err, binlog.ErrDiverged) || errors.Is(err, errLacksGTIDs)
}

// Lost makes a [replicator.ErrPositionLost] with its cure.
func (o Opener) Lost(cause error) error {
	return fault.Setup(fmt.Errorf("%w: %w", replicator.ErrPositionLost, cause), o.resyncCure())
}

func (o Opener) wentBack(sign error) error {
	return fault.Setup(fmt.Errorf("%w: it has gone back in time: %w", replicator.ErrWentBack, sign), o.resyncCure())
}

func (o Opener) resyncCure() string {
	return "to copy every table again, run: rowrelay resync " + o.pipeline
}

func (o Opener) otherSource(madeFor Source, sign error) error {
	cause := fmt.Errorf("%w: the data folder was made for another source, %s, and this is %s (%w)",
		replicator.ErrPositionLost, madeFor.Identity, o.server.Info().Identity, sign)
	return fault.Setup(cause,
		"correct the URL, or use another data folder, or to copy every table from this source run: rowrelay resync "+o.pipeline)
}
