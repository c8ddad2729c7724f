package connector

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"rowrelay/config"
	"rowrelay/internal/property"
	"rowrelay/schema"
)

// outcome reads properties with spaces between them, and returns the result, or the names that are refused.
func outcome(properties string, read func(property.Reader) string) string {
	values := map[string]string{}
	for pair := range strings.FieldsSeq(properties) {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	r := property.NewReader(values)
	result, _ := url.QueryUnescape(read(r))
	if r.Err() != nil {
		name, _, _ := strings.Cut(r.Err().Error(), ":")
		return fmt.Sprint("refused ", name)
	}
	return result
}

func TestDatabasesTLSIsHonouredOrRefused(t *testing.T) {
	for engine, cases := range map[schema.Engine]map[string]string{
		schema.Postgres: {
			"driver.sslmode=verify-full driver.sslrootcert=/ca": "sslmode=verify-full&sslrootcert=/ca",
			"database.sslmode=prefer driver.sslmode=require":    "sslmode=require",
			"database.sslrootcert=/ca":                          "sslmode=verify-ca&sslrootcert=/ca",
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
		},
		schema.MySQL: {
			"driver.sslMode=VERIFY_IDENTITY":                                     "ssl-mode=verify_identity",
			"database.ssl.truststore=/ca database.ssl.truststore.password=dummy": "ssl-ca=/ca&ssl-mode=verify_ca",
			"driver.trustCertificateKeyStoreUrl=file:///ca":                      "ssl-ca=/ca&ssl-mode=verify_ca",
			"database.ssl.keystore=/me":                                          "ssl-cert=/me&ssl-key=/me",
			"database.useSSL=true database.requireSSL=true":                      "ssl-mode=required",
			"driver.useSSL=true driver.verifyServerCertificate=true":             "ssl-mode=verify_ca",
			"database.useSSL=false database.allowPublicKeyRetrieval=true":        "ssl-mode=disabled",
			"database.ssl.mode=disabled driver.requireSSL=true":                  "refused driver.requireSSL",
			"database.ssl.mode=disabled database.ssl.truststore=/ca":             "refused database.ssl.truststore",
			"driver.trustCertificateKeyStoreUrl=file:/ca.jks":                    "refused driver.trustCertificateKeyStoreUrl",
			"driver.allowPublicKeyRetrieval=false":                               "refused driver.allowPublicKeyRetrieval",
			"driver.tlsVersions=TLSv1.3":                                         "refused driver.tlsVersions",
			"driver.tlsCiphersuites=TLS_AES_256_GCM_SHA384":                      "refused driver.tlsCiphersuites",
		},
	} {
		for properties, want := range cases {
			got := outcome(properties, func(r property.Reader) string {
				query := url.Values{}
				readTLS(r, engine, query)
				return query.Encode()
			})
			if got != want {
				t.Errorf("%s: got %q, want %q", properties, got, want)
			}
		}
	}
}

func TestProducersSecurityGoesOnTopOfTheNodes(t *testing.T) {
	secured := config.Broker{Brokers: []string{"a:1", "b:1"}, Username: "app", Password: "dummy", CAFile: "/ca"}
	open := config.Broker{Brokers: []string{"a:1"}, Username: "app", Password: "dummy", TLS: new(false)}
	for _, c := range []struct {
		node             config.Broker
		properties, want string
	}{
		{open, "", "kafka://app:dummy@a:1?tls=false"},
		{open, "ssl.truststore.location=/ca", "refused ssl.truststore.location"},
		{secured, "bootstrap.servers=b:1", "kafka://app:dummy@b:1?ssl-ca=/ca"},
		{secured, "security.protocol=SASL_PLAINTEXT", "kafka://app:dummy@a:1,b:1?tls=false"},
		{secured, "bootstrap.servers=c:1", "refused bootstrap.servers"},
		{secured, "bootstrap.servers=c:1 security.protocol=PLAINTEXT", "kafka://c:1?tls=false"},
		{secured, "bootstrap.servers=c:1 sasl.jaas.config=username='me',password='other'", "kafka://me:other@c:1?ssl-ca=/ca"},
	} {
		if got := outcome(c.properties, func(r property.Reader) string { return readProducer(r, c.node.URL()) }); got != c.want {
			t.Errorf("%s: got %q, want %q", c.properties, got, c.want)
		}
	}
}
