package pgdb_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rowrelay/internal/pgdb"
	"rowrelay/testenv"
)

// The server prepares each password as it stores it, with the code that psql uses.
func TestPasswordsLogInAsWithPsql(t *testing.T) {
	server := testenv.StartPostgres(t, testenv.WithTLS, "fsync=off")
	db := server.NewDatabase(t)
	methods := []string{"scram-sha-256", "md5", "password"}
	rules := ""
	for _, method := range methods {
		db.Exec(t, `CREATE ROLE "`+method+`" LOGIN REPLICATION`)
		rules += fmt.Sprintf("host all \"%s\" 127.0.0.1/32 %s\n", method, method)
	}
	rules += "host all all all scram-sha-256\n"
	if err := os.WriteFile(filepath.Join(server.DataDir(), "pg_hba.conf"), []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	server.Stop(t)
	server.Start(t)

	logIn := func(method, password, query string) {
		t.Helper()
		encryption := "scram-sha-256"
		if method != encryption {
			encryption = "md5"
		}
		db.Exec(t, "SET password_encryption = '"+encryption+"'", `ALTER ROLE "`+method+`" PASSWORD `+pgdb.Literal(password))
		config, err := pgdb.Parse(db.URLAs(method, password) + query)
		if err != nil {
			t.Fatal(err)
		}
		conn, err := pgdb.Connect(t.Context(), config)
		if err != nil {
			t.Errorf("%s with %+q%s: %v", method, password, query, err)
			return
		}
		defer conn.Close(t.Context())
		if conn.Config().Password != password {
			t.Errorf("the settings keep %+q in place of %+q", conn.Config().Password, password)
		}
	}
	for _, password := range []string{
		"µ-per-m²", "ＰＡＳＳ", "cafe\u0301", "no\u00a0break", "zero\u200bwidth", "soft\u00adhy\u1806phen",
		strings.Repeat("µ", 32), strings.Repeat("²", 70),
		// These are prohibited, and so count as they are.
		"\u00ad", "µ\u0007", "µ😀", "µ\u0340", "µ\U0001F130", "a\u00a0\u05d0", "e\u0301\u05d0" + strings.Repeat("x", 70),
		// Directions are judged before the normalization.
		"\u05d0\u2122\u05d0",
	} {
		logIn(methods[0], password, "")
	}
	logIn(methods[0], "µ²", "?replication=database&sslmode=disable")
	logIn(methods[0], "µ²", "?channel_binding=require")
	logIn(methods[1], "µ²", "")
	logIn(methods[2], "µ²", "")
}
