// Package postgres reads the properties that only Debezium's PostgreSQL connector has.
package postgres

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"rowrelay/config/connector/internal/jdbc"
	"rowrelay/internal/pgdb"
	"rowrelay/internal/property"
	"rowrelay/replicator"
	"rowrelay/schema"
)

const (
	defaultSlot        = "debezium"
	defaultPublication = "dbz_publication"
)

// Engine describes the connector.
var Engine = jdbc.Engine{
	Name:             schema.Postgres,
	Class:            "io.debezium.connector.postgresql.PostgresConnector",
	DefaultPort:      5432,
	Namespace:        "schema",
	ModesWithoutCopy: []string{"no_data", "never"},
	Definitions: []property.Definition{
		property.Mandatory("database.dbname", "The database to read."),
		property.Optional("slot.name", "STRING", defaultSlot, "The replication slot. One that exists is taken over."),
		property.Optional("publication.name", "STRING", defaultPublication, "The publication."),
		property.Optional("publication.autocreate.mode", "STRING", "all_tables", "Whether a missing publication is created."),
		property.Optional("schema.include.list", "LIST", "", "Regular expressions for the schemas to read."),
	},
	Read: read,
	TLS: jdbc.TLSDialect{
		ModeParameter: "sslmode",
		ModeNames:     [...]string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"},
		ReadProperty:  readTLSProperty,
	},
	Execute: execute,
}

var validSlot = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)

func read(r property.Reader, options *replicator.Options) (database string) {
	database = r.Required("database.dbname")
	r.Choice("plugin.name", "pgoutput", "decoderbufs") // the events are the same
	options.Slot = cmp.Or(r.Text("slot.name"), defaultSlot)
	if !validSlot.MatchString(options.Slot) {
		r.Fail("slot.name", `use up to 63 of a-z, 0-9 and "_"`)
	}
	options.Publication = strings.ToLower(cmp.Or(r.Text("publication.name"), defaultPublication))
	mode := r.Choice("publication.autocreate.mode", "all_tables", "filtered", "disabled", "no_tables")
	options.CreatesPublication = mode == "all_tables" || mode == "filtered"
	options.ExtendsPublication = mode == "filtered"
	r.Refuse("replica.identity.autoset.values", "run the ALTER TABLE … REPLICA IDENTITY once yourself")
	r.Refuse("message.prefix.include.list", "logical messages are not sent")
	return database
}

// readTLSProperty knows pgJDBC's properties.
func readTLSProperty(t *jdbc.TLS, name, key string) bool {
	switch key {
	case "sslrootcert":
		t.SetAuthority(name, t.Text(name), key)
	case "sslcert", "sslkey", "sslpassword", "sslnegotiation":
		t.Set(name, t.Text(name), key)
	case "channelbinding":
		t.Set(name, t.Text(name), "channel_binding")
	case "requireauth":
		t.Set(name, t.Text(name), "require_auth")
	case "sslfactory":
		readFactory(t, name)
	case "gssencmode":
		t.Choice(name, "disable", "allow", "prefer")
	default:
		return false
	}
	return true
}

func readFactory(t *jdbc.TLS, name string) {
	switch strings.TrimPrefix(t.Text(name), "org.postgresql.ssl.") {
	case "LibPQFactory", "jdbc4.LibPQFactory":
		// This is the default, and what rowrelay's driver does too.
	case "NonValidatingFactory":
		t.SkipVerification(name)
	case "DefaultJavaSSLFactory":
		t.SetAuthority(name, "system", "sslrootcert")
	default:
		t.Fail(name, "rowrelay can't run this class; leave it out, and name the authority's PEM file in database.sslrootcert")
	}
}

func execute(ctx context.Context, url, sql string) error {
	settings, err := pgdb.Parse(url)
	if err != nil {
		return err
	}
	delete(settings.RuntimeParams, "search_path") // the user wrote the SQL for the server's own
	conn, err := pgdb.Connect(ctx, settings)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.PgConn().Exec(ctx, sql).Close()
}
