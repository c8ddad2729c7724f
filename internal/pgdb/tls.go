package pgdb

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"rowrelay/internal/cleartext"
	"rowrelay/internal/fault"
	"rowrelay/internal/trust"
)

var (
	authorityInURL = regexp.MustCompile(`[?&]sslrootcert=[^&]`)
	disabledInURL  = regexp.MustCompile(`[?&]sslmode=disable(&|$)`)
)

// verifyAuthority makes every attempt check the authority that the user has named. Under allow and prefer
// the driver would ignore it, and libpq would go on without TLS when the check fails.
func verifyAuthority(config *pgx.ConnConfig, url string) error {
	first := &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
	attempts := append([]*pgconn.FallbackConfig{first}, config.Fallbacks...)
	// The URL's own "disable" overrides the environment, which may be meant for other servers.
	named := authorityInURL.MatchString(url) || os.Getenv("PGSSLROOTCERT") != "" && !disabledInURL.MatchString(url)
	encrypted := slices.IndexFunc(attempts, func(a *pgconn.FallbackConfig) bool { return a.TLSConfig != nil })
	if encrypted < 0 {
		if named && slices.ContainsFunc(attempts, isPlainTCP) {
			return fault.Setup(errors.New("sslrootcert names an authority for PostgreSQL, but sslmode is disable"),
				"put sslmode=verify-full in the URL, or else sslmode=disable without sslrootcert")
		}
		return nil
	}
	roots := attempts[encrypted].TLSConfig.RootCAs
	if roots == nil || !named && isDefaultAuthority(roots) {
		return nil
	}
	attempts = slices.DeleteFunc(attempts, isPlainTCP)
	for _, attempt := range attempts {
		// The driver finds a client certificate by the identity of these settings, so they are changed in place.
		if settings := attempt.TLSConfig; settings != nil && settings.InsecureSkipVerify {
			settings.VerifyPeerCertificate = nil
			settings.VerifyConnection = trust.VerifyChain(roots)
		}
	}
	config.Host = attempts[0].Host
	config.Port = attempts[0].Port
	config.TLSConfig = attempts[0].TLSConfig
	config.Fallbacks = attempts[1:]
	return nil
}

func isPlainTCP(attempt *pgconn.FallbackConfig) bool {
	network, _ := pgconn.NetworkAddress(attempt.Host, attempt.Port)
	return attempt.TLSConfig == nil && network != "unix"
}

// isDefaultAuthority recognizes the file that the driver takes unasked, which says nothing about this server.
func isDefaultAuthority(roots *x509.CertPool) bool {
	home, _ := os.UserHomeDir() // without one there is no such file
	usual, err := trust.ReadAuthority(filepath.Join(home, ".postgresql", "root.crt"))
	return err == nil && usual.Equal(roots)
}

// watchingPassword returns settings that report a password which the server asks for in clear.
func watchingPassword(ctx context.Context, config *pgx.ConnConfig) *pgx.ConnConfig {
	config = config.Copy()
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		conn, isConn := w.(net.Conn)
		if !isConn || config.Password == "" {
			return pgproto3.NewFrontend(r, w)
		}
		message, _ := (&pgproto3.PasswordMessage{Password: config.Password}).Encode(nil) // one that is too long is never sent
		return pgproto3.NewFrontend(r, &loginWriter{Conn: conn, password: message, report: func(inClear bool) {
			var warning string
			server := conn.RemoteAddr().String()
			if _, encrypted := conn.(*tls.Conn); inClear && !encrypted {
				warning = cleartext.Warning("the password of PostgreSQL's user "+config.User, server,
					"turn ssl on in the server and put sslmode=verify-full in the URL, or use scram-sha-256 in pg_hba.conf")
			}
			cleartext.Report(ctx, server, warning)
		}})
	}
	return config
}

// loginWriter looks at the message that follows the start-up message, which answers the server's request for a password.
type loginWriter struct {
	net.Conn
	password []byte
	report   func(inClear bool)
	writes   int
}

func (w *loginWriter) Write(message []byte) (int, error) {
	w.writes++
	if w.writes == 2 {
		w.report(bytes.Equal(message, w.password))
	}
	return w.Conn.Write(message)
}
