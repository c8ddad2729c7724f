package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/schema"
)

// The server's error numbers.
const (
	errDatabaseDenied    = 1044
	errLoginDenied       = 1045
	errNoDatabase        = 1049
	errNoColumn          = 1054
	errSyntax            = 1064
	errTableDenied       = 1142
	errColumnDenied      = 1143
	errNoTable           = 1146
	errLockTimeout       = 1205
	errDeadlock          = 1213
	errPrivilegeDenied   = 1227
	errBinlog            = 1236
	errDefinitionChanged = 1412
)

func isError(err error, numbers ...uint16) bool {
	return err != nil && slices.Contains(numbers, mydb.ErrorNumber(err))
}

// quickQuery bounds a query that reads no table, so that a silent server is noticed.
const quickQuery = 10 * time.Second

// server is a source. check fills in all but its connection.
type server struct {
	config *driver.Config
	db     *sql.DB

	setting   map[string]string
	identity  string
	id        uint32
	account   string // quoted, for a GRANT
	mariaDB   bool
	gtids     bool // every transaction gets one
	headQuery string
	// onDatabases is what a printed GRANT must keep.
	onDatabases mydb.DatabaseGrants
}

func connect(ctx context.Context, config *driver.Config) (*server, error) {
	config = config.Clone()
	config.ReadTimeout, config.InterpolateParams = time.Minute, true
	config.Params["lock_wait_timeout"] = "30"
	db, err := mydb.Open(ctx, config)
	if err != nil {
		return nil, err
	}
	return &server{config: config, db: db, headQuery: "SHOW BINARY LOG STATUS"}, nil
}

func (s *server) close() { _ = s.db.Close() }

func (s *server) check(ctx context.Context, log replicator.Registry) (err error) {
	if s.identity, err = mydb.Identity(ctx, s.db); err != nil {
		return err
	}
	if err := log.Identify(s.identity); err != nil {
		return err
	}
	if err := s.checkSettings(ctx); err != nil {
		return s.noteGap(log, err)
	}
	return s.checkSession(ctx)
}

func (s *server) checkSettings(ctx context.Context) error {
	rows, err := s.query(ctx, `SHOW GLOBAL VARIABLES WHERE Variable_name IN
		('version', 'server_id', 'server_uuid', 'log_bin', 'binlog_format', 'gtid_mode', 'log_slave_updates', 'log_replica_updates',
		'wsrep_on', 'wsrep_provider', 'binlog_expire_logs_seconds', 'basedir', 'aurora_version')`)
	if err != nil {
		return fmt.Errorf("read the server's settings: %w", err)
	}
	setting := map[string]string{}
	for _, row := range rows {
		setting[row[0]] = row[1]
	}
	id, _ := strconv.ParseUint(setting["server_id"], 10, 32)
	s.setting, s.id, s.mariaDB = setting, uint32(id), strings.Contains(setting["version"], "MariaDB")
	s.gtids = s.mariaDB || setting["gtid_mode"] == "ON"
	switch {
	case strings.HasPrefix(setting["version"], "5."):
		return fault.Setup(fmt.Errorf("the source runs version %s", setting["version"]), "upgrade it to MySQL 8.0 or MariaDB 10.11, or later")
	case setting["log_bin"] != "ON":
		return refuseGap(errors.New("the source keeps no binlog"), curesFor(setting).enable)
	case setting["binlog_format"] != "ROW":
		return fault.Setup(fmt.Errorf("the source has binlog_format=%s", setting["binlog_format"]), curesFor(setting).format)
	case id == 0:
		return fault.Setup(errors.New("the source has server_id=0, and so serves no binlog"), "have a DBA run SET GLOBAL server_id = 1, and put that in its configuration too")
	}
	return nil
}

