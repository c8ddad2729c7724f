package testenv

import (
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

type postgresDialect struct{}

func (postgresDialect) names() (scheme, admin, database string) {
	return "postgres", "postgres", "postgres"
}

// SIGQUIT, unlike SIGKILL, also ends the server's children and frees its shared memory.
func (postgresDialect) signals() (stop, crash syscall.Signal) { return syscall.SIGINT, syscall.SIGQUIT }

// scramSecret is [Password] as the server stores it, hashed in one round. Each client that logs in repeats the rounds,
// and the server's own 4096 are slow under the race detector.
func scramSecret() string {
	sign := func(key []byte, text string) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	const salt = "testenv's  salt."
	salted := sign([]byte(Password), salt+"\x00\x00\x00\x01") // PBKDF2 of one round and one block
	storedKey := sha256.Sum256(sign(salted, "Client Key"))
	encode := base64.StdEncoding.EncodeToString
	return "SCRAM-SHA-256$1:" + encode([]byte(salt)) + "$" + encode(storedKey[:]) + ":" + encode(sign(salted, "Server Key"))
}

func (postgresDialect) clientArguments(d *Database, args []string) []string {
	return slices.Concat(args, []string{d.URL()})
}

func (postgresDialect) createUser(name string) string {
	return "CREATE USER " + name + " PASSWORD '" + scramSecret() + "'"
}

func (postgresDialect) initialise(server program, work string) error {
	passwordFile := filepath.Join(work, "password")
	if err := os.WriteFile(passwordFile, []byte(scramSecret()), 0o600); err != nil {
		return err
	}
	return runSetup(work, filepath.Join(filepath.Dir(server.path), "initdb"), "--pgdata", filepath.Join(work, "data"),
		"--username=postgres", "--pwfile", passwordFile, "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
}

func (postgresDialect) arguments(s *Server) []string {
	settings := []string{
		"listen_addresses=127.0.0.1", "port=" + strconv.Itoa(s.Port), "unix_socket_directories=",
		"wal_level=logical", "max_replication_slots=64", "max_wal_senders=64",
		"max_prepared_transactions=16", "max_connections=200",
	}
	if s.CA != nil {
		settings = append(settings, "ssl=on", "ssl_cert_file="+s.CA.CertFile, "ssl_key_file="+s.CA.KeyFile)
	}
	args := []string{"-D", s.DataDir()}
	for _, setting := range slices.Concat(settings, s.settings) {
		args = append(args, "-c", setting)
	}
	return args
}

// The simple protocol returns every value as text, and caches no plan that DDL could outdate.
func (postgresDialect) open(s *Server, database string) (*sql.DB, error) {
	url := fmt.Sprintf("postgres://postgres:%s@%s/%s?sslmode=disable&client_encoding=UTF8", Password, s.Addr(), database)
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	return stdlib.OpenDB(*config), nil
}

// Dropping a database drops its slots, once they are inactive.
func (postgresDialect) dropDatabase(admin *sql.DB, name string) error {
	if _, err := admin.Exec(`SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE database = $1`, name); err != nil {
		return err
	}
	_, err := admin.Exec("DROP DATABASE IF EXISTS " + name + " WITH (FORCE)")
	return err
}
