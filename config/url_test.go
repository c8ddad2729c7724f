package config

import (
	"testing"
)

func TestRedactedShowsNoPassword(t *testing.T) {
	for given, want := range map[string]string{
		"postgres://app:hunter2@db:5432/shop?sslmode=require": "postgres://db:5432/shop",
		"postgres://db/shop?password=hunter2":                 "postgres://db/shop",
		"mysql://app:hun/t@er2@db/shop":                       "mysql://db/shop",
		"mysql://app:hunter2?@db/shop":                        "mysql://…",
		"app:hunter2@tcp(db)/shop":                            "(not a URL)",
		"https://ann:hunter2@hooks.example/T0/hunter2?k=v":    "https://hooks.example/…",
		"https://hooks.example/hunter2@hunter2/x":             "https://…",
		"htps://hooks.example/hunter2":                        "htps://hooks.example/…",
		"https://ann:${file:/run/pw}@hooks.example":           "https://hooks.example",
		"kafka://ann:hunter2@a:9092,b:9092?tls=true":          "kafka://a:9092,b:9092",
		"sqlite:/srv/shop.db":                                 "sqlite:/srv/shop.db",
	} {
		if got := Redacted(given); got != want {
			t.Errorf("%s became %s, want %s", given, got, want)
		}
	}
}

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
