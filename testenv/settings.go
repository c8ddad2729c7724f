package testenv

// WithTLS is a setting that makes the server offer TLS with a certificate for 127.0.0.1
// and localhost, signed by [Server.CA].
const WithTLS = "testenv.tls"

// WithPostGIS is a setting that picks a PostgreSQL with PostGIS: the one that `scripts/install-servers postgis` installed.
const WithPostGIS = "testenv.postgis"

// WithoutSync returns the settings that spare a server the disk, at the price of surviving a crash of the machine.
func WithoutSync(engine Engine) []string {
	if engine == EnginePostgres {
		return []string{"fsync=off", "full_page_writes=off"}
	}
	return []string{"sync_binlog=0", "innodb_flush_log_at_trx_commit=2", "innodb_doublewrite=0", "innodb_flush_method=nosync"}
}

// leanSettings take away what costs a short-lived server memory and CPU time, and changes nothing that rowrelay reads.
func leanSettings(engine Engine) []string {
	if engine == EnginePostgres {
		return []string{"wal_init_zero=off"}
	}
	return []string{
		// These threads spin while they wait, which takes the cores from the tests.
		"loose-innodb_log_writer_threads=OFF",
		// MySQL fills about 300 MB with these buffers as it starts. The tables of threads and locks stay as they are.
		"innodb_log_buffer_size=4M",
		"loose-performance_schema_digests_size=0",
		"loose-performance_schema_error_size=0",
		"loose-performance_schema_max_memory_classes=0",
		"loose-performance_schema_accounts_size=0",
		"loose-performance_schema_hosts_size=0",
		"loose-performance_schema_users_size=0",
		"loose-performance_schema_events_statements_history_size=0",
		"loose-performance_schema_events_statements_history_long_size=0",
		"loose-performance_schema_events_transactions_history_long_size=0",
	}
}
