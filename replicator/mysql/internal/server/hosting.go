package server

import "strings"

// cures say how to change the binlog's settings, which depends on who runs the server.
type cures struct{ enable, format, retain string }

const retainOnAmazon = "unless it is set, run: CALL mysql.rds_set_configuration('binlog retention hours', 168)"

func curesFor(settings map[string]string) cures {
	switch {
	case settings["aurora_version"] != "":
		const row = "set binlog_format to ROW in the DB cluster parameter group, and reboot the writer"
		return cures{enable: row, format: row, retain: retainOnAmazon}
	case strings.HasPrefix(settings["basedir"], "/rdsdbbin/"):
		return cures{
			enable: "turn on automated backups: aws rds modify-db-instance --db-instance-identifier INSTANCE --backup-retention-period 7",
			format: "set binlog_format to ROW in the DB parameter group, and let the application reconnect",
			retain: retainOnAmazon,
		}
	case strings.HasSuffix(settings["version"], "-google"):
		const enable = "run: gcloud sql instances patch INSTANCE --enable-bin-log"
		return cures{enable: enable, format: enable, retain: "run: gcloud sql instances patch INSTANCE --retained-transaction-log-days=7"}
	}
	return cures{
		enable: "set log_bin and binlog_format=ROW in its configuration, and restart it",
		format: "have a DBA run SET GLOBAL binlog_format = 'ROW', put that in its configuration too, and let the application reconnect",
		retain: "have a DBA run SET GLOBAL binlog_expire_logs_seconds = 604800, and put that in its configuration too",
	}
}
