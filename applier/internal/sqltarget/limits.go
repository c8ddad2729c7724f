package sqltarget

import (
	"context"

	"rowrelay/applier"
	"rowrelay/internal/connlimit"
)

// A target needs two connections: the session's, and one that looks beside it, for a
// standing, a lineage post, an audit or a probe. Loaders are only for speed.

// Demand implements [applier.Limited]. A [Conn] of a server has that method too.
func (t *target) Demand(ctx context.Context) (connlimit.Demand, error) {
	conn, err := t.peek(ctx)
	if err != nil {
		return connlimit.Demand{}, err
	}
	defer conn.Close()
	return demandOf(ctx, conn)
}

func demandOf(ctx context.Context, conn Conn) (connlimit.Demand, error) {
	if limited, is := conn.(applier.Limited); is {
		return limited.Demand(ctx)
	}
	return connlimit.Demand{}, nil
}

// openSpare returns nil unless the server has a connection to spare. The session's own must be idle.
func (s *session) openSpare() (Conn, error) {
	demand, err := demandOf(s.ctx, s.conn)
	if err != nil || demand.Spare() == 0 {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(s.ctx, loaderPatience)
	defer cancel()
	conn, refusal := s.dialect.Open(ctx)
	if refusal != nil {
		return nil, nil //nolint:nilerr // the session can do all the work
	}
	return conn, nil
}
