package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
)

// incompleteError is the fault of a server whose binlog lacks changes now.
type incompleteError struct{ error }

func (e incompleteError) Unwrap() error { return e.error }

func incompleteBinlog(cause error, cure string) error {
	return incompleteError{fault.Setup(cause, cure)}
}

// IsIncomplete reports whether an error says that the server's binlog lacks changes now.
func IsIncomplete(err error) bool {
	_, is := errors.AsType[incompleteError](err)
	return is
}

// checkUnfiltered refuses any filter, even one that lets all the mirrored databases through.
// The server filters DDL by the session's default database, and not by that of the table.
func (h Head) checkUnfiltered() error {
	option, databases := "binlog-do-db", h.only
	if databases == "" {
		option, databases = "binlog-ignore-db", h.ignored
	}
	if databases == "" {
		return nil
	}
	cause := fmt.Errorf("the source has %s=%s, so its binlog lacks the schema changes of any session whose default database is left out",
		option, databases)
	return incompleteBinlog(cause, "take binlog-do-db and binlog-ignore-db out of its configuration, and restart it")
}

// ReplicaState is what a server shows of the changes that it applies from other servers.
type ReplicaState struct {
	// Logs says that they reach its binlog.
	Logs bool `json:"logs,omitempty"`
	// Applied are their GTIDs.
	Applied string `json:"applied,omitempty"`
	// Starts counts START REPLICA since the server started. It is the only trace of a primary without GTIDs.
	Starts int `json:"starts,omitempty"`
	// active says that more may come.
	active bool
}

// UnloggedSince reports whether the server may have applied a change without logging it.
func (r ReplicaState) UnloggedSince(before ReplicaState) bool {
	if before.Logs && r.Logs {
		return false
	}
	hasApplied := r.Applied != before.Applied
	// A restart of the server sets the count to 0, which shows no START REPLICA.
	wasStarted := r.Starts != 0 && r.Starts != before.Starts
	return r.active || hasApplied || wasStarted
}

// Stored returns the state to keep in the metadata. If the server logs what it applies, its GTIDs
// and its count of starts are left out: they change all the time, and show no loss.
func (r ReplicaState) Stored() *ReplicaState {
	if r.Logs {
		return &ReplicaState{Logs: true}
	}
	return &r
}

// logUpdatesVariable is the name that the server prefers.
func (s *Server) logUpdatesVariable() string {
	if s.settings["log_replica_updates"] != "" {
		return "log_replica_updates"
	}
	return "log_slave_updates"
}

// inGalera is also true of a cluster's only node, which another may join at any time.
func (s *Server) inGalera() bool {
	provider := s.settings["wsrep_provider"]
	return provider != "" && provider != "none" && s.settings["wsrep_on"] != "OFF"
}

// readReplicaState covers all channels of a replica with several primaries, and needs no further grant.
func (s *Server) readReplicaState(ctx context.Context) (ReplicaState, error) {
	state := ReplicaState{Logs: s.settings[s.logUpdatesVariable()] == "ON"}
	isReplica, err := s.IsReplica(ctx)
	if err != nil {
		return state, fmt.Errorf("ask whether the source is a replica: %w", err)
	}
	state.active = isReplica || s.inGalera()
	state.Applied, err = s.appliedGTIDs(ctx)
	if err != nil {
		return state, fmt.Errorf("read the GTIDs that the source has applied: %w", err)
	}
	counters, err := s.Query(ctx, `SHOW GLOBAL STATUS WHERE Variable_name IN
		('Com_replica_start', 'Com_slave_start', 'Com_start_slave', 'Com_start_all_slaves')`)
	if err != nil {
		return state, fmt.Errorf("ask whether the source has been a replica: %w", err)
	}
	for _, counter := range counters {
		starts, _ := strconv.Atoi(counter[1])
		state.Starts += starts
	}
	return state, nil
}

// appliedGTIDs leaves out the server's own.
func (s *Server) appliedGTIDs(ctx context.Context) (string, error) {
	query := "SELECT @@GLOBAL.gtid_executed"
	if s.info.MariaDB {
		query = "SELECT @@gtid_slave_pos"
	}
	rows, err := s.Query(ctx, query)
	if err != nil {
		return "", err
	}
	sets := strings.FieldsFunc(rows[0][0], func(r rune) bool { return r == ',' || r == '\n' })
	sets = slices.DeleteFunc(sets, func(set string) bool { return strings.HasPrefix(set, s.settings["server_uuid"]+":") })
	slices.Sort(sets)
	return strings.Join(sets, ","), nil
}

// checkLogsApplied refuses a replica that keeps its primary's changes out of its binlog.
// Group Replication doesn't start on such a server.
func (s *Server) checkLogsApplied(state ReplicaState) error {
	if state.Logs || !state.active {
		return nil
	}
	variable := s.logUpdatesVariable()
	cure := "set " + variable + "=ON in its configuration, and restart it"
	if s.inGalera() {
		cause := fmt.Errorf("the source is a node of a Galera cluster with %s=OFF, so its binlog lacks the other nodes' changes", variable)
		return incompleteBinlog(cause, cure)
	}
	cause := fmt.Errorf("the source is a replica with %s=OFF, so its binlog lacks its primary's changes", variable)
	return incompleteBinlog(cause, cure+"; or mirror the primary; or, if it has been promoted, end its replication with RESET REPLICA ALL")
}

// CheckStillComplete fails if the server has been a replica that doesn't log, since it was in a state that passed.
// All else that keeps changes out of the binlog takes a restart of the server, which ends the stream.
func (s *Server) CheckStillComplete(ctx context.Context, before ReplicaState) error {
	if before.Logs {
		return nil
	}
	now, err := s.readReplicaState(ctx)
	if err != nil {
		return err
	}
	if err := s.checkLogsApplied(now); err != nil {
		return err
	}
	if now.UnloggedSince(before) {
		return fmt.Errorf("the source has been a replica with %s=OFF, so its tables are copied again", s.logUpdatesVariable())
	}
	return nil
}

// CheckComplete refuses a server whose binlog lacks changes, and otherwise returns its state as a replica.
func (s *Server) CheckComplete(ctx context.Context, head Head) (ReplicaState, error) {
	if err := head.checkUnfiltered(); err != nil {
		return ReplicaState{}, err
	}
	state, err := s.readReplicaState(ctx)
	if err != nil {
		return state, err
	}
	if s.info.MariaDB && !state.Logs && !state.active {
		// A replica that is stopped shows only to a user with SLAVE MONITOR. For others it is refused once it starts.
		primaries, err := s.Query(ctx, "SHOW ALL SLAVES STATUS")
		if err != nil && !mydb.IsError(err, mydb.ErrPrivilegeDenied) {
			return state, fmt.Errorf("ask whether the source is a replica: %w", err)
		}
		state.active = len(primaries) > 0
	}
	return state, s.checkLogsApplied(state)
}
