package config

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"rowrelay/applier"
	"rowrelay/replicator"
)

func TestEachSchemeHasItsStoredKind(t *testing.T) {
	for url, want := range map[string]Kind{
		"postgres://h/d":   "postgres",
		"postgresql://h/d": "postgres",
		"mysql://h/d":      "mysql",
		"mariadb://h/d":    "mysql",
		"sqlite:a.db":      "sqlite",
		"http://h":         "http",
		"https://h":        "http",
		"kafka://h":        "kafka",
		"unknown://h/d":    "",
		"postgres":         "",
	} {
		if got := KindOf(url); got != want {
			t.Errorf("%s is of the kind %q, want %q", url, got, want)
		}
	}
}

func TestAnAddressIsTheDigestThatWasStored(t *testing.T) {
	for url, address := range map[string]string{
		"postgres://u:pw@h/d?sslmode=require":  "postgres://h/d",
		"mysql://u@h/d?tls=true&socket=/a.sck": "mysql://h/d?socket=/a.sck",
		"sqlite:/a.db":                         "sqlite:/a.db",
		"https://u:pw@h/in?tenant=1":           "https://h/in?tenant=1",
		"kafka://u:pw@a,b?tls=true":            "kafka://a,b",
	} {
		want := fmt.Sprintf("%.16x", sha256.Sum256([]byte(address)))
		if got := (Target{URL: url}).Address(); got != want {
			t.Errorf("%s has the address %s, which isn't that of %s", url, got, address)
		}
	}
	if got := (Target{URL: "http://${ROWRELAY_NEVER_SET}"}).Address(); got != "" {
		t.Errorf("a URL that doesn't resolve has the address %s", got)
	}
}

// keepDrivers hides all other drivers from a test, so that a new one changes no list in its messages. The test mustn't be parallel.
func keepDrivers(t *testing.T, names ...string) {
	sources := sourceDrivers
	targets := targetDrivers
	t.Cleanup(func() {
		sourceDrivers = sources
		targetDrivers = targets
	})
	sourceDrivers = slices.DeleteFunc(slices.Clone(sources), func(d replicator.Driver) bool { return !slices.Contains(names, d.URL.Name) })
	targetDrivers = slices.DeleteFunc(slices.Clone(targets), func(d applier.Driver) bool { return !slices.Contains(names, d.URL.Name) })
}

func TestRefusalsNameTheDriversThatFit(t *testing.T) {
	keepDrivers(t, "postgres", "mysql", "sqlite", "http", "kafka")
	for _, c := range []struct {
		err  error
		want string
	}{
		{
			Source{URL: "sqlite:/a"}.validate(),
			"sqlite:/a is no source; write postgres://USER@HOST/DATABASE or mysql://USER@HOST/DATABASE",
		},
		{
			Source{URL: "mysql://h/d", Slot: "s"}.validate(),
			"slot, publication and replica_identity are for PostgreSQL; leave them out",
		},
		{
			Target{Name: "t", URL: "ftp://h", OmitSchema: true}.Validate(false),
			"ftp://h is no target; write a URL that starts with postgres://, mysql://, http://, https:// or kafka://, or sqlite:PATH",
		},
		{
			Target{Name: "t", URL: "sqlite:/a"}.Validate(true),
			"a SQLite target is a file on one machine, which another leader couldn't write; " +
				"use a PostgreSQL or MySQL target, or a single node",
		},
		{
			Target{Name: "t", URL: "mysql://h/d", OmitSchema: true}.Validate(false),
			"omit_schema is for HTTP and Kafka targets; leave it out",
		},
		{
			Target{Name: "t", URL: "kafka://h", Database: Database{Existing: "keep"}}.Validate(false),
			"existing is for databases; leave it out",
		},
		{
			Target{Name: "t", URL: "kafka://h", Endpoint: Endpoint{InFlight: 2}}.Validate(false),
			"headers, username, password, bearer_token, ca_file, timeout, batch_size, in_flight are for HTTP targets; leave them out",
		},
	} {
		if c.err == nil || c.err.Error() != c.want {
			t.Errorf("got %v, want %s", c.err, c.want)
		}
	}
}
