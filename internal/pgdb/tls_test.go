package pgdb_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/cleartext"
	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/testenv"
)

// encrypted connects, and reports whether that took TLS.
func encrypted(ctx context.Context, config *pgx.ConnConfig) (ssl bool, err error) {
	conn, err := pgdb.Connect(ctx, config)
	if err != nil {
		return false, err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, `SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()`).Scan(&ssl)
	return ssl, err
}

func testAuthority(t *testing.T, db *testenv.Database) {
	plain := testenv.Postgres(t).NewDatabase(t)
	right := db.Server.CA.File
	wrong := testenv.NewCA(t).File
	expect := func(url, want string) {
		t.Helper()
		var ssl bool
		config, err := pgdb.Parse(url)
		if err == nil {
			ssl, err = encrypted(t.Context(), config)
		}
		if got := fmt.Sprint("ssl=", ssl, " ", fault.Of(err)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s (%v), want %q", url, got, err, want)
		}
	}
	for _, mode := range []string{"", "&sslmode=allow", "&sslmode=prefer", "&sslmode=require", "&sslmode=verify-ca"} {
		expect(db.URL()+"?sslrootcert="+right+mode, "ssl=true")
		expect(db.URL()+"?sslrootcert="+wrong+mode, "unknown authority")
		expect(db.URL()+"?sslrootcert=system"+mode, "unknown authority")
		expect(plain.URL()+"?sslrootcert="+right+mode, "in place of sslrootcert")
	}
	expect(db.URL()+"?sslmode=disable&sslrootcert="+right, "sslmode is disable")

	home := t.TempDir()
	pem, err := os.ReadFile(wrong)
	if err != nil || os.Mkdir(home+"/.postgresql", 0o700) != nil || os.WriteFile(home+"/.postgresql/root.crt", pem, 0o600) != nil {
		t.Fatal("can't write the default authority")
	}
	t.Setenv("HOME", home)
	expect(plain.URL(), "ssl=false <nil>")

	t.Setenv("PGSSLROOTCERT", wrong)
	expect(db.URL(), "unknown authority")
	expect(plain.URL(), "in place of sslrootcert")
	expect(plain.URL()+"?sslmode=disable", "ssl=false <nil>")
}

// farConn is a connection on loopback that claims to lead elsewhere.
type farConn struct{ net.Conn }

func (farConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 5432} }

func testExposure(t *testing.T, db *testenv.Database) {
	inClear, hashed := db.NewUser(t), db.NewUser(t)
	rules := "host all " + inClear + " 127.0.0.1/32 password\nhost all all 127.0.0.1/32 scram-sha-256\n"
	if err := os.WriteFile(db.Value(t, "SHOW hba_file"), []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	db.Exec(t, "SELECT pg_reload_conf()")
	for _, c := range []struct {
		user, mode string
		far, warns bool
	}{
		{inClear, "disable", true, true}, {inClear, "disable", false, false},
		{inClear, "prefer", true, false}, {hashed, "disable", true, false},
	} {
		config, err := pgdb.Parse(db.URLAs(c.user, testenv.Password) + "?sslmode=" + c.mode)
		if err != nil {
			t.Fatal(err)
		}
		if c.far {
			dial := config.DialFunc
			config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := dial(ctx, network, address)
				return farConn{conn}, err
			}
		}
		testenv.Eventually(t, func() error {
			ctx, warnings := cleartext.Gather(t.Context())
			_, err := encrypted(ctx, config)
			if got := strings.Join(warnings(), ""); strings.Contains(got, "192.0.2.1:5432 in clear") != c.warns || (got != "") != c.warns {
				return fmt.Errorf("%+v: got %q", c, got)
			}
			return err
		})
	}
}
