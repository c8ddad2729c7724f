package pgdb

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/internal/fault"
)

// The SQLSTATE codes that callers tell apart.
const (
	InsufficientPrivilege = "42501"
	LockNotAvailable      = "55P03"
	ObjectInUse           = "55006"
	UndefinedObject       = "42704"
	UndefinedTable        = "42P01"

	// protocolViolation is also the code of all of PgBouncer's own errors.
	protocolViolation    = "08P01"
	unsupportedParameter = "unsupported startup parameter"
)

var (
	errPinsDropped = errors.New("a pooler such as PgBouncer has dropped the connection's settings")
	// ErrPoolIsFull is a pooler's silence after the login.
	ErrPoolIsFull = errors.New("the login passed, but no query is answered, as when a pooler has no free connection to the server")
)

const bypassPooler = "a source can't be behind a pooler, so give the host and port of PostgreSQL itself"

// Code returns the SQLSTATE in err's chain, or "" if the server didn't answer.
func Code(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// Routine returns the server's function that raised an error, or "". Unlike the message, it doesn't depend on lc_messages.
func Routine(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Routine
	}
	return ""
}

// IsBadText reports whether the server holds text that it can't convert to UTF-8.
func IsBadText(err error) bool {
	const notInRepertoire, untranslatable = "22021", "22P05"
	return Code(err) == notInRepertoire || Code(err) == untranslatable
}

// connectError prints on one line, where pgx has one for each attempt.
type connectError struct {
	where, reason string
	cause         error
}

func (e *connectError) Error() string { return "connect to " + e.where + ": " + e.reason }

func (e *connectError) Unwrap() error { return e.cause }

func explain(config *pgx.ConnConfig, err error) error {
	failure := &connectError{
		where: fmt.Sprintf("PostgreSQL at %s as %s", net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))), config.User),
		cause: err,
	}
	var cure string
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if refused && strings.HasPrefix(refusal.Message, unsupportedParameter) && isForSource(config) {
		// The reply names any one of the pins, so it would differ at each try.
		failure.reason, cure = "the pooler, PgBouncer, refuses the connection's settings", bypassPooler
	} else if refused {
		failure.reason, cure = refusal.Message, cureFor(config, refusal)
	} else if errors.Is(err, errPinsDropped) {
		failure.reason, cure = err.Error(), bypassPooler
	} else if errors.Is(err, ErrPoolIsFull) {
		failure.reason = err.Error() // which may be an outage of the server behind the pooler
	} else if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		failure.reason, cure = certificate.Err.Error(), "give the server's CA with sslrootcert=FILE in the URL, and use the host name in its certificate"
	} else {
		text := err.Error()
		text = text[strings.LastIndexByte(text, '\n')+1:]
		failure.reason = strings.TrimSpace(text[strings.LastIndexByte(text, '`')+1:])
		failure.reason = strings.TrimPrefix(failure.reason, ": ")
		if strings.Contains(text, "server refused TLS") {
			cure = "turn ssl on in the server, or put sslmode=prefer in the URL"
			if config.TLSConfig != nil && config.TLSConfig.RootCAs != nil {
				cure = "turn ssl on in the server, or put sslmode=disable in the URL in place of sslrootcert"
			}
		}
	}
	if isFull(err) {
		return explainLimit(config, failure)
	}
	if cure == "" {
		return adviseOnOutage(config, failure)
	}
	return fault.Setup(failure, cure)
}

func cureFor(config *pgx.ConnConfig, refusal *pgconn.PgError) string {
	switch refusal.Code {
	case "28P01":
		return "check the user and password in the URL"
	case "28000":
		return "check the user and sslmode in the URL, that the role may log in, and that pg_hba.conf admits it from this host"
	case "3D000":
		return "check the database in the URL, or run: CREATE DATABASE " + Quote(config.Database)
	case InsufficientPrivilege:
		if strings.Contains(refusal.Message, "pg_roles") { // which a source reads as it logs in
			return grantCatalogs(config.User, "pg_roles")
		}
		if config.RuntimeParams["replication"] != "" {
			return "run: ALTER ROLE " + Quote(config.User) + " REPLICATION; or on RDS and Aurora: GRANT rds_replication TO " + Quote(config.User)
		}
		return "run: GRANT CONNECT ON DATABASE " + Quote(config.Database) + " TO " + Quote(config.User)
	case "0A000":
		if refusal.Routine == "InitializeClientEncoding" {
			return "the database's encoding has no conversion to UTF-8, so restore a dump of it into one that has"
		}
	case UndefinedObject, "22023":
		return "check the URL's parameters and PGOPTIONS, and that the server is PostgreSQL 14 or later"
	case protocolViolation:
		return cureForPooler(refusal.Message)
	}
	return ""
}

// cureForPooler goes by PgBouncer's words. The others tell of an outage.
func cureForPooler(message string) string {
	switch {
	case strings.HasPrefix(message, unsupportedParameter):
		return "the pooler, PgBouncer, doesn't pass that on, so take it out of the URL or PGOPTIONS, and use ALTER ROLE to set it"
	case strings.Contains(message, "statement pooling"):
		return "set pool_mode to transaction or session in the pooler, PgBouncer, or give the host and port of PostgreSQL itself"
	case strings.Contains(message, "authentication failed"), message == "no such user":
		return "check the user and password in the URL, and that the pooler, PgBouncer, knows them"
	case strings.HasPrefix(message, "no such database"):
		return "check the database in the URL, and that the pooler, PgBouncer, lists it"
	}
	return ""
}

func isForSource(config *pgx.ConnConfig) bool { return config.RuntimeParams["jit"] != "" }
