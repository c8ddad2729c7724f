package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// CA is a private certificate authority, and a server certificate from it for 127.0.0.1 and localhost.
// The files are in PEM.
type CA struct {
	File     string // the authority's certificate, which clients trust
	CertFile string
	KeyFile  string
}

// NewCA makes an authority that no server knows: for an HTTPS endpoint, or to be the wrong one.
func NewCA(t testing.TB) *CA {
	t.Helper()
	ca, err := makeCA(t.TempDir())
	must(t, err)
	return ca
}

func makeCA(dir string) (*CA, error) {
	authority := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "testenv CA"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}
	authorityDER, authorityKey, err := issue(authority, authority, nil)
	if err != nil {
		return nil, err
	}
	serverDER, serverKey, err := issue(&x509.Certificate{
		Subject:  pkix.Name{CommonName: "localhost"},
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, authority, authorityKey)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(serverKey)
	if err != nil {
		return nil, err
	}
	ca := &CA{File: filepath.Join(dir, "ca.pem"), CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	return ca, errors.Join(
		writePEM(ca.File, "CERTIFICATE", authorityDER),
		writePEM(ca.CertFile, "CERTIFICATE", serverDER),
		writePEM(ca.KeyFile, "PRIVATE KEY", keyDER))
}

// issue makes a key and its certificate, which signs itself if parentKey is nil.
func issue(template, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) ([]byte, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if parentKey == nil {
		parentKey = key
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().AddDate(0, 0, 7)
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	return der, key, err
}

func writePEM(path, kind string, der []byte) error {
	return os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
}
