package api

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
)

// trusting returns a transport for a node whose certificate is signed by an authority in a PEM
// file, or is itself in the file, whatever names it has.
func trusting(path string) (*http.Transport, error) {
	text, err := os.ReadFile(path)
	first, _ := pem.Decode(text)
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s can't be read, or holds no certificate; name a PEM file in ROWRELAY_CA_FILE", path)
	}
	settings := &tls.Config{RootCAs: roots}
	if own, err := x509.ParseCertificate(first.Bytes); err == nil && len(own.DNSNames)+len(own.IPAddresses) > 0 {
		settings.InsecureSkipVerify = true // the check below is stricter
		settings.VerifyConnection = func(state tls.ConnectionState) error {
			if !bytes.Equal(state.PeerCertificates[0].Raw, own.Raw) {
				return fmt.Errorf("the node's certificate is not the one in %s", path)
			}
			return nil
		}
	}
	return &http.Transport{TLSClientConfig: settings, DisableKeepAlives: true}, nil
}
