package mysql

import "strings"

// cures say how to change the binlog's settings, which depends on who runs the server.
type cures struct{ enable, format, retain string }

func curesFor(setting map[string]string) cures {
	const onAmazon = "unless it is set, run: CALL mysql.rds_set_configuration('binlog retention hours', 168)"
	switch {
	case setting["aurora_version"] != "":
		const row = "set binlog_format to ROW in the DB cluster parameter group, and reboot the writer"
		return cures{row, row, onAmazon}
	case strings.HasPrefix(setting["basedir"], "/rdsdbbin/"):
		return cures{"turn on automated backups: aws rds modify-db-instance --db-instance-identifier INSTANCE --backup-retention-period 7",
			"set binlog_format to ROW in the DB parameter group, and let the application reconnect", onAmazon}
	case strings.HasSuffix(setting["version"], "-google"):
		const enable = "run: gcloud sql instances patch INSTANCE --enable-bin-log"
		return cures{enable, enable, "run: gcloud sql instances patch INSTANCE --retained-transaction-log-days=7"}
	}
	return cures{"set log_bin and binlog_format=ROW in its configuration, and restart it",
		"have a DBA run SET GLOBAL binlog_format = 'ROW', put that in its configuration too, and let the application reconnect",
		"have a DBA run SET GLOBAL binlog_expire_logs_seconds = 604800, and put that in its configuration too"}
}
