package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"rowrelay/internal/cleartext"
	"rowrelay/internal/trust"
)

// security is how a target protects its connections.
type security struct {
	// tls is nil if they aren't encrypted.
	tls *tls.Config
	// sasl is nil if there is no user.
	sasl sasl.Mechanism
	// plainUser is the user whose password is sent as it is, if any.
	plainUser string
	// provenTLS says that a broker has completed a handshake, after which one that disconnects is only an outage.
	provenTLS atomic.Bool
}

// readSecurity reads the parts of a target's URL. A user or a certificate turns TLS on, unless the URL turns it off.
func readSecurity(user *url.Userinfo, query url.Values) (*security, error) {
	s := &security{}
	if err := s.setLogin(user, strings.ToLower(query.Get("sasl"))); err != nil {
		return nil, err
	}
	implied := user.Username() != "" || query.Has("ssl-ca") || query.Has("ssl-cert") || query.Has("ssl-key")
	encrypted, err := strconv.ParseBool(cmp.Or(query.Get("tls"), strconv.FormatBool(implied)))
	switch {
	case err != nil:
		return nil, badOption("has a tls parameter that is neither true nor false", "write tls=true")
	case encrypted:
		s.tls, err = readTLS(query)
	case query.Has("ssl-ca"):
		return nil, badOption("names an authority, but turns TLS off", "take out either tls=false or ssl-ca (in a node's file, ca_file)")
	}
	return s, err
}

func (s *security) setLogin(user *url.Userinfo, mechanism string) error {
	name := user.Username()
	password, _ := user.Password()
	if name == "" {
		if mechanism != "" || password != "" {
			return badOption("has a SASL mechanism or a password but no user", "write kafka://USER:PASSWORD@HOST:PORT")
		}
		return nil
	}
	switch mechanism {
	case "", "plain":
		s.plainUser = name
		s.sasl = plain.Auth{User: name, Pass: password}.AsMechanism()
	case "scram-sha-256":
		s.sasl = scram.Auth{User: name, Pass: password}.AsSha256Mechanism()
	case "scram-sha-512":
		s.sasl = scram.Auth{User: name, Pass: password}.AsSha512Mechanism()
	default:
		return badOption("has an unknown SASL mechanism", "use plain, scram-sha-256 or scram-sha-512")
	}
	return nil
}

func readTLS(query url.Values) (*tls.Config, error) {
	settings := &tls.Config{}
	if path := query.Get("ssl-ca"); path != "" {
		if err := trust.UseAuthority(settings, path); err != nil {
			return nil, badOption("can't use its ssl-ca: "+err.Error(), "name a file with the authority's certificate in PEM")
		}
	}
	certificate := query.Get("ssl-cert")
	key := query.Get("ssl-key")
	if certificate != "" || key != "" {
		if err := trust.UseCertificate(settings, certificate, cmp.Or(key, certificate)); err != nil {
			return nil, badOption("can't read its certificate and key: "+err.Error(), "give ssl-cert and ssl-key the paths of PEM files")
		}
	}
	return settings, nil
}

// reportExposure warns of a password that a broker gets in clear.
func (s *security) reportExposure(ctx context.Context, broker string) {
	if s.tls != nil || s.plainUser == "" {
		return
	}
	const cure = "use a listener with TLS in place of tls=false or SASL_PLAINTEXT, or at least SCRAM in place of PLAIN"
	if warning := cleartext.Warning("the password of Kafka's user "+s.plainUser, broker, cure); warning != "" {
		cleartext.Report(ctx, "kafka", warning)
	}
}

var errNoTLS = errors.New("the broker doesn't answer TLS")

// encrypt starts TLS on a connection, if the target has it.
func (s *security) encrypt(ctx context.Context, conn net.Conn, broker string) (net.Conn, error) {
	if s.tls == nil {
		return conn, nil
	}
	settings := s.tls.Clone()
	settings.ServerName, _, _ = net.SplitHostPort(broker) // which has just been dialed
	encrypted := tls.Client(conn, settings)
	err := encrypted.HandshakeContext(ctx)
	if err == nil {
		s.provenTLS.Store(true)
		return encrypted, nil
	}
	_ = conn.Close()
	if s.provenTLS.Load() {
		return nil, err
	}
	_, garbled := errors.AsType[tls.RecordHeaderError](err)
	switch {
	// Kafka takes a handshake for the start of a huge request, and disconnects. Other brokers wait for its rest.
	case garbled || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET):
		// The cause is left out of the chain, or the client would take it for an outage and retry.
		return nil, fmt.Errorf("%w (%s)", errNoTLS, err.Error())
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("no answer to TLS, and a listener that has none needs tls=false: %w", err)
	}
	return nil, err
}
