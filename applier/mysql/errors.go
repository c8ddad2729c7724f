package mysql

import (
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/internal/mydb"
)

const (
	binlogCacheFull  = 1197
	tooManyPrepared  = 1461
	readOnlyDatabase = 3989
)

// IsDeadlock implements [dialect.Deadlocker]. A read locks a table that isn't cached before its database, and DROP DATABASE after it.
func (c *conn) IsDeadlock(err error) bool { return mydb.IsError(err, mydb.ErrDeadlock) }

func (c *conn) Classify(err error) dialect.Cause {
	switch mydb.ErrorNumber(err) {
	// No answer, no room, shutting down, killed, read-only, or a lock.
	case 0, 1021, 1037, 1038, 1040, 1041, 1053, 1114, 1152, 1158, 1159, 1160, 1161, 1180,
		1205, 1213, 1290, 1317, 1412, 1792, 1836, 1927, 3024, readOnlyDatabase, 4031:
		return dialect.Outage
	// A limit on the server or the account, InnoDB that only reads, or a cluster that isn't ready or has had a conflict.
	case binlogCacheFull, tooManyPrepared, 1203, 1206, 1226, 1969, 4082, 1036, 1874, 1881, 1020, 1047, 3100, 3101:
		return dialect.Outage
	// A table lacks a primary key. If that is news, the next session gives it one.
	case 1173, 3098, 3750:
		if !c.traits.RequiresKeys {
			return dialect.Outage
		}
	case 1118:
		return dialect.TooWide
	case 1044, 1142, 1143, 1227:
		return dialect.Denied
	case 1017, 1049, 1054, 1091, 1146:
		return dialect.Missing
	case 1553, 1828, 1829, 1832, 1833, 3108, 3730, 3780, 3837, 3959:
		return dialect.Blocked
	case 1007, 1050:
		return dialect.Taken
	case 1062, 1586:
		return dialect.Duplicate
	case 1216, 1217, 1451, 1452:
		return dialect.Orphan
	}
	return dialect.Rejected
}
