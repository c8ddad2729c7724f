package snapshot

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/replicator/mysql/internal/scan"
	"rowrelay/replicator/mysql/internal/server"
	"rowrelay/schema"
)

// Snapshot is some tables at one point of the binlog. A table that is busy, or altered meanwhile, drops out of it.
type Snapshot struct {
	server *server.Server
	// names are the tables still in it, and signatures what they were before it was opened.
	names      []schema.Name
	signatures map[schema.Name]string
	point      binlog.Point
	taken      time.Time
	// conns are the connections whose snapshots are at point.
	conns []*scan.Conn
	// spool has the rows of a table that isn't transactional.
	spool *spool

	// The scans write these.
	skipped  atomic.Bool
	mu       sync.Mutex
	scanHead binlog.Point
}

// Close frees its file. Its transactions last until [Taker.Rollback].
func (s *Snapshot) Close() {
	if s.spool != nil {
		s.spool.close()
	}
}

// Names returns the tables that are still in it.
func (s *Snapshot) Names() []schema.Name { return s.names }

// Point is where in the binlog it shows them.
func (s *Snapshot) Point() binlog.Point { return s.point }

// ReadCatalog returns the definitions at the snapshot, or nil if no table is left. It holds no lock:
// they are those of the tables that are the same before the snapshot and after the reading.
func (s *Snapshot) ReadCatalog(ctx context.Context, h *history.History) (*history.Catalog, error) {
	for len(s.names) > 0 {
		catalog, err := h.Read(ctx, s.server.DB(), s.names)
		if err != nil {
			return nil, err
		}
		var unchanged []schema.Name
		for _, name := range s.names {
			same, err := s.isUnchanged(ctx, name)
			if err != nil {
				return nil, err
			}
			if same {
				unchanged = append(unchanged, name)
			}
		}
		if len(unchanged) == len(s.names) {
			return catalog, nil
		}
		s.names = unchanged
	}
	return nil, nil
}

func (s *Snapshot) isUnchanged(ctx context.Context, name schema.Name) (bool, error) {
	signature, err := s.server.Signature(ctx, name)
	return err == nil && signature == s.signatures[name], err
}

// Fits reports whether one of its tables can be read by the definition that it has turned out to have.
func (s *Snapshot) Fits(table *history.Table) bool {
	if s.spool == nil {
		return table.Transactional
	}
	return reflect.DeepEqual(s.spool.table.Columns, table.Definition.Columns)
}

// ForCopy returns it in the form that [replicator.Copy] takes. The sorted tables are read in the order of their keys.
func (s *Snapshot) ForCopy(sorted map[schema.TableID]bool) (replicator.Snapshot, error) {
	from := replicator.Snapshot{
		Origin: schema.Origin{Time: s.taken, File: s.point.File},
		Offset: s.point.Offset,
		Sorted: func(id schema.TableID) bool { return sorted[id] },
	}
	for _, conn := range s.conns {
		if err := conn.Exec("SAVEPOINT opened"); err != nil {
			return from, err
		}
		from.Scans = append(from.Scans, func(ctx context.Context, table *schema.Table, emit func(schema.Row) error) error {
			// A scan that waits for the server ends only with its connection.
			defer context.AfterFunc(ctx, conn.Close)()
			if s.spool != nil {
				return s.spool.scan(emit)
			}
			order := ""
			if sorted[table.ID] {
				order = scan.OrderByKey(table)
			}
			return s.scan(ctx, conn, table, order, emit)
		})
	}
	return from, nil
}

func (s *Snapshot) scan(ctx context.Context, conn *scan.Conn, table *schema.Table, order string, emit func(schema.Row) error) error {
	unchanged, err := s.hold(ctx, conn, table.Name)
	if err != nil {
		return err
	}
	if unchanged {
		if err := conn.Read(table, "", order, emit); err != nil {
			return err
		}
	}
	// This lets go of the table, so that an ALTER waits only for its own table's copy.
	if err := conn.Exec("ROLLBACK TO SAVEPOINT opened"); err != nil {
		return err
	}
	if !unchanged {
		s.skipped.Store(true)
		return replicator.ErrSkip
	}
	return nil
}

// hold opens a table, which keeps it from being altered, and reports whether it is still as it was before the snapshot.
func (s *Snapshot) hold(ctx context.Context, conn *scan.Conn, name schema.Name) (unchanged bool, err error) {
	err = conn.Exec("SELECT 1 FROM " + mydb.QuoteName(name) + " LIMIT 1")
	if scan.IsAltered(err) {
		return false, nil
	}
	if err != nil {
		return false, s.server.ExplainRead(err, name)
	}
	if same, err := s.isUnchanged(ctx, name); !same {
		return false, err
	}
	// It may still have swapped names with a table of the same definition, which only the stream can tell.
	head, err := s.server.Head(ctx)
	if err != nil {
		return false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scanHead.Before(head.Point) {
		s.scanHead = head.Point
	}
	return true, nil
}

// HasSkipped reports whether a scan has left its table for a later copy. Any goroutine may call it.
func (s *Snapshot) HasSkipped() bool { return s.skipped.Load() }

// ScanHead returns a head that the binlog had when the scans so far held their tables.
// A table that is renamed before there may have been read from another. Any goroutine may call it.
func (s *Snapshot) ScanHead() binlog.Point {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.scanHead
}
