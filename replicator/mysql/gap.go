package mysql

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/position"
	"rowrelay/replicator/mysql/internal/server"
)

// A gap is a time in which a server's binlog lacked changes. Its cure leaves no trace of it in the server, so the metadata
// keeps it, from the refusal until the stream has passed it and every table is marked for a new copy.

const reasonGap = "the source's binlog lacked changes for a time"

// serverKey is the same for a MariaDB whose host has a new name.
func serverKey(mariaDB bool, identityHash uint64, id uint32) uint64 {
	if mariaDB {
		return uint64(id)
	}
	return identityHash
}

func keyOf(info server.Info) uint64 {
	return serverKey(info.MariaDB, position.HashIdentity(info.Identity), info.ID)
}

// noteGap returns the error of a start, and stores it first if the server was refused for a gap.
func (f *follower) noteGap(cause error) error {
	if !server.IsIncomplete(cause) {
		return cause
	}
	state := f.registry.Resume()
	key := keyOf(f.server.Info())
	stored, err := parseMetadata(state.Metadata)
	if err != nil || state.Position == nil || slices.Contains(stored.Gaps, key) {
		return cause
	}
	stored.Gaps = append(stored.Gaps, key)
	encoded, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	if err := f.registry.Remember(encoded); err != nil {
		return err
	}
	return cause
}

// gaps is what a capture knows of them.
type gaps struct {
	// pending says that a gap may lie between the position and the head at the start.
	pending bool
	// restarted says that the stream has passed a restart of the server, which may have run with other settings unseen.
	restarted bool
	// replica is the server's state at the start.
	replica *server.ReplicaState
}

// findGaps looks at the server that the position came from, and at this one. A URL that led to a third for a while costs no copy.
func findGaps(state replicator.State, info server.Info, now server.ReplicaState) gaps {
	found := gaps{replica: now.Stored()}
	stored, metadataErr := parseMetadata(state.Metadata)
	at, positionErr := position.Parse(state.Position)
	if metadataErr != nil || positionErr != nil {
		return found // a new start, or one that is about to be refused
	}
	previous := serverKey(at.MariaDB, at.Server, at.ServerID)
	current := keyOf(info)
	unlogged := previous == current && stored.Replica != nil && now.UnloggedSince(*stored.Replica)
	found.pending = unlogged || slices.Contains(stored.Gaps, previous) || slices.Contains(stored.Gaps, current)
	return found
}

// closeGap is for when the stream has reached the head at the start.
func (f *follower) closeGap(ctx context.Context) error {
	if !f.gaps.pending && f.gaps.restarted {
		return f.history.DistrustAltered(ctx, f.server.DB())
	}
	if !f.gaps.pending {
		return nil
	}
	if err := f.history.DistrustAll(ctx, f.server.DB(), reasonGap); err != nil {
		return err
	}
	if err := f.addUnloggedGTIDs(ctx); err != nil {
		return err
	}
	if err := f.save(); err != nil {
		return err
	}
	f.gaps.pending = false
	return f.remember()
}

// addUnloggedGTIDs adds what MySQL has applied without logging it, so that a later resume by GTIDs doesn't ask for it.
func (f *follower) addUnloggedGTIDs(ctx context.Context) error {
	if f.server.Info().MariaDB {
		return nil
	}
	purged, err := f.server.Query(ctx, "SELECT @@GLOBAL.gtid_purged")
	if err != nil {
		return fmt.Errorf("read the GTIDs that the binlog lacks: %w", err)
	}
	f.at.GTIDs, err = binlog.ParseGTIDSet(string(f.at.GTIDs.Append(nil))+","+purged[0][0], false)
	return err
}

// watchForGap fails once the server has become a replica that doesn't log. The next start notes the gap.
func (f *follower) watchForGap(ctx context.Context) error {
	f.last.gapCheck = time.Now()
	return f.server.CheckStillComplete(ctx, *f.gaps.replica)
}
