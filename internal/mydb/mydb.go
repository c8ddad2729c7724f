package mydb

import (
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/go-sql-driver/mysql"

	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// Open returns a pool whose first connection has worked, and whose sessions have had [SessionSetup].
// What a person must fix is a [fault.Setup]; a server that is down is not.
func Open(ctx context.Context, config *mysql.Config) (*sql.DB, error) {
	connector, err := newConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	// The driver's time-out ends with the dial, and a frozen server still accepts.
	ctx, cancel := context.WithTimeout(ctx, 3*dialer.Timeout)
	defer cancel()
	if err := db.PingContext(ctx); err != nil {
		_ = db.Close()
		return nil, explain(config, fmt.Errorf("connect to MySQL at %s: %w", config.Addr, err))
	}
	reportExposure(ctx, db, config)
	return db, nil
}

func explain(config *mysql.Config, err error) error {
	if _, bad := errors.AsType[*tls.CertificateVerificationError](err); bad {
		return fault.Setup(err, "name the server's authority with ssl-ca, and use a host name that its certificate has")
	}
	if errors.Is(err, mysql.ErrNoTLS) && config.TLS.RootCAs != nil {
		return fault.Setup(err, "give the server a certificate, or take ssl-ca out of the URL and set ssl-mode=preferred")
	}
	if errors.Is(err, mysql.ErrNoTLS) {
		return fault.Setup(err, "give the server a certificate, or set ssl-mode=preferred in the URL")
	}
	if errors.Is(err, mysql.ErrUnknownPlugin) || errors.Is(err, mysql.ErrCleartextPassword) || errors.Is(err, mysql.ErrOldPassword) {
		return fault.Setup(err, "use an account with caching_sha2_password or mysql_native_password")
	}
	if config.Net == "unix" && errors.Is(err, fs.ErrPermission) {
		return fault.Setup(err, "let the system's user that runs rowrelay write to the socket, and enter its folder")
	}
	switch ErrorNumber(err) {
	case ErrLoginDenied, errNoPasswordDenied:
		if config.Net == "unix" {
			return fault.Setup(err, "check the user and password in the URL; for an account with auth_socket or unix_socket, "+
				"run rowrelay as the system's user of that name; for one that requires TLS, set ssl-mode=required")
		}
		return fault.Setup(err, "check the user and password in the URL, and whether the account requires TLS or a certificate")
	case ErrDatabaseDenied:
		return fault.Setup(err, fmt.Sprintf("check the database's name, or have a DBA run: GRANT SELECT ON %s.* TO %s",
			Quote(config.DBName), refusedAccount(config, err)))
	case ErrNoDatabase:
		return fault.Setup(err, "check the database's name in the URL, or run: CREATE DATABASE "+Quote(config.DBName))
	case errHostDenied:
		return fault.Setup(err, "have a DBA create the account for this host")
	case errInitConnect:
		return fault.Setup(err, "have a DBA correct the server's init_connect, or grant this account what its statements need")
	case errMustResetPassword, errPasswordExpired, errAccountLocked, errMariaDBLocked:
		return fault.Setup(err, "have a DBA unlock the account or renew its password, with ALTER USER")
	case errTLSRequired:
		return fault.Setup(err, "set ssl-mode=required in the URL")
	}
	return err
}

// refusedAccount is the account that the server has matched a login with. Its reply has that as 'user'@'host', in every language.
func refusedAccount(config *mysql.Config, err error) string {
	_, rest, _ := strings.Cut(err.Error(), "'@'")
	host, _, _ := strings.Cut(rest, "'")
	return Quote(config.User) + "@" + Quote(host)
}

// Identity names the server and the database of a connection, whatever address
// led to them. It needs no privilege.
func Identity(ctx context.Context, db Querier) (string, error) {
	var version, database, server string
	err := db.QueryRowContext(ctx, "SELECT VERSION(), DATABASE()").Scan(&version, &database)
	if err == nil {
		query := "SELECT @@server_uuid"
		if strings.Contains(version, "MariaDB") { // which has no id of its own making
			query = "SELECT CONCAT_WS(':', @@hostname, @@port, @@server_id, @@datadir)"
		}
		err = db.QueryRowContext(ctx, query).Scan(&server)
	}
	if err != nil {
		return "", fmt.Errorf("read the server's identity: %w", err)
	}
	return "mysql:" + server + "/" + database, nil
}

// Quote makes an identifier of any name.
func Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// QuoteAccount quotes a value of CURRENT_USER(), which is user@host.
func QuoteAccount(account string) string {
	at := strings.LastIndexByte(account, '@')
	return Quote(account[:max(at, 0)]) + "@" + Quote(account[at+1:])
}

// QuoteName quotes a table's name, with its database if it has one.
func QuoteName(name schema.Name) string {
	if name.Namespace == "" {
		return Quote(name.Local)
	}
	return Quote(name.Namespace) + "." + Quote(name.Local)
}
