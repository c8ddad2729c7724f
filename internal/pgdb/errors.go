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
)

// The codes with which a login is refused.
const (
	featureNotSupported   = "0A000"
	invalidAuthorization  = "28000"
	invalidParameterValue = "22023"
	invalidPassword       = "28P01"
	unknownDatabase       = "3D000"
	// protocolViolation is also the code of all of PgBouncer's own errors.
	protocolViolation = "08P01"
)

// unsupportedParameter starts PgBouncer's refusal of a setting.
const unsupportedParameter = "unsupported startup parameter"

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

// explain turns the failure of a login into one line, with its cure if there is one.
func explain(config *pgx.ConnConfig, err error) error {
	reason, cure := diagnose(config, err)
	failure := &connectError{
		where:  fmt.Sprintf("PostgreSQL at %s as %s", net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))), config.User),
		reason: reason,
		cause:  err,
	}
	if isFull(err) {
		return explainLimit(config, failure)
	}
	if cure == "" {
		return adviseOnOutage(config, failure)
	}
	return fault.Setup(failure, cure)
}

// diagnose gives no cure for what may be an outage.
func diagnose(config *pgx.ConnConfig, err error) (reason, cure string) {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	certificate, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case refused && strings.HasPrefix(refusal.Message, unsupportedParameter) && isForSource(config):
		// The reply names any one of the pins, so it would differ at each try.
		return "the pooler, PgBouncer, refuses the connection's settings", bypassPooler
	case refused:
		return refusal.Message, cureFor(config, refusal)
	case errors.Is(err, errPinsDropped):
		return err.Error(), bypassPooler
	case errors.Is(err, ErrPoolIsFull):
		return err.Error(), "" // the server behind the pooler may be down
	case untrusted:
		return certificate.Err.Error(), "give the server's CA with sslrootcert=FILE in the URL, and use the host name in its certificate"
	}
	// The driver has a line for each attempt, in which the reason follows the quoted settings.
	text := err.Error()
	lastAttempt := text[strings.LastIndexByte(text, '\n')+1:]
	reason = strings.TrimSpace(lastAttempt[strings.LastIndexByte(lastAttempt, '`')+1:])
	reason = strings.TrimPrefix(reason, ": ")
	if !strings.Contains(lastAttempt, "server refused TLS") {
		return reason, ""
	}
	if config.TLSConfig != nil && config.TLSConfig.RootCAs != nil {
		return reason, "turn ssl on in the server, or put sslmode=disable in the URL in place of sslrootcert"
	}
	return reason, "turn ssl on in the server, or put sslmode=prefer in the URL"
}

func cureFor(config *pgx.ConnConfig, refusal *pgconn.PgError) string {
	switch refusal.Code {
	case invalidPassword:
		return "check the user and password in the URL"
	case invalidAuthorization:
		return "check the user and sslmode in the URL, that the role may log in, and that pg_hba.conf admits it from this host"
	case unknownDatabase:
		return "check the database in the URL, or run: CREATE DATABASE " + Quote(config.Database)
	case InsufficientPrivilege:
		if strings.Contains(refusal.Message, "pg_roles") { // which a source reads as it logs in
			return grantCatalogs(config.User, "pg_roles")
		}
		if config.RuntimeParams["replication"] != "" {
			user := Quote(config.User)
			return "run: ALTER ROLE " + user + " REPLICATION; or on RDS and Aurora: GRANT rds_replication TO " + user
		}
		return "run: GRANT CONNECT ON DATABASE " + Quote(config.Database) + " TO " + Quote(config.User)
	case featureNotSupported:
		if refusal.Routine == "InitializeClientEncoding" {
			return "the database's encoding has no conversion to UTF-8, so restore a dump of it into one that has"
		}
	case UndefinedObject, invalidParameterValue:
		return "check the URL's parameters and PGOPTIONS, and that the server is PostgreSQL 14 or later"
	case protocolViolation:
		return cureForPooler(refusal.Message)
	}
	return ""
}

// cureForPooler goes by PgBouncer's messages. Its others tell of an outage.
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

// isForSource goes by a pin that [ParseTarget] leaves out.
func isForSource(config *pgx.ConnConfig) bool { return config.RuntimeParams["jit"] != "" }