// checkSession learns who the user is, and whether the server speaks TLS: the
// replication connections can't fall back to plain text by themselves.
func (s *server) checkSession(ctx context.Context) error {
	var user, name, cipher string
	err := errors.Join(
		s.db.QueryRowContext(ctx, "SELECT CURRENT_USER()").Scan(&user),
		s.db.QueryRowContext(ctx, "SHOW SESSION STATUS LIKE 'Ssl_cipher'").Scan(&name, &cipher))
	if err != nil {
		return fmt.Errorf("read the session's state: %s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	at := strings.LastIndexByte(user, '@')
	s.account = mydb.Quote(user[:max(at, 0)]) + "@" + mydb.Quote(user[at+1:])
	if cipher == "" && s.config.AllowFallbackToPlaintext {
		s.config = s.config.Clone()
		s.config.TLS = nil
	}
	s.onDatabases, err = mydb.ReadDatabaseGrants(ctx, s.db)
	return err
}

// query returns the few rows of a quick query.
func (s *server) query(ctx context.Context, query string, args ...any) (all [][]string, err error) {
	ctx, cancel := context.WithTimeout(ctx, quickQuery)
	defer cancel()
	rows, err := s.db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values, into := make([]sql.RawBytes, len(columns)), make([]any, len(columns))
	for i := range values {
		into[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = string(value)
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

func (s *server) needsGrant(cause error, grant string) error {
	return fault.Setup(cause, fmt.Sprintf("have a DBA run: GRANT %s TO %s", grant, s.account))
}

func (s *server) needsReplication(cause error) error {
	return s.needsGrant(cause, "REPLICATION SLAVE, REPLICATION CLIENT ON *.*")
}

func (s *server) needsLock(table schema.Name) error {
	return s.needsGrant(fmt.Errorf("a copy of %s needs a lock for a moment, and the user lacks LOCK TABLES", table),
		s.onDatabases.Adding(table.Namespace, "LOCK TABLES"))
}

// status is where the binlog ends, and what it leaves out.
type status struct {
	binlog.Point
	only, ignored string // lists of databases
	executed      string // MySQL's GTIDs, which may lag behind Point
}

func (s *server) head(ctx context.Context) (status, error) {
	rows, err := s.query(ctx, s.headQuery)
	if older := "SHOW MASTER STATUS"; isError(err, errSyntax) && s.headQuery != older { // before MySQL 8.2
		s.headQuery = older
		return s.head(ctx)
	}
	switch {
	case isError(err, errPrivilegeDenied):
		return status{}, s.needsReplication(errors.New("the user may not read the binlog's position"))
	case err != nil:
		return status{}, fmt.Errorf("read the binlog's position: %w", err)
	case len(rows) == 0 || len(rows[0]) < 4:
		cause := errors.New("the source has closed its binlog, as it does when it can't write to it")
		return status{}, refuseGap(cause, "mend what the server's error log names, and restart it")
	}
	row := append(slices.Clip(rows[0]), "") // MariaDB has no fifth column
	offset, err := strconv.ParseUint(row[1], 10, 64)
	return status{Point: binlog.Point{File: row[0], Offset: offset}, only: row[2], ignored: row[3], executed: row[4]}, err
}

// checkVisible makes sure that a copy would have every column of the tables,
// and warns if there may be tables that the catalog doesn't show to this user.
func (s *server) checkVisible(ctx context.Context, monitor replicator.Monitor, database string, tables []schema.Name, byName bool) error {
	// Only a user who may read any table of the database learns that one doesn't exist.
	err := s.checkReadable(ctx, schema.Name{Namespace: database, Local: "_rowrelay_absent"})
	if fault.Of(err) == nil {
		return err
	}
	grant := s.onDatabases.Adding(database, "SELECT")
	if len(tables) == 0 && !byName {
		return s.needsGrant(fmt.Errorf("the user may read no table of the database %q", database), grant)
	}
	for _, table := range tables {
		if err := s.checkReadable(ctx, table); err != nil {
			return err
		}
	}
	if !byName {
		monitor.Warn("hidden "+database, s.needsGrant(fmt.Errorf("tables of %q that the user may not read are hidden, and not mirrored", database), grant).Error())
	}
	return nil
}

func (s *server) checkReadable(ctx context.Context, table schema.Name) error {
	_, err := s.query(ctx, "SELECT * FROM "+mydb.QuoteName(table)+" LIMIT 0")
	if isError(err, errNoTable, errNoDatabase) {
		return nil
	}
	return s.explainRead(err, table)
}

func (s *server) explainRead(err error, table schema.Name) error {
	if isError(err, errDatabaseDenied, errTableDenied, errColumnDenied) {
		return s.needsGrant(fmt.Errorf("the user may not read all of %s", table), "SELECT ON "+mydb.QuoteName(table))
	}
	return err
}
