package server

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
)

// ReadIdentity returns [Info.Identity].
func (s *Server) ReadIdentity(ctx context.Context) (identity string, err error) {
	s.info.Identity, err = mydb.Identity(ctx, s.db)
	return s.info.Identity, err
}

// CheckSettings refuses a server whose binlog can't be mirrored from.
func (s *Server) CheckSettings(ctx context.Context) error {
	rows, err := s.Query(ctx, `SHOW GLOBAL VARIABLES WHERE Variable_name IN
		('version', 'server_id', 'server_uuid', 'log_bin', 'binlog_format', 'gtid_mode', 'log_slave_updates', 'log_replica_updates',
		'wsrep_on', 'wsrep_provider', 'binlog_expire_logs_seconds', 'basedir', 'aurora_version')`)
	if err != nil {
		return fmt.Errorf("read the server's settings: %w", err)
	}
	settings := map[string]string{}
	for _, row := range rows {
		settings[row[0]] = row[1]
	}
	return s.acceptSettings(settings)
}

func (s *Server) acceptSettings(settings map[string]string) error {
	id, _ := strconv.ParseUint(settings["server_id"], 10, 32)
	s.settings = settings
	s.info.ID = uint32(id)
	s.info.MariaDB = strings.Contains(settings["version"], "MariaDB")
	s.info.GTIDs = s.info.MariaDB || settings["gtid_mode"] == "ON"
	switch {
	case strings.HasPrefix(settings["version"], "5."):
		return fault.Setup(fmt.Errorf("the source runs version %s", settings["version"]),
			"upgrade it to MySQL 8.0 or MariaDB 10.11, or later")
	case settings["log_bin"] != "ON":
		return incompleteBinlog(errors.New("the source keeps no binlog"), curesFor(settings).enable)
	case settings["binlog_format"] != "ROW":
		return fault.Setup(fmt.Errorf("the source has binlog_format=%s", settings["binlog_format"]), curesFor(settings).format)
	case id == 0:
		return fault.Setup(errors.New("the source has server_id=0, and so serves no binlog"),
			"have a DBA run SET GLOBAL server_id = 1, and put that in its configuration too")
	}
	return nil
}

// ServesBinlog reports whether the settings have been read, and let a binlog of any format be streamed.
func (s *Server) ServesBinlog() bool { return s.settings["log_bin"] == "ON" && s.info.ID != 0 }

// RetentionWarning returns "" unless the binlog may be purged while a pipeline is stopped for a weekend.
func (s *Server) RetentionWarning() string {
	const weekend = 3 * 24 * time.Hour
	cure := curesFor(s.settings).retain
	if cure == retainOnAmazon {
		return "Amazon purges the binlog early by default, and a pipeline that was stopped then needs a new copy; " + cure
	}
	seconds, _ := strconv.Atoi(s.settings["binlog_expire_logs_seconds"])
	kept := time.Duration(seconds) * time.Second
	if kept <= 0 || kept >= weekend {
		return ""
	}
	return fmt.Sprintf("the binlog is kept for only %s, and a pipeline that is stopped for longer needs a new copy; %s", kept, cure)
}

// CheckSession learns who the user is, and whether the server speaks TLS: the
// replication connections can't fall back to plain text by themselves.
func (s *Server) CheckSession(ctx context.Context) error {
	var user, name, cipher string
	err := errors.Join(
		s.db.QueryRowContext(ctx, "SELECT CURRENT_USER()").Scan(&user),
		s.db.QueryRowContext(ctx, "SHOW SESSION STATUS LIKE 'Ssl_cipher'").Scan(&name, &cipher))
	if err != nil {
		return fmt.Errorf("read the session's state: %s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	s.account = mydb.QuoteAccount(user)
	if cipher == "" && s.config.AllowFallbackToPlaintext {
		s.config = s.config.Clone()
		s.config.TLS = nil
	}
	s.databaseGrants, err = mydb.ReadDatabaseGrants(ctx, s.db)
	return err
}
