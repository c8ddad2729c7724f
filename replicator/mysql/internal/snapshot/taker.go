// Package snapshot opens consistent snapshots of a source's tables at a known position of the binlog, and reads them.
// Only MariaDB can tell a snapshot's position. Otherwise writes are stopped for a moment, or a moment without commits is found.
//
// When to take a snapshot, and of which tables, is the caller's choice.
package snapshot

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rowrelay/internal/connlimit"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/readers"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/replicator/mysql/internal/scan"
	"rowrelay/replicator/mysql/internal/server"
	"rowrelay/schema"
)

// quietTries is how often one attempt looks for an instant with no commit.
const quietTries = 20

// Taker takes one snapshot after another, on connections that it keeps in between. It is for one goroutine.
type Taker struct {
	server  *server.Server
	readers *readers.Pool
	scratch string
	locker  *locker
	// conns share each snapshot. Only the first is needed.
	conns []*scan.Conn
}

// NewTaker doesn't connect. It makes its files in the folder scratch.
func NewTaker(s *server.Server, pool *readers.Pool, scratch string) *Taker {
	return &Taker{server: s, readers: pool, scratch: scratch, locker: &locker{server: s, readers: pool, denied: map[string]bool{}}}
}

// Connect opens the connections for a copy of so many tables, or as many as the server has to spare.
// It opens none while a chunk's read has the turn, and then keeps its place in the queue until Close.
func (t *Taker) Connect(ctx context.Context, tables int) error {
	if !t.readers.Reserve(ctx) {
		return nil
	}
	for len(t.conns) == 0 || len(t.conns) < min(replicator.Readers(tables), t.readers.Spare()) {
		conn, err := scan.Open(ctx, t.server)
		if err == nil {
			t.conns = append(t.conns, conn)
			continue
		}
		t.readers.Failed(err)
		if t.IsConnected() {
			return nil
		}
		if connlimit.IsRefusal(err) {
			t.readers.Release()
		}
		return err
	}
	return nil
}

// IsConnected reports whether a snapshot can be taken.
func (t *Taker) IsConnected() bool { return len(t.conns) > 0 }

// Close frees all locks and connections. Connect may follow.
func (t *Taker) Close() {
	t.locker.close()
	for _, conn := range t.conns {
		conn.Close()
	}
	t.conns = nil
	t.readers.Release()
}

// Rollback ends the snapshot that the connections are in, if any.
func (t *Taker) Rollback() error {
	for _, conn := range t.conns {
		if err := conn.Exec("ROLLBACK"); err != nil {
			return err
		}
	}
	return nil
}

// Request is one attempt at a snapshot.
type Request struct {
	Method Method
	// Tables are transactional, or else there is only one.
	Tables []*history.Table
	// Attempts is how often the first of them has been tried in vain.
	Attempts int
	// Head returns where the binlog ends now.
	Head func(context.Context) (binlog.Point, error)
}

// Take opens a snapshot, and learns the position at which it shows the tables. It leaves out those that are busy, which may be all.
// No lock is held once it has succeeded. After an error the Taker must be closed.
func (t *Taker) Take(ctx context.Context, request Request) (*Snapshot, error) {
	s := &Snapshot{server: t.server, signatures: map[schema.Name]string{}}
	for _, table := range request.Tables {
		signature, err := t.server.Signature(ctx, table.Name)
		if err != nil {
			return nil, err
		}
		s.signatures[table.Name] = signature
		s.names = append(s.names, table.Name)
	}
	if err := t.pin(ctx, s, request); err != nil {
		s.Close()
		return nil, fmt.Errorf("open a snapshot: %w", err)
	}
	return s, nil
}

func (t *Taker) pin(ctx context.Context, s *Snapshot, request Request) (err error) {
	if request.Method == DefinitionsOnly {
		s.point, err = request.Head(ctx)
		return err
	}
	if err := t.lock(ctx, s, request); err != nil || len(s.names) == 0 {
		return err
	}
	if request.Method == ByQuiet {
		err = t.beginInQuiet(ctx, s, request)
	} else {
		err = t.begin(s, request.Method)
	}
	if err != nil || len(s.names) == 0 {
		return err
	}
	if first := request.Tables[0]; !first.Transactional {
		s.spool, err = t.spoolLocked(ctx, s.conns[0], first.Definition)
		if err != nil && !scan.IsAltered(err) {
			return err
		}
	}
	if err := t.locker.unlock(ctx); err != nil {
		return err
	}
	s.taken, err = s.conns[0].Now()
	return err
}

// lock leaves the snapshot with the names that it has locked, and those that no table has.
func (t *Taker) lock(ctx context.Context, s *Snapshot, request Request) error {
	idle := t.conns[0]
	switch request.Method {
	case ByTableLocks:
		isAbsent := func(name schema.Name) bool { return s.signatures[name] == "" }
		locked, err := t.locker.lockTables(ctx, idle, slices.DeleteFunc(slices.Clone(s.names), isAbsent))
		s.names = slices.DeleteFunc(s.names, func(name schema.Name) bool { return !isAbsent(name) && !slices.Contains(locked, name) })
		return err
	case ByServerLock:
		// It must close every open table, which may take longer than any one lock.
		timeout := lockTimeout * time.Duration(min(1+request.Attempts/16, 5))
		locked, err := t.locker.lockServer(ctx, idle, s.names, timeout)
		if !locked {
			s.names = nil
		}
		return err
	default:
		return nil
	}
}

// begin opens the connections' snapshots.
func (t *Taker) begin(s *Snapshot, method Method) (err error) {
	conns := t.conns[:min(len(t.conns), len(s.names))]
	for _, conn := range conns {
		if err := conn.Begin(); err != nil {
			return err
		}
	}
	if method != ByAsking {
		s.conns = conns
		s.point, err = conns[0].Head()
		return err
	}
	// With no lock held, a commit may come between two of them. Only those that agree with the first are used.
	for _, conn := range conns {
		point, err := conn.SnapshotPoint()
		if err != nil {
			return err
		}
		if s.conns == nil || point == s.point {
			s.point = point
			s.conns = append(s.conns, conn)
		}
	}
	return nil
}

// beginInQuiet opens the snapshots at a head that the tables show whole, and that is still the head afterwards.
// If it finds none, the snapshot has no tables left.
func (t *Taker) beginInQuiet(ctx context.Context, s *Snapshot, request Request) error {
	for range quietTries {
		before, err := request.Head(ctx)
		if err != nil {
			return err
		}
		committing, err := t.conns[0].SeesCommitUnderWay()
		if err != nil {
			return err
		}
		if committing {
			continue
		}
		if err := t.begin(s, ByQuiet); err != nil || s.point == before {
			return err
		}
	}
	s.names = nil
	return nil
}

// spoolLocked reads a locked table into a file. It frees the lock at the first row, when the query holds the table itself.
func (t *Taker) spoolLocked(ctx context.Context, conn *scan.Conn, table *schema.Table) (*spool, error) {
	return newSpool(t.scratch, table, func(emit func(schema.Row) error) error {
		locked := true
		// HIGH_PRIORITY passes the writers that wait for our lock.
		return conn.Read(table, "HIGH_PRIORITY ", "", func(row schema.Row) error {
			if locked {
				if err := t.locker.unlock(ctx); err != nil {
					return err
				}
				locked = false
			}
			return emit(row)
		})
	})
}
