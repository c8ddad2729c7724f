package pgdb

import (
	"rowrelay/internal/lineage"
	"rowrelay/schema"
)

// Lineage says how a database is told from others. A primary's timeline is read from its WAL,
// since the checkpoint has the old one for minutes after a promotion.
var Lineage = lineage.Register(lineage.Dialect{
	Engine: schema.Postgres,
	ServerSQL: `(SELECT concat_ws(':', s.system_identifier, CASE WHEN pg_catalog.pg_is_in_recovery() THEN c.timeline_id
			ELSE ('x' || left(pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_lsn()), 8))::bit(32)::int END,
			current_setting('port'), current_database())
		FROM pg_catalog.pg_control_system() s, pg_catalog.pg_control_checkpoint() c)`,
	WhereSQL:  `concat('database ', quote_ident(current_database()), ' on port ', current_setting('port'))`,
	QuoteName: QuoteName,
})
