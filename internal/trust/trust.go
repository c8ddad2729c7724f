// Package trust loads the certificates that a user has named into a client's TLS settings.
// Its errors name only the file, and each caller adds the setting and the cure.
package trust

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
)

// ErrNoCertificate is in the chain of the error about a file that can be read, but has no certificate in PEM.
var ErrNoCertificate = errors.New("holds no certificate")

// ReadAuthority returns the certificates in a PEM file.
func ReadAuthority(path string) (*x509.CertPool, error) {
	_, roots, err := readAuthority(path)
	return roots, err
}

func readAuthority(path string) (text []byte, roots *x509.CertPool, err error) {
	text, err = os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	roots = x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, nil, fmt.Errorf("%s %w", path, ErrNoCertificate)
	}
	return text, roots, nil
}

// HoldsCertificate reports whether a file with that content would do as an authority.
func HoldsCertificate(text []byte) bool { return x509.NewCertPool().AppendCertsFromPEM(text) }

// UseAuthority makes a client trust the authorities in a PEM file, in place of the system's.
func UseAuthority(settings *tls.Config, path string) error {
	roots, err := ReadAuthority(path)
	if err != nil {
		return err
	}
	settings.RootCAs = roots
	return nil
}

// UseAuthorityOrPin is [UseAuthority], unless the file starts with a server's own certificate, which is one that
// names a host. The client then accepts that certificate alone, under any name, and fails with mismatch on another.
func UseAuthorityOrPin(settings *tls.Config, path string, mismatch error) error {
	text, roots, err := readAuthority(path)
	if err != nil {
		return err
	}
	settings.RootCAs = roots
	pinned := serverCertificate(text)
	if pinned == nil {
		return nil
	}
	settings.InsecureSkipVerify = true // the check below is stricter
	settings.VerifyConnection = func(state tls.ConnectionState) error {
		if !bytes.Equal(state.PeerCertificates[0].Raw, pinned.Raw) {
			return mismatch
		}
		return nil
	}
	return nil
}

// serverCertificate returns the first block of a PEM text that has one, if that is a certificate which names a host.
func serverCertificate(text []byte) *x509.Certificate {
	first, _ := pem.Decode(text)
	certificate, err := x509.ParseCertificate(first.Bytes)
	if err != nil || len(certificate.DNSNames)+len(certificate.IPAddresses) == 0 {
		return nil
	}
	return certificate
}

// UseCertificate makes a client present a certificate of its own. Both paths are of PEM files.
func UseCertificate(settings *tls.Config, certificatePath, keyPath string) error {
	pair, err := tls.LoadX509KeyPair(certificatePath, keyPath)
	if err != nil {
		return err
	}
	settings.Certificates = []tls.Certificate{pair}
	return nil
}

// VerifyChain returns a [tls.Config.VerifyConnection] that checks who signed the server's certificate, but not its name.
func VerifyChain(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}
