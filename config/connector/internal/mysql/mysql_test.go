package mysql

import (
	"testing"

	"rowrelay/internal/property"
	"rowrelay/internal/property/propertytest"
)

func TestTLSIsHonouredOrRefused(t *testing.T) {
	propertytest.Expect(t, func(r property.Reader) string { return Engine.TLS.Read(r).Encode() }, map[string]string{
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
	})
}
