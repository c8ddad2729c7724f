package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"rowrelay/replicator/mysql/internal/history"
)

const (
	// starvedAfter is how long the harmless ways are tried before the server's lock.
	// Writers go first, so a table's own lock is never granted while their transactions overlap.
	starvedAfter = 3 * time.Second
	// quietTries is how often one round looks for an instant with no commit.
	quietTries = 20
)

// pinning is a way to learn a snapshot's position.
type pinning int

const (
	byAsking pinning = iota
	byTableLocks
	// byQuiet takes no lock: the snapshot is opened between two commits.
	byQuiet
	byServerLock
	// bySlices needs no snapshot: the log reads the rows.
	bySlices
)

// pinning takes the possible ways in turns, since any may be the one that can be had.
func (c *copier) pinning(table *history.Table) pinning {
	switch {
	case c.log.Chunked(table.Definition.ID):
		return bySlices
	case c.server.mariaDB && table.Transactional:
		return byAsking
	}
	waited, tried := c.waits[table.Definition.ID]
	var ways []pinning
	if !c.locker.denied[table.Name.Namespace] {
		ways = append(ways, byTableLocks)
	}
	if table.Transactional {
		ways = append(ways, byQuiet)
	}
	if ways == nil || tried && !c.locker.globalDenied && time.Since(waited.since) > starvedAfter {
		ways = append(ways, byServerLock)
	}
	return ways[waited.attempts%len(ways)]
}

// choose picks the first table that is due, and those that can share its snapshot.
func (c *copier) choose(ctx context.Context, due []*history.Table) (*round, error) {
	first := due[0]
	r := &round{copier: c, how: c.pinning(first), chosen: due[:1]}
	if r.how == byServerLock && c.locker.globalDenied {
		return nil, c.server.needsLock(first.Name)
	}
	// A busy server has no quiet instant, so a user who could never lock is told at once.
	if r.how == byQuiet && c.locker.denied[first.Name.Namespace] {
		mayFlush, _, err := c.server.globalGrants(ctx)
		if err != nil {
			return nil, err
		}
		if !mayFlush {
			return nil, c.server.needsLock(first.Name)
		}
	}
	if first.Transactional {
		r.chosen = slices.DeleteFunc(due, func(table *history.Table) bool {
			how := c.pinning(table)
			return !table.Transactional || (how == bySlices) != (r.how == bySlices) || r.how == byTableLocks && how != byTableLocks
		})
	}
	if r.how == byTableLocks {
		r.chosen = r.chosen[:min(len(r.chosen), c.locker.capacity())]
	}
	return r, nil
}

var (
	grantsFlush   = regexp.MustCompile(`^GRANT .*\b(ALL PRIVILEGES|RELOAD|FLUSH_TABLES)\b.* ON \*\.\* `)
	grantsProcess = regexp.MustCompile(`^GRANT .*\b(ALL PRIVILEGES|PROCESS)\b.* ON \*\.\* `)
)

// globalGrants reports whether the user may lock the server, and see all its sessions.
func (s *server) globalGrants(ctx context.Context) (mayFlush, maySee bool, err error) {
	grants, err := s.query(ctx, "SHOW GRANTS")
	for _, grant := range grants {
		mayFlush = mayFlush || grantsFlush.MatchString(grant[0])
		maySee = maySee || grantsProcess.MatchString(grant[0])
	}
	return mayFlush, maySee, err
}

// beginInQuiet opens the snapshots at a head that the tables show whole, and that is still the head afterwards.
// If it finds none, the round has no tables left.
func (r *round) beginInQuiet(ctx context.Context) error {
	for range quietTries {
		before, err := r.head(ctx)
		if err != nil {
			return err
		}
		committing, err := r.viewers[0].seesCommitUnderWay()
		if err != nil {
			return err
		}
		if committing {
			continue
		}
		if err := r.begin(); err != nil || r.point == before {
			return err
		}
	}
	r.names = nil
	return nil
}

// describeWait says why a table's copy hasn't come, and what would bring it.
func (c *copier) describeWait(table *history.Table) string {
	if c.locker.denied[table.Name.Namespace] {
		return fmt.Sprintf("the copy of %s may not lock it, and waits for an idle moment in the source; "+
			"have a DBA run: GRANT %s TO %s", table.Name, c.server.onDatabases.Adding(table.Name.Namespace, "LOCK TABLES"), c.server.account)
	}
	return fmt.Sprintf("the copy of %s waits for a moment with no open write to it; end any long transaction or statement, "+
		"or if writes never pause, and unless the user has these, have a DBA run: GRANT RELOAD, PROCESS, SELECT ON *.* TO %s",
		table.Name, c.server.account)
}
