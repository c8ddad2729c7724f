package http

import (
	"fmt"
	"testing"

	"rowrelay/internal/property"
	"rowrelay/internal/property/propertytest"
)

func TestTheSinksProperties(t *testing.T) {
	describe := func(r property.Reader) string {
		o := Read(r).options
		return fmt.Sprintf("%s %s %d %t", o.URL, o.Timeout, o.BatchSize, o.AlwaysArrays)
	}
	const url = "sink.http.url=https://h "
	propertytest.Expect(t, describe, map[string]string{
		"":                                   "refused sink.http.url",
		"sink.http.url=kafka://h":            "refused sink.http.url",
		url + "sink.http.timeout.ms=1500":    "https://h 1.5s 0 false",
		url + "sink.http.batch.enabled=true": "https://h 0s 200 true",
		url + "sink.http.authentication.type=jwt": "refused sink.http.authentication.type",
	})
}
