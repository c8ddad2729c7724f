package config

import "testing"

func TestASocketIsPartOfAMySQLAddress(t *testing.T) {
	for url, want := range map[string]string{
		"mysql://u:secret@localhost/shop?ssl-key=secret&socket=/run/a.sock&tls=false": "mysql://localhost/shop?socket=/run/a.sock",
		"mariadb://u:secret@/shop?unix_socket=${SOCKET}":                              "mariadb:///shop?socket=${SOCKET}",
		"mysql://u:a?socket=secret@localhost/shop":                                    "mysql://…",
		"https://example.com/shop?socket=secret":                                      "https://example.com/shop",
	} {
		if got := WithoutCredentials(url); got != want {
			t.Errorf("%s is shown as %s, want %s", url, got, want)
		}
	}
	if got := NameFor("mysql://u@localhost/shop?socket=/run/a.sock"); got != "shop" {
		t.Errorf("the pipeline is named %s", got)
	}
}
