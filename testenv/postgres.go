package testenv

import (
	"database/sql"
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

func (postgresDialect) initialise(server program, work string) error {
	passwordFile := filepath.Join(work, "password")
	if err := os.WriteFile(passwordFile, []byte(Password), 0o600); err != nil {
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
func (postgresDialect) open(addr, database string) (*sql.DB, error) {
	config, err := pgx.ParseConfig(fmt.Sprintf("postgres://postgres:%s@%s/%s?sslmode=disable&client_encoding=UTF8", Password, addr, database))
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
