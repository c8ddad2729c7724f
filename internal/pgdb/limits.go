package pgdb

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/internal/connlimit"
)

const tooManyConnections = "53300"

// Senders is how many WAL senders a source needs: one for the stream, and one to open a later copy's snapshot.
const Senders = 2

// sendersAreExemptFrom has the first minor releases in which a role's and a database's limit don't count WAL senders.
var sendersAreExemptFrom = map[int]int{14: 140016, 15: 150011, 16: 160007, 17: 170003}

// limitsQuery gives a row for each limit that binds the user. The setting reserved_connections came with 16.
const limitsQuery = `
	WITH sessions AS (
		SELECT usesysid, datid,
			NOT pg_catalog.starts_with(application_name, 'rowrelay') AND pid <> pg_catalog.pg_backend_pid() AS is_foreign
		FROM pg_catalog.pg_stat_activity a
		WHERE usesysid IS NOT NULL AND datid IS NOT NULL AND coalesce(backend_type, 'client backend') = 'client backend'
			AND NOT EXISTS (SELECT FROM pg_catalog.pg_stat_replication r WHERE r.pid = a.pid))
	SELECT kind, name, allowed, reserved, counted.open, counted.foreign_ones,
		extract(epoch FROM pg_catalog.pg_postmaster_start_time()), pg_catalog.current_setting('server_version_num')
	FROM pg_catalog.pg_roles r, pg_catalog.pg_database d, LATERAL (VALUES
		('ROLE', rolname, rolconnlimit, 0),
		('DATABASE', datname, datconnlimit, 0),
		('SYSTEM', '', pg_catalog.current_setting('max_connections')::int,
			CASE WHEN rolsuper THEN 0 ELSE pg_catalog.current_setting('superuser_reserved_connections')::int
				+ coalesce(pg_catalog.current_setting('reserved_connections', true)::int, 0) END)) l (kind, name, allowed, reserved),
		LATERAL (SELECT count(*), count(*) FILTER (WHERE is_foreign) FROM sessions s
			WHERE CASE kind WHEN 'ROLE' THEN s.usesysid = r.oid WHEN 'DATABASE' THEN s.datid = d.oid ELSE true END
		) counted (open, foreign_ones)
	WHERE rolname = session_user AND datname = pg_catalog.current_database() AND (kind = 'SYSTEM' OR allowed >= 0 AND NOT rolsuper)`

// SourceDemand reads the limits that a source is under.
func SourceDemand(ctx context.Context, conn *pgx.Conn) (connlimit.Demand, error) {
	// Without a pooler, a target's way to ask does for any connection.
	asker := Target{Conn: conn, Opening: "BEGIN"}
	limits, version, err := asker.readLimits(ctx)
	demand := connlimit.Demand{Needed: connlimit.PostgresSource, Limits: limits}
	// The server's own limit is always there, and never counts WAL senders.
	if version < sendersAreExemptFrom[version/10000] && len(limits) > 1 {
		demand.Needed += Senders
	}
	return demand, err
}

// Demand reads the limits that a target is under.
func (t *Target) Demand(ctx context.Context) (connlimit.Demand, error) {
	limits, _, err := t.readLimits(ctx)
	return connlimit.Demand{Needed: connlimit.Target, Limits: limits}, err
}

func (t *Target) readLimits(ctx context.Context) (limits []connlimit.Limit, version int, err error) {
	rows, err := t.Rows(ctx, limitsQuery)
	if Code(err) == InsufficientPrivilege {
		return nil, 0, nil // the server hides its roles or sessions, and names a limit when it refuses a connection
	}
	if err != nil {
		return nil, 0, fmt.Errorf("read the server's connection limits: %w", err)
	}
	for _, row := range rows {
		number := func(column int) int {
			n, _ := strconv.Atoi(row[column])
			return n
		}
		kind, name := row[0], row[1]
		reserved := number(3)
		serverStart := row[6]
		limit := connlimit.Limit{Scope: serverStart + kind + name, Allowed: number(2) - reserved, Open: number(4)}
		// What a pooler holds is there for rowrelay too.
		if !t.Pooled {
			limit.Foreign = number(5)
		}
		if kind == "SYSTEM" {
			limit.Name = "the server's max_connections, less the reserved ones,"
			limit.Raise = func(to int) string {
				return fmt.Sprintf("restart PostgreSQL after you run: ALTER SYSTEM SET max_connections = %d", to+reserved)
			}
		} else {
			limit.Name = describeLimit(kind, name)
			limit.Raise = func(to int) string { return raiseLimit(kind, name, to) }
		}
		limits = append(limits, limit)
		version = number(7)
	}
	return limits, version, nil
}

func describeLimit(kind, name string) string {
	if kind == "ROLE" {
		return "the CONNECTION LIMIT (rolconnlimit) of the role " + name
	}
	return "the CONNECTION LIMIT (datconnlimit) of the database " + name
}

func raiseLimit(kind, name string, to int) string {
	return fmt.Sprintf("run: ALTER %s %s CONNECTION LIMIT %d", kind, Quote(name), to)
}

func isFull(err error) bool { return Code(err) == tooManyConnections }

// explainLimit makes a [connlimit.Refusal] of a full server's answer. Its text may be in any language, so this goes by the routine.
func explainLimit(config *pgx.ConnConfig, failure error) error {
	answer, _ := errors.AsType[*pgconn.PgError](failure)
	refusal := &connlimit.Refusal{Cause: failure}
	needs := fmt.Sprintf("rowrelay needs %d connections to a source and %d to a target, so end other sessions, or ",
		connlimit.PostgresSource, connlimit.Target)
	switch {
	case answer.Routine == "InitializeSessionUserId":
		refusal.Limit = describeLimit("ROLE", config.User)
		refusal.Cure = needs + raiseLimit("ROLE", config.User, -1)
	case answer.Routine == "CheckMyDatabase":
		refusal.Limit = describeLimit("DATABASE", config.Database)
		refusal.Cure = needs + raiseLimit("DATABASE", config.Database, -1)
	case answer.Routine == "InitProcess" && config.RuntimeParams["replication"] != "":
		refusal.Limit = "the server's max_wal_senders"
		refusal.Cure = fmt.Sprintf("rowrelay needs %d WAL senders, so stop another reader, or raise it and restart PostgreSQL", Senders)
	default:
		refusal.Limit = "the server's max_connections"
		refusal.Cure = needs + "raise it and restart PostgreSQL"
	}
	return refusal
}
