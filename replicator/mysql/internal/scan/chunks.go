package scan

import (
	"context"
	"errors"
	"time"

	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/server"
	"rowrelay/schema"
)

// visibleTimeout is how long a read waits for what the binlog has to be committed in the tables.
const visibleTimeout = 2 * time.Second

var errInvisible = errors.New("transactions in the binlog aren't yet committed in the tables; " +
	"if a semi-synchronous replica is down bring it back, and if commits never pause set gtid_mode to ON")

// Logged returns the transactions that the log has been given so far: their GTIDs, and where the last one ended.
type Logged func() (binlog.GTIDSet, binlog.Point, error)

type chunkReader struct {
	conn   *Conn
	server *server.Server
	logged Logged
}

// OpenChunkReader connects, for as long as ctx lasts. Each read sees at least what logged returns when it begins.
func OpenChunkReader(ctx context.Context, s *server.Server, logged Logged) (replicator.Reader, error) {
	conn, err := Open(ctx, s)
	if err != nil {
		return nil, err
	}
	return chunkReader{conn: conn, server: s, logged: logged}, nil
}

func (r chunkReader) Close() { r.conn.Close() }

func (r chunkReader) Estimate(ctx context.Context, table *schema.Table) int64 {
	return r.server.EstimateRows(ctx, table.Name)
}

func (r chunkReader) Read(ctx context.Context, table *schema.Table, span replicator.Span, emit func(schema.Row) error) (time.Time, error) {
	defer context.AfterFunc(ctx, r.Close)()
	if err := r.awaitVisible(ctx); err != nil {
		return time.Time{}, err
	}
	if err := r.conn.Read(table, "", spanSQL(table, span), emit); err != nil {
		return time.Time{}, err
	}
	return r.conn.Now()
}

// awaitVisible returns once the tables have all that the log has. The binlog is sent
// before its transactions are committed, and for long if they wait for a replica.
func (r chunkReader) awaitVisible(ctx context.Context) error {
	gtids, lastCommit, err := r.logged()
	if err != nil {
		return err
	}
	started := time.Now()
	for {
		visible, err := r.sees(ctx, gtids, lastCommit)
		switch {
		case visible:
			return err
		case time.Since(started) > visibleTimeout:
			return errInvisible
		case err != nil:
			return err
		}
		time.Sleep(100 * time.Microsecond)
	}
}

func (r chunkReader) sees(ctx context.Context, gtids binlog.GTIDSet, lastCommit binlog.Point) (bool, error) {
	switch info := r.server.Info(); {
	case info.MariaDB:
		point, err := r.conn.readSnapshotPoint()
		return !point.Before(lastCommit), err
	case info.GTIDs:
		return r.server.HasGTIDs(ctx, gtids)
	}
	committing, err := r.conn.seesAnonymousCommit()
	return !committing, err
}
