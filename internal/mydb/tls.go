package mydb

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"

	"rowrelay/internal/fault"
)

// configureTLS takes the mysql client's modes, and the Go driver's names for them.
func configureTLS(config *mysql.Config, host string, query url.Values) error {
	if query.Has("ssl-mode") && query.Has("tls") {
		return fault.Setup(errors.New("the MySQL URL has both ssl-mode and tls"), "keep one of them")
	}
	mode := cmp.Or(query.Get("ssl-mode"), query.Get("tls"))
	if mode == "" && query.Has("ssl-ca") {
		mode = "verify_ca"
	}
	settings := &tls.Config{ServerName: host, InsecureSkipVerify: true}
	if err := loadCertificates(settings, query); err != nil {
		return err
	}
	switch strings.ReplaceAll(strings.ToLower(mode), "-", "_") {
	case "disabled", "false":
		return nil
	case "", "preferred":
		config.AllowFallbackToPlaintext = true
	case "required", "skip_verify":
	case "verify_ca":
		settings.VerifyConnection = verifyChain(settings.RootCAs)
	case "verify_identity", "true":
		settings.InsecureSkipVerify = false
	default:
		return fault.Setup(fmt.Errorf("the MySQL URL has the unknown ssl-mode %q", mode), "use disabled, preferred, required, verify_ca or verify_identity")
	}
	// Whoever names an authority expects it to be checked.
	if settings.RootCAs != nil && settings.InsecureSkipVerify {
		settings.VerifyConnection = verifyChain(settings.RootCAs)
	}
	config.TLS = settings
	return nil
}

func loadCertificates(settings *tls.Config, query url.Values) error {
	if query.Has("ssl-ca") {
		const cure = "give ssl-ca the path of the authority's certificate, in PEM"
		pem, err := os.ReadFile(query.Get("ssl-ca"))
		if err != nil {
			return fault.Setup(fmt.Errorf("read ssl-ca: %w", err), cure)
		}
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM(pem) {
			return fault.Setup(fmt.Errorf("%s holds no certificate", query.Get("ssl-ca")), cure)
		}
	}
	if query.Has("ssl-cert") || query.Has("ssl-key") {
		pair, err := tls.LoadX509KeyPair(query.Get("ssl-cert"), query.Get("ssl-key"))
		if err != nil {
			return fault.Setup(fmt.Errorf("read ssl-cert and ssl-key: %w", err), "give both, as paths of PEM files")
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return nil
}

// verifyChain checks who signed the server's certificate, but not its name.
func verifyChain(roots *x509.CertPool) func(tls.ConnectionState) error {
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
