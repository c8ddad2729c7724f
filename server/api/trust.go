package api

import (
	"crypto/tls"
	"fmt"
	"net/http"

	"rowrelay/internal/trust"
)

// trusting returns a transport for a node whose certificate is signed by an authority in a PEM
// file, or is itself in the file, whatever names it has.
func trusting(path string) (*http.Transport, error) {
	settings := &tls.Config{}
	mismatch := fmt.Errorf("the node's certificate is not the one in %s", path)
	if err := trust.UseAuthorityOrPin(settings, path, mismatch); err != nil {
		return nil, fmt.Errorf("%s can't be read, or holds no certificate; name a PEM file in ROWRELAY_CA_FILE", path)
	}
	return &http.Transport{TLSClientConfig: settings, DisableKeepAlives: true}, nil
}
