package testenv

import (
	"database/sql"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/go-sql-driver/mysql"
)

// mysqlDialect serves MariaDB too.
type mysqlDialect struct{}

func (mysqlDialect) names() (scheme, admin, database string) { return "mysql", "root", "" }

func (mysqlDialect) signals() (stop, crash syscall.Signal) { return syscall.SIGTERM, syscall.SIGKILL }

func smallRedoLog(engine Engine) string {
	if engine == EngineMariaDB {
		return "--innodb_log_file_size=16M"
	}
	return "--innodb_redo_log_capacity=16M"
}

func (mysqlDialect) initialise(server program, work string) error {
	data := filepath.Join(work, "data")
	if server.engine == EngineMariaDB {
		return initialiseMariaDB(server, work)
	}
	script := filepath.Join(work, "init.sql")
	if err := os.WriteFile(script, []byte("ALTER USER root@localhost IDENTIFIED BY '"+Password+"';\n"), 0o600); err != nil {
		return err
	}
	err := runSetup(work, server.path, "--no-defaults", "--initialize-insecure", "--datadir="+data, "--init-file="+script,
		"--skip-log-bin", "--innodb_flush_method=nosync", smallRedoLog(server.engine))
	if err != nil {
		return err
	}
	return os.Remove(filepath.Join(data, "auto.cnf")) // so that each copy makes its own server_uuid
}

func initialiseMariaDB(server program, work string) error {
	script := filepath.Join(work, "init.sql")
	setup := "FLUSH PRIVILEGES;\nALTER USER root@localhost IDENTIFIED BY '" + Password + "';\n" +
		"DELETE FROM mysql.global_priv WHERE User = 'root' AND Host <> 'localhost';\n"
	if err := os.WriteFile(script, []byte(setup), 0o600); err != nil {
		return err
	}
	base := filepath.Dir(filepath.Dir(server.path))
	return runSetup(work, filepath.Join(base, "bin", "mariadb-install-db"), "--no-defaults", "--basedir="+base,
		"--datadir="+filepath.Join(work, "data"), "--auth-root-authentication-method=normal", "--skip-test-db",
		"--force", "--extra-file="+script, smallRedoLog(server.engine))
}

func (mysqlDialect) arguments(s *Server) []string {
	port := strconv.Itoa(s.Port)
	args := []string{
		"--no-defaults", "--datadir=" + s.DataDir(), "--tmpdir=" + s.dir, "--socket=" + s.Socket(),
		"--pid-file=" + filepath.Join(s.dir, "pid"), "--bind-address=127.0.0.1", "--port=" + port,
		"--max_connections=500", smallRedoLog(s.Engine),
		"--character_set_server=utf8mb4", // as in Oracle's and Debian's packages; conda-forge builds with utf8mb3
		"--innodb_use_native_aio=0",      // many servers at once exhaust the kernel's contexts
	}
	if s.Engine == EngineMariaDB {
		args = append(args, "--log-bin=binlog", "--binlog_format=ROW", "--server_id="+port)
	} else {
		args = append(args, "--loose-mysqlx=OFF")
	}
	if s.CA != nil {
		args = append(args, "--ssl-ca="+s.CA.File, "--ssl-cert="+s.CA.CertFile, "--ssl-key="+s.CA.KeyFile)
	}
	for _, setting := range s.settings {
		args = append(args, "--"+setting)
	}
	return args
}

func (mysqlDialect) clientArguments(d *Database, args []string) []string {
	login := []string{"--no-defaults", "--host=127.0.0.1", "--port=" + strconv.Itoa(d.Server.Port), "--user=root", "--password=" + Password}
	return slices.Concat(login, args, []string{d.Name})
}

func (mysqlDialect) createUser(name string) string {
	return "CREATE USER " + name + " IDENTIFIED BY '" + Password + "'"
}

func (mysqlDialect) open(s *Server, database string) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.User = "root"
	config.Passwd = Password
	config.Net = "tcp"
	config.Addr = s.Addr()
	config.DBName = database
	config.MultiStatements = true
	config.InterpolateParams = true
	config.MaxAllowedPacket = 0 // ask the server
	// Each script gets a new connection, so only a server that may insist on TLS is worth the handshake.
	if s.CA != nil {
		config.TLSConfig = "preferred"
	}
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func (mysqlDialect) dropDatabase(admin *sql.DB, name string) error {
	_, err := admin.Exec("SET lock_wait_timeout = 2, foreign_key_checks = 0; DROP DATABASE IF EXISTS " + name)
	return err
}
