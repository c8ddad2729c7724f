package property_test

import (
	"fmt"
	"testing"

	"rowrelay/internal/property"
	"rowrelay/internal/property/propertytest"
)

func TestABadValueIsNotedUnderItsFullName(t *testing.T) {
	describe := func(r property.Reader) string {
		r = r.Under("a.")
		return fmt.Sprint(r.Int("count", 7), r.Bool("on", true), r.List("items"), r.PEMFile("store"))
	}
	propertytest.Expect(t, describe, map[string]string{
		"": "7 true []",
		"a.count=-1 a.on=FALSE a.items=x,,y a.store=/ca.pem": "-1 false [x y]/ca.pem",

		"a.count=2147483648": "refused a.count",
		"a.on=yes":           "refused a.on",
		"a.store=/ca.JKS":    "refused a.store",
	})
}

func TestASelectionMatchesWholeNamesInAnyCase(t *testing.T) {
	describe := func(r property.Reader) string {
		picks := r.Selection("table")
		return fmt.Sprint(picks("aa"), picks("AAB"))
	}
	propertytest.Expect(t, describe, map[string]string{
		"":                            "true true",
		"table.include.list=x,a{1,2}": "true false",
		"table.exclude.list=aab":      "true false",
		"table.include.list=a)(b":     "refused table.include.list",

		"table.include.list=a table.exclude.list=b": "refused table.exclude.list",
	})
}
