package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// numbered joins n texts, each with its number.
func numbered(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func TestLimitsOfAFile(t *testing.T) {
	const source, target = `source: {url: "postgres://h/d"}`, `targets: [{url: "http://h"}]`
	one := func(settings string) string { return "pipelines: [{" + settings + "}]" }
	for limit, text := range map[int]func(n int) string{
		maxPipelines: func(n int) string { return "pipelines: [" + numbered(n, "{name: p%d, "+source+", "+target+"}") + "]" },
		maxTargets:   func(n int) string { return one(source + ", targets: [" + numbered(n, `{url: "http://h/%d"}`) + "]") },
		maxEntries: func(n int) string {
			return one(target + `, source: {url: "postgres://h/d", tables: [` + numbered(n, "t%d") + "]}")
		},
		maxTotalTargets / maxTargets: func(n int) string {
			first := "{name: p, " + source + ", targets: &t [" + numbered(maxTargets, `{url: "http://h/%d"}`) + "]}"
			return "pipelines: [" + first + "," + numbered(n-1, "{name: p%d, "+source+", targets: *t}") + "]"
		},
		MaxSize: func(n int) string { return "token: " + strings.Repeat("x", n-len("token: ")) },
	} {
		if _, err := loadText(t, t.TempDir(), text(limit)); err != nil {
			t.Errorf("at the limit of %d: %v", limit, err)
		}
		if _, err := loadText(t, t.TempDir(), text(limit+1)); !errors.Is(err, ErrLimit) {
			t.Errorf("past the limit of %d: %v", limit, err)
		}
	}
	for name, text := range map[string]string{
		"empty targets":  one(source + ", targets: [{}" + strings.Repeat(",{}", 10_000) + "]"),
		"headers":        one(source + `, targets: [{url: "http://h", headers: {` + numbered(maxHeaders+1, "h%d: v") + "}}]"),
		"renames":        one(source + `, targets: [{url: "http://h", rename_tables: {` + numbered(maxEntries+1, "t%d: v") + "}}]"),
		"a long alias":   "token: &a " + strings.Repeat("x", 100_000) + "\nallowed_hosts: [*a" + strings.Repeat(",*a", 1000) + "]",
		"an alias's own": "allowed_hosts: &a [*a]",
	} {
		if _, err := loadText(t, t.TempDir(), text); !errors.Is(err, ErrLimit) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestPipelinesPastALimitMayStayButNotGrow(t *testing.T) {
	all := make([]Pipeline, maxPipelines+2)
	if err := CheckGrowth(all, all[1:]); err != nil {
		t.Error(err)
	}
	if err := CheckGrowth(all[1:], all); !errors.Is(err, ErrLimit) {
		t.Errorf("one more gives %v", err)
	}
}
