package main

import (
	"strings"
	"testing"

	"rowrelay/config"
)

func TestTokenInClearIsWarnedOf(t *testing.T) {
	for address, warns := range map[string]bool{
		"node.test:8083": true, "http://node.test/relay/": true, "https://node.test": false, "": false, "localhost:8083": false,
	} {
		got := tokenWarning(address, "dummy")
		if (got != "") != warns || strings.Contains(got, "dummy") || tokenWarning(address, "") != "" {
			t.Errorf("--addr %q: got %q", address, got)
		}
	}
	for _, c := range []struct {
		node  config.Node
		warns bool
	}{
		{config.Node{Listen: "0.0.0.0:8083", Token: "dummy"}, true},
		{config.Node{Listen: ":8083", Token: "dummy"}, true},
		{config.Node{Listen: ":8083", Token: "dummy", TLS: config.TLS{CertFile: "cert.pem"}}, false},
		{config.Node{Listen: ":8083", Auth: "none"}, false},
		{config.Node{Token: "dummy"}, false},
	} {
		if got := nodeWarnings(c.node); (got != nil) != c.warns {
			t.Errorf("%+v: got %q", c.node, got)
		}
	}
}
