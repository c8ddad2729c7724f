// Package propertytest checks readers of properties against tables of cases.
package propertytest

import (
	"net/url"
	"strings"
	"testing"

	"rowrelay/internal/property"
)

// Expect gives each case's properties to read. A case's key is NAME=VALUE pairs with spaces between them.
// Its value is the result without a URL's escapes, or "refused" and the name of the first property that has a problem.
func Expect(t *testing.T, read func(property.Reader) string, cases map[string]string) {
	t.Helper()
	for properties, want := range cases {
		values := map[string]string{}
		for pair := range strings.FieldsSeq(properties) {
			name, value, _ := strings.Cut(pair, "=")
			values[name] = value
		}
		r := property.NewReader(values)
		got, _ := url.QueryUnescape(read(r))
		if problems := property.ProblemsIn(r.Err()); problems != nil {
			got = "refused " + problems[0].Name
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", properties, got, want)
		}
	}
}
