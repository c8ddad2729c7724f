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

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"rowrelay/internal/cleartext"
	"rowrelay/internal/trust"
)

// security is how a target protects its connections.
type security struct {
	// tls is nil if they aren't encrypted.
	tls *tls.Config
	// plainUser is the user whose password is sent as it is, if any.
	plainUser string
	// greeted says that a broker has completed a handshake, after which one that hangs up is only an outage.
	greeted atomic.Bool
}

func (t *target) secure(user *url.Userinfo, query url.Values) error {
	name, mechanism := user.Username(), strings.ToLower(query.Get("sasl"))
	password, _ := user.Password()
	switch {
	case name == "" && mechanism == "" && password == "":
	case name == "":
		return badOption("has a SASL mechanism or a password but no user", "write kafka://USER:PASSWORD@HOST:PORT")
	case mechanism == "" || mechanism == "plain":
		t.plainUser = name
		t.client = append(t.client, kgo.SASL(plain.Auth{User: name, Pass: password}.AsMechanism()))
	case mechanism == "scram-sha-256":
		t.client = append(t.client, kgo.SASL(scram.Auth{User: name, Pass: password}.AsSha256Mechanism()))
	case mechanism == "scram-sha-512":
		t.client = append(t.client, kgo.SASL(scram.Auth{User: name, Pass: password}.AsSha512Mechanism()))
	default:
		return badOption("has an unknown SASL mechanism", "use plain, scram-sha-256 or scram-sha-512")
	}
	implied := name != "" || query.Has("ssl-ca") || query.Has("ssl-cert") || query.Has("ssl-key")
	encrypted, err := strconv.ParseBool(cmp.Or(query.Get("tls"), strconv.FormatBool(implied)))
	switch {
	case err != nil:
		return badOption("has a tls parameter that is neither true nor false", "write tls=true")
	case encrypted:
		t.tls, err = readTLS(query)
	case query.Has("ssl-ca"):
		return badOption("names an authority, but turns TLS off", "take out either tls=false or ssl-ca (in a node's file, ca_file)")
	}
	return err
}

func readTLS(query url.Values) (*tls.Config, error) {
	settings := &tls.Config{}
	if path := query.Get("ssl-ca"); path != "" {
		if err := trust.UseAuthority(settings, path); err != nil {
			return nil, badOption("can't use its ssl-ca: "+err.Error(), "name a file with the authority's certificate in PEM")
		}
	}
	if certificate, key := query.Get("ssl-cert"), query.Get("ssl-key"); certificate+key != "" {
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
		s.greeted.Store(true)
		return encrypted, nil
	}
	_ = conn.Close()
	_, garbled := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case s.greeted.Load():
	// Kafka takes a handshake for the start of a huge request, and hangs up. Other brokers wait for its rest.
	case garbled || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET):
		// The cause is left out of the chain, or the client would take it for an outage and retry.
		return nil, fmt.Errorf("%w (%s)", errNoTLS, err.Error())
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("no answer to TLS, and a listener that has none needs tls=false: %w", err)
	}
	return nil, err
}
