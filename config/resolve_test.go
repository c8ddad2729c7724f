package config

import (
	"net/url"
	"strings"
	"testing"
)

func TestAnyPasswordSurvivesAReference(t *testing.T) {
	const password = "p@ss:/?#% ${HOME}é"
	t.Setenv("PASSWORD", password)
	t.Setenv("HOST", "db1:5433")
	source, err := Source{URL: "postgres://cdc:${PASSWORD}@${HOST}/shop"}.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := url.Parse(source.URL)
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := parsed.User.Password(); got != password || parsed.Host != "db1:5433" {
		t.Fatalf("resolved to %s", source.URL)
	}
	_, err = Source{URL: "${ROWRELAY_NEVER_SET}"}.Resolve()
	if err == nil || !strings.Contains(err.Error(), "ROWRELAY_NEVER_SET is not set") {
		t.Fatalf("an unset variable gave %v", err)
	}
}

func TestAValueIsNotSearchedForReferences(t *testing.T) {
	t.Setenv("OUTER", "${INNER}")
	t.Setenv("INNER", "dummy")
	got, err := Target{URL: "http://u:${OUTER}@h/${OUTER}"}.Resolve()
	if want := "http://u:$%7BINNER%7D@h/${INNER}"; got.URL != want || err != nil {
		t.Errorf("got %s, %v, want %s", got.URL, err, want)
	}
}
