package mydb_test

import (
	"strings"
	"testing"

	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
	"rowrelay/schema"
	"rowrelay/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestParse(t *testing.T) {
	config, err := mydb.Parse("mysql://us%40er:p%2Fw@[::1]/my%20db")
	if err != nil {
		t.Fatal(err)
	}
	if config.User != "us@er" || config.Passwd != "p/w" || config.Addr != "[::1]:3306" || config.DBName != "my db" ||
		config.TLS == nil || !config.AllowFallbackToPlaintext {
		t.Errorf("got %+v", config)
	}
}

func TestBadURLsAreRefusedWithoutTheirPassword(t *testing.T) {
	for url, want := range map[string]string{
		"mysql://u:secret@tcp(h:1)/db":         "malformed",
		"mysql://u:12/secret@h/db":             "malformed",
		"mysql://u:12#secret@h/db":             "malformed",
		"mysql://u:secret%zz@h/db":             "malformed",
		"mysql://u:secret@h:70000/db":          "port",
		"mysql://u:secret@h":                   "no database",
		"mysql://h/db":                         "no user",
		"mysql://u@h/db?password=secret":       `unknown parameter "password"`,
		"mysql://u:secret@h/db?ssl-mode=maybe": "unknown ssl-mode",
		"mysql://u:secret@h/db?tls=false&ssl-ca=" + testenv.NewCA(t).File: "turns TLS off",
		"mysql://u:secret@/db":                          "no host and no socket",
		"mysql://u:secret@/db?socket=mysql.sock":        "absolute path",
		"mysql://u:secret@h/db?socket=/a":               "both a socket and the host h",
		"mysql://u:secret@/db?socket=/a&unix_socket=/b": "more than one socket",
		"mysql://u@localhost/db?socket=/secret@h/db":    "malformed",
		"mysql://u:secret@h/db?ssl-ca=absent":           "ssl-ca",
	} {
		_, err := mydb.Parse(url)
		if fault.Of(err) == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want a fault with %q", url, err, want)
		}
	}
}

func identity(t *testing.T, url string) (string, error) {
	config, err := mydb.Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	db, err := mydb.Open(t.Context(), config)
	if err != nil {
		return "", err
	}
	defer db.Close()
	return mydb.Identity(t.Context(), db)
}

func TestOpen(t *testing.T) {
	secure := testenv.StartMySQL(t, testenv.WithTLS)
	db, plain := secure.NewDatabase(t), testenv.MariaDB(t).NewDatabase(t)
	socket := db.URL() + "?socket=" + secure.Socket()
	for url, want := range map[string]string{
		db.URL() + "?ssl-mode=verify_identity&ssl-ca=" + secure.CA.File:  "",
		db.URL() + "?ssl-ca=" + secure.CA.File:                           "",
		db.URL() + "?tls=false":                                          "",
		plain.URL():                                                      "",
		db.URL() + "?ssl-ca=" + testenv.NewCA(t).File:                    "ssl-ca",
		db.URL() + "?tls=true":                                           "ssl-ca",
		plain.URL() + "?ssl-mode=required":                               "ssl-mode=preferred",
		plain.URL() + "?ssl-mode=preferred&ssl-ca=" + secure.CA.File:     "take ssl-ca out",
		db.URL() + "?ssl-mode=preferred&ssl-ca=" + secure.CA.File:        "",
		db.URL() + "?ssl-mode=preferred&ssl-ca=" + testenv.NewCA(t).File: "server's authority",
		db.URL() + "?ssl-mode=required&ssl-ca=" + testenv.NewCA(t).File:  "server's authority",
		db.URLAs("root", "wrong"):                                        "check the user and password",
		socket:                                                           "",
		socket + "&ssl-mode=required":                                    "",
		socket + "&ssl-ca=" + testenv.NewCA(t).File:                      "server's authority",
		strings.Replace(socket, testenv.Password, "wrong", 1):            "as the system's user",
		db.URL() + "_absent":                                             "CREATE DATABASE",
	} {
		_, err := identity(t, url)
		if want == "" && err != nil || want != "" && (fault.Of(err) == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
	if _, err := identity(t, db.URLVia(testenv.FreeAddr(t))); err == nil || fault.Of(err) != nil {
		t.Errorf("got %v from a server that is down, want an outage", err)
	}

	t.Run("an exposed password is reported", func(t *testing.T) { testExposure(t, db, plain) })

	for _, db := range []*testenv.Database{db, plain} {
		user := db.NewUser(t)
		db.Exec(t, "GRANT SELECT ON "+db.Name+".* TO "+user)
		admins, _ := identity(t, db.URL())
		users, err := identity(t, db.URLAs(user, testenv.Password))
		others, _ := identity(t, db.Server.NewDatabase(t).URL())
		if err != nil || users != admins || users == others {
			t.Errorf("got %q for the administrator, %q (%v) for a user and %q for another database", admins, users, err, others)
		}
	}
}

func TestQuoteName(t *testing.T) {
	if got := mydb.QuoteName(schema.Name{Namespace: "a`b", Local: "c.d"}); got != "`a``b`.`c.d`" {
		t.Errorf("got %s", got)
	}
}
