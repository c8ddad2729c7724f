package main

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"rowrelay/config"
	"rowrelay/internal/cleartext"
)

// nodeWarnings are about a node's own settings.
func nodeWarnings(settings config.Node) []string {
	if settings.Token == "" || settings.TLS.CertFile != "" {
		return nil
	}
	const cure = "set tls.cert_file and tls.key_file, or listen on 127.0.0.1 behind a proxy that has TLS"
	warning := cleartext.Warning("the API's token", cmp.Or(settings.Listen, config.DefaultListen), cure)
	if warning == "" {
		return nil
	}
	return []string{warning}
}

// tokenWarning is for a command that is given a node's address. It is empty if there is no cause.
func tokenWarning(address, token string) string {
	url := strings.ToLower(config.Redacted(clientAt(address).Address))
	host, plain := strings.CutPrefix(url, "http://")
	if !plain || token == "" {
		return ""
	}
	host, _, _ = strings.Cut(host, "/")
	return cleartext.Warning("ROWRELAY_TOKEN", host, "give the node a certificate, and write https:// in --addr")
}

// warnOfToken runs before each command.
func warnOfToken(command *cobra.Command, _ []string) {
	address := command.Flags().Lookup("addr")
	if address == nil {
		return
	}
	if warning := tokenWarning(address.Value.String(), os.Getenv("ROWRELAY_TOKEN")); warning != "" {
		printWarning(command, warning)
	}
}
