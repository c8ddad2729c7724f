package mysql

import (
	"rowrelay/internal/mydb"
	"rowrelay/replicator"
)

// Driver describes MySQL and MariaDB as a source.
var Driver = replicator.Driver{URL: mydb.URLKind, Open: New}
