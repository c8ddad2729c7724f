package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
)

type lsn = pglogrepl.LSN

// position says that the log has every transaction whose commit record starts before lsn.
type position struct {
	timeline uint32
	lsn      lsn
	// commit is where the last logged transaction ended, so that a change that
	// is read again has the same origin.
	commit lsn
	last   witness
	// slotMade is where the slot began, or 0 if that isn't known.
	slotMade lsn
}

func (p position) encode() []byte {
	data := append(make([]byte, 0, 49), formatVersion)
	data = binary.BigEndian.AppendUint32(data, p.timeline)
	data = binary.BigEndian.AppendUint64(data, uint64(p.lsn))
	data = binary.BigEndian.AppendUint64(data, uint64(p.commit))
	// The first release neither reads nor writes what follows.
	data = binary.BigEndian.AppendUint64(data, uint64(p.last.commit))
	data = binary.BigEndian.AppendUint32(data, p.last.xid)
	data = binary.BigEndian.AppendUint64(data, uint64(p.last.micros))
	return binary.BigEndian.AppendUint64(data, uint64(p.slotMade))
}

func parsePosition(data []byte) (position, error) {
	r := reader{rest: data}
	version := r.byte()
	p := position{timeline: r.uint32(), lsn: lsn(r.uint64()), commit: lsn(r.uint64())}
	p.last = witness{commit: p.lsn}
	if len(r.rest) > 0 {
		p.last = witness{commit: lsn(r.uint64()), xid: r.uint32(), micros: int64(r.uint64())}
		p.slotMade = lsn(r.uint64())
	}
	if version != formatVersion || r.err() != nil {
		return position{}, errNewerFormat
	}
	return p, nil
}

// divergence says why a server's history doesn't lead through a position, or "" if it does.
func divergence(ctx context.Context, conn *pgconn.PgConn, server pglogrepl.IdentifySystemResult, p position) (string, error) {
	timeline := uint32(server.Timeline)
	switch {
	case timeline == p.timeline && server.XLogPos < p.lsn:
		return fmt.Sprintf("its WAL ends at %s, and the log has reached %s", server.XLogPos, p.lsn), nil
	case timeline == p.timeline:
		return "", nil
	}
	history, err := pglogrepl.TimelineHistory(ctx, conn, server.Timeline)
	if err != nil {
		return "", fmt.Errorf("read the history of timeline %d: %w", timeline, err)
	}
	for line := range strings.Lines(string(history.Content)) {
		fields := strings.Fields(line)
		if len(fields) < 2 || fields[0] != strconv.Itoa(int(p.timeline)) {
			continue
		}
		fork, err := pglogrepl.ParseLSN(fields[1])
		if err != nil || fork >= p.lsn {
			return "", err
		}
		return fmt.Sprintf("it left timeline %d at %s, and the log has reached %s", p.timeline, fork, p.lsn), nil
	}
	return fmt.Sprintf("its timeline %d doesn't descend from timeline %d", timeline, p.timeline), nil
}
