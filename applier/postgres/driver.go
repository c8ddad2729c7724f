package postgres

import (
	"rowrelay/applier"
	"rowrelay/internal/pgdb"
)

// Driver describes PostgreSQL as a target.
var Driver = applier.DatabaseDriver(pgdb.URLKind, New)
