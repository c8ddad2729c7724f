// Package mysql reads the properties that only Debezium's MySQL connector has.
package mysql

import (
	"context"
	"net/url"
	"slices"

	"rowrelay/config/connector/internal/jdbc"
	"rowrelay/internal/mydb"
	"rowrelay/internal/property"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// Engine describes the connector.
var Engine = jdbc.Engine{
	Name:             schema.MySQL,
	Class:            "io.debezium.connector.mysql.MySqlConnector",
	DefaultPort:      3306,
	Namespace:        "database",
	ModesWithoutCopy: []string{"no_data", "schema_only", "recovery", "schema_only_recovery"},
	Definitions: []property.Definition{
		property.Optional("database.include.list", "LIST", "", "Regular expressions for the databases to read."),
		property.Optional("include.schema.changes", "BOOLEAN", "true", "Whether DDL is sent."),
	},
	Read: read,
	TLS: jdbc.TLSDialect{
		ModeParameter: "ssl-mode",
		ModeNames:     [...]string{"disabled", "preferred", "preferred", "required", "verify_ca", "verify_identity"},
		ReadProperty:  readTLSProperty,
	},
	Execute: execute,
}

func read(r property.Reader, _ *replicator.Options) (database string) {
	r.Refuse("gtid.source.includes", "leave it out, and every transaction is sent")
	r.Refuse("gtid.source.excludes", "leave it out, and every transaction is sent")
	// Every user can open this database, and it has no table to mirror.
	return "information_schema"
}

// readTLSProperty knows Connector/J's properties, and Debezium's names for them.
func readTLSProperty(t *jdbc.TLS, name, key string) bool {
	switch key {
	case "ssltruststore", "trustcertificatekeystoreurl":
		t.SetAuthority(name, storePath(t.Reader, name), "ssl-ca")
	case "sslkeystore", "clientcertificatekeystoreurl":
		// A key store has both the certificate and its key.
		t.Set(name, storePath(t.Reader, name), "ssl-cert", "ssl-key")
	case "usessl":
		if t.Bool(name, true) {
			t.Ask(name, jdbc.Preferred)
		} else {
			t.Ask(name, jdbc.Disabled)
		}
	case "requiressl":
		if t.Bool(name, false) {
			t.Ask(name, jdbc.Required)
		}
	case "verifyservercertificate":
		if t.Bool(name, false) {
			t.Ask(name, jdbc.VerifyCA)
		}
	case "allowpublickeyretrieval":
		if !t.Bool(name, true) {
			t.RefuseUnlessRequired(name, "without TLS rowrelay fetches the server's key; set database.ssl.mode to required or stricter")
		}
	case "tlsversions", "enabledtlsprotocols":
		if !slices.Contains(t.List(name), "TLSv1.2") {
			t.Fail(name, "rowrelay speaks TLSv1.2 and TLSv1.3; list both, or leave it out")
		}
	case "trustcertificatekeystoretype", "clientcertificatekeystoretype":
		t.Choice(name, "pem")
	case "fallbacktosystemtruststore":
		t.Choice(name, "true")
	default:
		return slices.Contains(harmless, key)
	}
	return true
}

// harmless are the properties that make no difference: a PEM file has no password, and no key store of the system's is ever used.
var harmless = []string{
	"ssltruststorepassword", "sslkeystorepassword", "trustcertificatekeystorepassword", "clientcertificatekeystorepassword",
	"fallbacktosystemkeystore",
}

// storePath takes a path, or Connector/J's URL of a file.
func storePath(r property.Reader, name string) string {
	path := r.PEMFile(name)
	parsed, err := url.Parse(path)
	if err != nil || parsed.Scheme == "" {
		return path
	}
	if parsed.Scheme != "file" {
		r.Fail(name, "only a file is supported; write file:/PATH")
	}
	return parsed.Opaque + parsed.Path
}

func execute(ctx context.Context, url, sql string) error {
	settings, err := mydb.Parse(url)
	if err != nil {
		return err
	}
	settings.MultiStatements = true
	settings.Params["sql_mode"] = "DEFAULT" // the user wrote the SQL for the server's own
	db, err := mydb.Open(ctx, settings)
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, sql)
	return err
}
