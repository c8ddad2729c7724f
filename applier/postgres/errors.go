package postgres

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// detailedError shows the part of a reply that names the key, or the view.
type detailedError struct{ *pgconn.PgError }

func (e detailedError) Error() string {
	return fmt.Sprintf("%.300s: %.300s (SQLSTATE %s)", e.Message, e.Detail, e.Code)
}

func (e detailedError) Unwrap() error { return e.PgError }

func detailed(err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Detail != "" {
		return detailedError{refusal}
	}
	return err
}

// These tell that temp_file_limit was reached, by a user who may not lift it.
const limitExceeded, writesTempFiles = "53400", "FileWrite"

func (c *conn) Classify(err error) dialect.Cause {
	if _, is := errors.AsType[encodingError](err); is {
		return dialect.Rejected
	}
	code := pgdb.Code(err)
	reply, _ := errors.AsType[*pgconn.PgError](err)
	switch code {
	case "", "25006", "55P03", "55006": // read-only, as after a failover, or locked
		return dialect.Outage
	case pgdb.InsufficientPrivilege:
		return dialect.Denied
	case notReady:
		if reply.Routine == checksIdentity {
			return dialect.Denied
		}
	case limitExceeded:
		if strings.HasPrefix(reply.Routine, writesTempFiles) {
			return dialect.Denied
		}
	case pgdb.UndefinedTable, "42703", "3F000":
		return dialect.Missing
	case "2BP01":
		return dialect.Blocked
	case "0A000":
		if _, namesOne := errors.AsType[detailedError](err); namesOne {
			return dialect.Blocked
		}
	case "42P06", "42P07", "42710":
		return dialect.Taken
	case "23505":
		return dialect.Duplicate
	case "23503", "23001":
		return dialect.Orphan
	}
	switch code[:2] {
	case "08", "40", "53", "57", "58":
		return dialect.Outage
	}
	return dialect.Rejected
}

// These are about what a default or a trigger uses. No field of the reply names that.
const deniedFunction, deniedSequence = "permission denied for function ", "permission denied for sequence "

func (c *conn) Grant(refusal error, right dialect.Right, table schema.Name) string {
	user, namespace := pgdb.Quote(c.user), pgdb.Quote(table.Namespace)
	reply, _ := errors.AsType[*pgconn.PgError](refusal)
	switch {
	case reply != nil && reply.Routine == "check_enable_rls":
		return "ALTER ROLE " + user + " BYPASSRLS"
	case reply != nil && reply.Routine == checksIdentity:
		return giveIdentity(table)
	case reply != nil && reply.Code == limitExceeded:
		return "ALTER ROLE " + pgdb.Quote(c.config.User) + " SET temp_file_limit = -1"
	case reply != nil && strings.HasPrefix(reply.Routine, "set_config"):
		return c.grantReplica()
	case reply != nil && strings.HasPrefix(reply.Message, deniedFunction):
		return "GRANT EXECUTE ON FUNCTION " + pgdb.Quote(strings.TrimPrefix(reply.Message, deniedFunction)) + " TO " + user
	case reply != nil && strings.HasPrefix(reply.Message, deniedSequence):
		return "GRANT USAGE ON SEQUENCE " + pgdb.Quote(strings.TrimPrefix(reply.Message, deniedSequence)) + " TO " + user
	case right == dialect.ToCreateNamespace:
		return "CREATE SCHEMA " + namespace + "; GRANT USAGE, CREATE ON SCHEMA " + namespace + " TO " + user
	case right == dialect.ToCreate:
		return "GRANT USAGE, CREATE ON SCHEMA " + namespace + " TO " + user
	case right == dialect.ToAlter:
		return "ALTER TABLE " + pgdb.QuoteName(table) + " OWNER TO " + user
	case table.Local == "":
		return "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA " + namespace + " TO " + user
	}
	return "GRANT SELECT, INSERT, UPDATE, DELETE ON " + pgdb.QuoteName(table) + " TO " + user
}
