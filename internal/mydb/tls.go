package mydb

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/go-sql-driver/mysql"

	"rowrelay/internal/fault"
	"rowrelay/internal/trust"
)

// configureTLS accepts the mysql client's modes, and the Go driver's names for them.
func configureTLS(config *mysql.Config, host string, query url.Values) error {
	if query.Has("ssl-mode") && query.Has("tls") {
		return fault.Setup(errors.New("the MySQL URL has both ssl-mode and tls"), "keep one of them")
	}
	mode := cmp.Or(query.Get("ssl-mode"), query.Get("tls"))
	settings := &tls.Config{ServerName: host, InsecureSkipVerify: true}
	if err := loadCertificates(settings, query); err != nil {
		return err
	}
	switch strings.ReplaceAll(strings.ToLower(mode), "-", "_") {
	case "disabled", "false":
		if settings.RootCAs != nil {
			return fault.Setup(errors.New("the MySQL URL names an authority in ssl-ca, but turns TLS off"),
				"set ssl-mode=verify_ca, or take ssl-ca out")
		}
		return nil
	case "", "preferred":
		if config.Net == "unix" && settings.RootCAs == nil && settings.Certificates == nil {
			return nil // as the mysql client, since nobody can listen in
		}
		config.AllowFallbackToPlaintext = settings.RootCAs == nil
	case "required", "skip_verify": // as settings already is
	case "verify_ca":
		settings.VerifyConnection = trust.VerifyChain(settings.RootCAs)
	case "verify_identity", "true":
		settings.InsecureSkipVerify = false
	default:
		return fault.Setup(fmt.Errorf("the MySQL URL has the unknown ssl-mode %q", mode),
			"use disabled, preferred, required, verify_ca or verify_identity")
	}
	// Whoever names an authority expects it to be checked.
	if settings.RootCAs != nil && settings.InsecureSkipVerify {
		settings.VerifyConnection = trust.VerifyChain(settings.RootCAs)
	}
	config.TLS = settings
	return nil
}

func loadCertificates(settings *tls.Config, query url.Values) error {
	if query.Has("ssl-ca") {
		if err := trust.UseAuthority(settings, query.Get("ssl-ca")); err != nil {
			return fault.Setup(fmt.Errorf("read ssl-ca: %w", err), "give ssl-ca the path of the authority's certificate, in PEM")
		}
	}
	if query.Has("ssl-cert") || query.Has("ssl-key") {
		if err := trust.UseCertificate(settings, query.Get("ssl-cert"), query.Get("ssl-key")); err != nil {
			return fault.Setup(fmt.Errorf("read ssl-cert and ssl-key: %w", err), "give both, as paths of PEM files")
		}
	}
	return nil
}
