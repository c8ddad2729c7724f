package trust_test

import (
	"crypto/tls"
	"errors"
	"io/fs"
	"net"
	"path/filepath"
	"testing"

	"rowrelay/internal/trust"
	"rowrelay/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// handshake connects a client to a server that has the certificate which an authority has issued.
func handshake(t *testing.T, client *tls.Config, ca *testenv.CA) error {
	t.Helper()
	server := &tls.Config{}
	must(t, trust.UseCertificate(server, ca.CertFile, ca.KeyFile))
	listener, err := tls.Listen("tcp", "127.0.0.1:0", server)
	must(t, err)
	defer listener.Close()
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			_ = conn.(*tls.Conn).Handshake() // the client reports any failure
			_ = conn.Close()
		}
	}()
	conn, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer conn.Close()
	return tls.Client(conn, client).Handshake()
}

func TestMissingFileIsToldFromOneWithoutACertificate(t *testing.T) {
	ca := testenv.NewCA(t)
	_, err := trust.ReadAuthority(ca.KeyFile)
	if !errors.Is(err, trust.ErrNoCertificate) || err.Error() != ca.KeyFile+" holds no certificate" {
		t.Errorf("a key file gave %v", err)
	}
	_, err = trust.ReadAuthority(filepath.Join(t.TempDir(), "missing.pem"))
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestAuthorityAdmitsOnlyItsOwnServers(t *testing.T) {
	ca := testenv.NewCA(t)
	settings := &tls.Config{ServerName: "localhost"}
	must(t, trust.UseAuthority(settings, ca.File))
	must(t, handshake(t, settings, ca))
	if handshake(t, settings, testenv.NewCA(t)) == nil {
		t.Error("another authority's server was admitted")
	}
}

func TestChainIsVerifiedUnderAnyName(t *testing.T) {
	ca := testenv.NewCA(t)
	roots, err := trust.ReadAuthority(ca.File)
	must(t, err)
	settings := &tls.Config{ServerName: "other", InsecureSkipVerify: true, VerifyConnection: trust.VerifyChain(roots)}
	must(t, handshake(t, settings, ca))
	err = handshake(t, settings, testenv.NewCA(t))
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); !untrusted {
		t.Errorf("another authority's server gave %v", err)
	}
}

func TestOnlyAServersOwnCertificateIsPinned(t *testing.T) {
	ca := testenv.NewCA(t)
	mismatch := errors.New("another certificate")
	pinned := &tls.Config{ServerName: "other"}
	must(t, trust.UseAuthorityOrPin(pinned, ca.CertFile, mismatch))
	must(t, handshake(t, pinned, ca))
	if err := handshake(t, pinned, testenv.NewCA(t)); !errors.Is(err, mismatch) {
		t.Errorf("another certificate gave %v", err)
	}

	signed := &tls.Config{ServerName: "other"}
	must(t, trust.UseAuthorityOrPin(signed, ca.File, mismatch))
	if handshake(t, signed, ca) == nil {
		t.Error("an authority's server was admitted under a name that it doesn't have")
	}
}
