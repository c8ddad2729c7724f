package mysql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
)

// A gap is a time in which a server's binlog lacked changes. Its cure leaves no trace of it in the server, so the memo
// keeps it, from the refusal until the stream has passed it and every table is marked for a new copy.

const reasonGap = "the source's binlog lacked changes for a time"

// gapError is the refusal of a server whose binlog lacks changes now.
type gapError struct{ error }

func (e gapError) Unwrap() error { return e.error }

func refuseGap(cause error, cure string) error { return gapError{fault.Setup(cause, cure)} }

// serverKey is the same for a MariaDB whose host has a new name.
func serverKey(mariaDB bool, identityHash uint64, id uint32) uint64 {
	if mariaDB {
		return uint64(id)
	}
	return identityHash
}

func (s *server) key() uint64 { return serverKey(s.mariaDB, hashIdentity(s.identity), s.id) }

// noteGap returns the error of a start, and stores it first if it is a [gapError].
func (s *server) noteGap(log replicator.Registry, cause error) error {
	_, isGap := errors.AsType[gapError](cause)
	if !isGap {
		return cause
	}
	state := log.Resume()
	made, err := parseMemo(state.Metadata)
	if err != nil || state.Position == nil || slices.Contains(made.Gaps, s.key()) {
		return cause
	}
	made.Gaps = append(made.Gaps, s.key())
	encoded, err := json.Marshal(made)
	if err != nil {
		return err
	}
	if err := log.Remember(encoded); err != nil {
		return err
	}
	return cause
}

// gapWatch is a capture's knowledge of gaps.
type gapWatch struct {
	// pending says that a gap may lie between the position and the head at the start.
	pending bool
	// restarted says that the stream has passed a restart of the server, which may have run with other settings unseen.
	restarted bool
	// replica is the server's state at the start.
	replica *replicaState
	looked  time.Time
}

// findGap looks at the server that the position came from, and at this one. A URL that led to a third for a while costs no copy.
func (c *capture) findGap(now replicaState) {
	c.gaps.replica = now.stored()
	made, memoErr := parseMemo(c.state.Metadata)
	at, positionErr := parsePosition(c.state.Position)
	if memoErr != nil || positionErr != nil {
		return // a new start, or one that resume refuses
	}
	previous, current := serverKey(at.mariaDB, at.server, at.serverID), c.server.key()
	unlogged := previous == current && made.Replica != nil && now.unloggedSince(*made.Replica)
	c.gaps.pending = unlogged || slices.Contains(made.Gaps, previous) || slices.Contains(made.Gaps, current)
}

// leaveGap is for when the stream has reached the head at the start.
func (c *capture) leaveGap(ctx context.Context) error {
	if !c.gaps.pending && c.gaps.restarted {
		return c.history.DistrustAltered(ctx, c.server.db)
	}
	if !c.gaps.pending {
		return nil
	}
	if err := c.history.DistrustAll(ctx, c.server.db, reasonGap); err != nil {
		return err
	}
	if err := c.takeUnloggedGTIDs(ctx); err != nil {
		return err
	}
	if err := c.save(); err != nil {
		return err
	}
	c.gaps.pending = false
	return c.remember()
}

// takeUnloggedGTIDs adds what MySQL has applied without logging it, so that a later resume by GTIDs doesn't ask for it.
func (c *capture) takeUnloggedGTIDs(ctx context.Context) error {
	if c.server.mariaDB {
		return nil
	}
	purged, err := c.server.query(ctx, "SELECT @@GLOBAL.gtid_purged")
	if err != nil {
		return fmt.Errorf("read the GTIDs that the binlog lacks: %w", err)
	}
	c.at.gtids, err = binlog.ParseGTIDSet(string(c.at.gtids.Append(nil))+","+purged[0][0], false)
	return err
}

// watchForGap fails once the server has become a replica that doesn't log. The next start notes the gap.
// All else that opens a gap takes a restart of the server, which ends the stream.
func (c *capture) watchForGap(ctx context.Context) error {
	c.gaps.looked = time.Now()
	if c.gaps.replica.Logs {
		return nil
	}
	now, err := c.server.readReplicaState(ctx)
	if err != nil {
		return err
	}
	if err := c.server.checkLogsApplied(now); err != nil {
		return err
	}
	if now.unloggedSince(*c.gaps.replica) {
		return fmt.Errorf("the source has been a replica with %s=OFF, so its tables are copied again", c.server.logUpdatesVariable())
	}
	return nil
}
