package postgres

import (
	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
)

// Driver describes PostgreSQL as a source.
var Driver = replicator.Driver{URL: pgdb.URLKind, HasSlots: true, Open: New}
