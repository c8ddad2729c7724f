package mysql

import (
	"rowrelay/applier"
	"rowrelay/internal/mydb"
)

// Driver describes MySQL and MariaDB as a target.
var Driver = applier.DatabaseDriver(mydb.URLKind, New)
