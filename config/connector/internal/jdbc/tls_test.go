package jdbc

import (
	"testing"

	"rowrelay/internal/property"
	"rowrelay/internal/property/propertytest"
)

func TestTheStrictestModeCounts(t *testing.T) {
	dialect := TLSDialect{
		ModeParameter: "mode",
		ModeNames:     [...]string{"off", "allow", "prefer", "require", "ca", "full"},
		ReadProperty:  func(*TLS, string, string) bool { return false },
	}
	propertytest.Expect(t, func(r property.Reader) string { return dialect.Read(r).Encode() }, map[string]string{
		"": "",
		"database.sslmode=disable driver.sslmode=prefer":      "mode=off",
		"database.ssl.mode=REQUIRED driver.sslmode=verify_ca": "mode=ca",
		"database.ssl=true driver.sslmode=require":            "mode=require",
		"database.ssl=true driver.sslmode=disable":            "refused database.ssl",
		"database.sslmode=always":                             "refused database.sslmode",
		"driver.trustManager=x":                               "refused driver.trustManager",
		"driver.connectTimeout=1":                             "",
	})
}
