package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// checkUnfiltered refuses any filter, even one that lets all the mirrored databases through.
// The server filters DDL by the session's default database, and not by that of the table.
func (s status) checkUnfiltered() error {
	option, databases := "binlog-do-db", s.only
	if databases == "" {
		option, databases = "binlog-ignore-db", s.ignored
	}
	if databases == "" {
		return nil
	}
	cause := fmt.Errorf("the source has %s=%s, so its binlog lacks the schema changes of any session whose default database is left out",
		option, databases)
	return refuseGap(cause, "take binlog-do-db and binlog-ignore-db out of its configuration, and restart it")
}

// replicaState is what a server shows of the changes that it applies from other servers.
type replicaState struct {
	// Logs says that they reach its binlog.
	Logs bool `json:"logs,omitempty"`
	// Applied are their GTIDs.
	Applied string `json:"applied,omitempty"`
	// Starts counts START REPLICA since the server started. It is the only trace of a primary without GTIDs.
	Starts int `json:"starts,omitempty"`
	// active says that more may come.
	active bool
}

// unloggedSince reports whether the server may have applied a change without logging it.
func (r replicaState) unloggedSince(before replicaState) bool {
	if before.Logs && r.Logs {
		return false
	}
	return r.active || r.Applied != before.Applied || r.Starts != 0 && r.Starts != before.Starts
}

// stored leaves out what moves on with no harm.
func (r replicaState) stored() *replicaState {
	if r.Logs {
		return &replicaState{Logs: true}
	}
	return &r
}

// logUpdatesVariable is the name that the server prefers.
func (s *server) logUpdatesVariable() string {
	if s.setting["log_replica_updates"] != "" {
		return "log_replica_updates"
	}
	return "log_slave_updates"
}

// inGalera is also true of a cluster's only node, which another may join at any time.
func (s *server) inGalera() bool {
	provider := s.setting["wsrep_provider"]
	return provider != "" && provider != "none" && s.setting["wsrep_on"] != "OFF"
}

// readReplicaState covers all channels of a replica with several primaries, and needs no further grant.
func (s *server) readReplicaState(ctx context.Context) (replicaState, error) {
	state := replicaState{Logs: s.setting[s.logUpdatesVariable()] == "ON"}
	isReplica, err := s.isReplica(ctx)
	if err != nil {
		return state, fmt.Errorf("ask whether the source is a replica: %w", err)
	}
	state.active = isReplica || s.inGalera()
	state.Applied, err = s.appliedGTIDs(ctx)
	if err != nil {
		return state, fmt.Errorf("read the GTIDs that the source has applied: %w", err)
	}
	counters, err := s.query(ctx, `SHOW GLOBAL STATUS WHERE Variable_name IN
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
func (s *server) appliedGTIDs(ctx context.Context) (string, error) {
	query := "SELECT @@GLOBAL.gtid_executed"
	if s.mariaDB {
		query = "SELECT @@gtid_slave_pos"
	}
	rows, err := s.query(ctx, query)
	if err != nil {
		return "", err
	}
	sets := strings.FieldsFunc(rows[0][0], func(r rune) bool { return r == ',' || r == '\n' })
	sets = slices.DeleteFunc(sets, func(set string) bool { return strings.HasPrefix(set, s.setting["server_uuid"]+":") })
	slices.Sort(sets)
	return strings.Join(sets, ","), nil
}

// checkLogsApplied refuses a replica that keeps its primary's changes out of its binlog.
// Group Replication doesn't start on such a server.
func (s *server) checkLogsApplied(state replicaState) error {
	if state.Logs || !state.active {
		return nil
	}
	variable := s.logUpdatesVariable()
	cure := "set " + variable + "=ON in its configuration, and restart it"
	if s.inGalera() {
		cause := fmt.Errorf("the source is a node of a Galera cluster with %s=OFF, so its binlog lacks the other nodes' changes", variable)
		return refuseGap(cause, cure)
	}
	cause := fmt.Errorf("the source is a replica with %s=OFF, so its binlog lacks its primary's changes", variable)
	return refuseGap(cause, cure+"; or mirror the primary; or, if it has been promoted, end its replication with RESET REPLICA ALL")
}

// checkWhole refuses a server whose binlog lacks changes, and otherwise returns its state as a replica.
func (s *server) checkWhole(ctx context.Context, head status) (replicaState, error) {
	if err := head.checkUnfiltered(); err != nil {
		return replicaState{}, err
	}
	state, err := s.readReplicaState(ctx)
	if err != nil {
		return state, err
	}
	if s.mariaDB && !state.Logs && !state.active {
		// A replica that is stopped shows only to a user with SLAVE MONITOR. For others it is refused once it starts.
		primaries, err := s.query(ctx, "SHOW ALL SLAVES STATUS")
		if err != nil && !isError(err, errPrivilegeDenied) {
			return state, fmt.Errorf("ask whether the source is a replica: %w", err)
		}
		state.active = len(primaries) > 0
	}
	return state, s.checkLogsApplied(state)
}
