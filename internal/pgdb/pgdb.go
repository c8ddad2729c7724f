// Package pgdb is what PostgreSQL sources and targets share: connecting, the
// server's identity, and quoting.
package pgdb

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

const (
	connectTimeout = 10 * time.Second
	// silenceTimeout is how long a peer may leave data or probes unacknowledged.
	silenceTimeout = 20 * time.Second
)

// pinned overrides whatever the server, the database, the role or the URL sets.
var pinned = map[string]string{
	// The text form of values, which internal/codec/postgres lists and relies on.
	"client_encoding":       "UTF8",
	"datestyle":             "ISO, YMD",
	"timezone":              "UTC",
	"intervalstyle":         "postgres",
	"bytea_output":          "hex",
	"extra_float_digits":    "3",
	"lc_monetary":           "C",
	"search_path":           "pg_catalog",
	"quote_all_identifiers": "off",
	// How that form, and SQL, are read.
	"standard_conforming_strings": "on",
	"array_nulls":                 "on",
	"xmloption":                   "content",
	"transform_null_equals":       "off",
	// A query finds all its rows, a new table can be updated, notices arrive, and a refusal leaves the session open.
	"gin_fuzzy_search_limit":      "0",
	"default_table_access_method": "heap",
	"client_min_messages":         "notice",
	"exit_on_error":               "off",
	// Limits that are meant for applications would cut a copy short.
	"statement_timeout":                   "0",
	"lock_timeout":                        "0",
	"idle_in_transaction_session_timeout": "0",
	"default_transaction_isolation":       "read committed",
	"jit":                                 "off",
}

// lifetime is pinned too. The server keeps an idle session, and frees the locks of a node that has vanished.
var lifetime = map[string]string{
	"idle_session_timeout":    "0",
	"tcp_keepalives_idle":     "5",
	"tcp_keepalives_interval": "3",
	"tcp_keepalives_count":    "5",
}

func isPinned(name string) bool {
	name = strings.ToLower(name)
	return pinned[name] != "" || lifetime[name] != ""
}

// Parse reads a postgres:// URL. Its errors don't show the password.
func Parse(url string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, fault.Setup(fmt.Errorf("the PostgreSQL URL is not valid: %s", parseProblem(err)),
			"write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded")
	}
	if err := verifyAuthority(config, url); err != nil {
		return nil, err
	}
	params := config.RuntimeParams
	maps.DeleteFunc(params, func(name, _ string) bool { return isPinned(name) })
	maps.Copy(params, pinned)
	maps.Copy(params, lifetime)
	if params["application_name"] == "" {
		params["application_name"] = "rowrelay"
	}
	if config.Database == "" {
		config.Database = config.User
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	dialer := net.Dialer{
		Timeout:         config.ConnectTimeout,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 3 * time.Second, Count: 5},
	}
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		tcp, isTCP := conn.(*net.TCPConn)
		if !isTCP {
			return conn, err
		}
		if err := limitSilence(tcp, silenceTimeout); err != nil {
			_ = conn.Close()
			return nil, err
		}
		return conn, nil
	}
	return config, nil
}

// parseProblem gives pgx's reason without the URL. A URL that doesn't parse gets
// no detail, since any piece of it may be part of the password.
func parseProblem(err error) string {
	parse, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok {
		return "it can't be parsed"
	}
	bare := *parse
	bare.ConnString = ""
	_, reason, _ := strings.Cut(bare.Error(), ": ")
	if strings.HasPrefix(reason, "failed to configure TLS") {
		return reason
	}
	reason, _, _ = strings.Cut(reason, " (")
	reason, _, _ = strings.Cut(reason, ":")
	return reason
}

// firstWithTransactionTimeout is the version that brought the setting. Older ones would refuse it at start-up.
const firstWithTransactionTimeout = 17

// pinsHoldQuery looks at settings whose defaults differ from their pins. A pooler can be told to drop them.
const pinsHoldQuery = `SELECT pg_catalog.current_setting('extra_float_digits') = '3' AND pg_catalog.current_setting('jit') = 'off'`

// Connect opens a connection that has its settings for life, as a source needs. What needs a person is a [fault.Setup].
func Connect(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	conn, err := logIn(ctx, config)
	if err != nil {
		return nil, explain(config, err)
	}
	if err := finishPins(ctx, conn); err != nil {
		_ = conn.Close(ctx)
		return nil, explain(config, err)
	}
	return conn, nil
}

func finishPins(ctx context.Context, conn *pgx.Conn) error {
	results, err := conn.PgConn().Exec(ctx, pinsHoldQuery).ReadAll()
	if err != nil {
		return err
	}
	if string(results[0].Rows[0][0]) != "t" {
		return errPinsDropped
	}
	if Version(conn) < firstWithTransactionTimeout {
		return nil
	}
	return conn.PgConn().Exec(ctx, "SET transaction_timeout = 0").Close()
}

func logIn(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	return connlimit.RetryWhileFull(ctx, isFull, func() (*pgx.Conn, error) {
		return pgx.ConnectConfig(ctx, preparingPassword(watchingPassword(ctx, config)))
	})
}

// Close ends a connection, whether or not the context of its work has ended. The connection may be nil.
func Close(conn *pgx.Conn) {
	if conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx)
}

// Version returns the server's major version.
func Version(conn *pgx.Conn) int {
	var major int
	_, _ = fmt.Sscanf(conn.PgConn().ParameterStatus("server_version"), "%d", &major)
	return major
}

// Identity names the connection's database, whatever URL leads to it. It is the
// same on a standby. It needs no privilege.
func Identity(ctx context.Context, conn *pgx.Conn) (string, error) {
	var identity string
	err := conn.QueryRow(ctx, `SELECT 'postgres:' || system_identifier || '/' || current_database()
		FROM pg_catalog.pg_control_system()`).Scan(&identity)
	if Code(err) == InsufficientPrivilege {
		return "", fault.Setup(errors.New("this user may not read PostgreSQL's system identifier"),
			"run: GRANT EXECUTE ON FUNCTION pg_control_system() TO "+Quote(conn.Config().User))
	}
	if err != nil {
		return "", fmt.Errorf("read PostgreSQL's system identifier: %w", err)
	}
	return identity, nil
}

// Quote makes an identifier of any name.
func Quote(name string) string {
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// QuoteName quotes a name, with its namespace if it has one.
func QuoteName(name schema.Name) string {
	if name.Namespace == "" {
		return Quote(name.Local)
	}
	return Quote(name.Namespace) + "." + Quote(name.Local)
}

// Literal makes a string constant of any text, for a connection from [Parse].
func Literal(text string) string {
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// Querier is a connection, as far as queries for one row need it.
type Querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}
