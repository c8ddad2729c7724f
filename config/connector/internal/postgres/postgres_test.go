package postgres

import (
	"fmt"
	"strings"
	"testing"

	"rowrelay/internal/property"
	"rowrelay/internal/property/propertytest"
	"rowrelay/replicator"
)

func TestTLSIsHonouredOrRefused(t *testing.T) {
	propertytest.Expect(t, func(r property.Reader) string { return Engine.TLS.Read(r).Encode() }, map[string]string{
		"driver.sslmode=verify-full driver.sslrootcert=/ca": "sslmode=verify-full&sslrootcert=/ca",
		"database.sslmode=prefer driver.sslmode=require":    "sslmode=require",
		"database.sslrootcert=/ca":                          "sslmode=verify-ca&sslrootcert=/ca",
		"database.sslmode=preferred":                        "sslmode=prefer",
		"driver.ssl=true":                                   "sslmode=verify-full",
		"driver.ssl=":                                       "sslmode=verify-full",

		"driver.ssl=true driver.sslfactory=org.postgresql.ssl.NonValidatingFactory": "sslmode=require",
		"driver.sslfactory=org.postgresql.ssl.DefaultJavaSSLFactory":                "sslmode=verify-ca&sslrootcert=system",
		"driver.channelBinding=require":                                             "channel_binding=require",
		"database.history.producer.ssl.truststore.location=/x.jks":                  "",
		"database.sslmode=disable driver.sslrootcert=/ca":                           "refused driver.sslrootcert",
		"database.sslrootcert=/a driver.sslrootcert=/b":                             "refused driver.sslrootcert",
		"driver.sslfactory=com.example.Factory":                                     "refused driver.sslfactory",
		"driver.sslhostnameverifier=com.example.Verifier":                           "refused driver.sslhostnameverifier",
		"driver.gssEncMode=require":                                                 "refused driver.gssEncMode",
	})
}

func TestSlotAndPublication(t *testing.T) {
	describe := func(r property.Reader) string {
		var o replicator.Options
		database := read(r, &o)
		return fmt.Sprintf("%s %s %s %t %t", database, o.Slot, o.Publication, o.CreatesPublication, o.ExtendsPublication)
	}
	const d = "database.dbname=d "
	propertytest.Expect(t, describe, map[string]string{
		"": "refused database.dbname",
		d:  "d debezium dbz_publication true false",
		d + "slot.name=s_1 publication.name=Mine":  "d s_1 mine true false",
		d + "publication.autocreate.mode=filtered": "d debezium dbz_publication true true",
		d + "publication.autocreate.mode=disabled": "d debezium dbz_publication false false",
		d + "slot.name=my-slot":                    "refused slot.name",
		d + "slot.name=" + strings.Repeat("s", 64): "refused slot.name",
	})
}
