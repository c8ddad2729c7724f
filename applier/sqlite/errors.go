package sqlite

import (
	"errors"
	"strings"

	engine "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/schema"
)

func code(err error) int {
	if refusal, ok := errors.AsType[*engine.Error](err); ok {
		return refusal.Code()
	}
	return 0
}

// primaryCode leaves out the bits of an extended code.
func primaryCode(err error) int { return code(err) & 0xff }

func (c *conn) Classify(err error) dialect.Cause {
	switch code(err) {
	case codes.SQLITE_CONSTRAINT_UNIQUE, codes.SQLITE_CONSTRAINT_PRIMARYKEY:
		return dialect.Duplicate
	}
	switch primaryCode(err) {
	case 0, codes.SQLITE_BUSY, codes.SQLITE_LOCKED, codes.SQLITE_NOMEM, codes.SQLITE_INTERRUPT,
		codes.SQLITE_IOERR, codes.SQLITE_FULL, codes.SQLITE_CANTOPEN, codes.SQLITE_PROTOCOL:
		return dialect.Outage
	case codes.SQLITE_READONLY, codes.SQLITE_PERM:
		return dialect.Denied
	}
	text := err.Error() // since the rest share one code
	switch {
	case strings.Contains(text, ": error in "):
		return dialect.Blocked
	case strings.Contains(text, "no such table"), strings.Contains(text, "no such column"), strings.Contains(text, "has no column named"):
		return dialect.Missing
	}
	return dialect.Rejected
}

func (c *conn) Grant(error, dialect.Right, schema.Name) string {
	return "chmod u+w '" + strings.ReplaceAll(c.path, "'", `'\''`) + "'"
}
