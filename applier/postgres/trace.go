package postgres

import (
	"context"
	"encoding/base64"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/schema"
)

// markCode is the SQLSTATE of the notices that a trace sends.
const markCode = "RR001"

// Trace puts its marks in the server's own queue of deferred checks, which runs in order: each is a row
// whose deferred trigger sends it back. It needs only the right to create that the bookkeeping needs.
func (c *conn) Trace(name schema.Name) *dialect.Trace {
	table := c.traits.Quote(name)
	function := table + "()"
	return &dialect.Trace{
		Begin: []string{
			"CREATE TABLE " + table + " (mark text)",
			"CREATE FUNCTION " + function + " RETURNS trigger LANGUAGE plpgsql AS " +
				"$$BEGIN RAISE INFO USING ERRCODE = '" + markCode + "', MESSAGE = NEW.mark; RETURN NULL; END$$",
			"CREATE CONSTRAINT TRIGGER trace AFTER INSERT ON " + table + " INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION " + function,
		},
		Mark: func(mark []byte) string {
			return "INSERT INTO " + table + " VALUES ('" + base64.StdEncoding.EncodeToString(mark) + "')"
		},
		End: []string{"DROP TABLE " + table, "DROP FUNCTION " + function},
	}
}

func (c *conn) onNotice(_ *pgconn.PgConn, notice *pgconn.Notice) {
	switch {
	case notice.Code == markCode:
		c.mark = notice.Message
	case notice.Code == nameTooLong && c.repertoire != nil:
		c.repertoire.cut = notice.Message
	}
}

func (c *conn) Write(ctx context.Context, writes []*rowbatch.Write) error {
	c.mark = ""
	err := c.writer.Write(ctx, writes)
	if failed, is := errors.AsType[*rowbatch.WriteError](err); is {
		failed.Mark, _ = base64.StdEncoding.DecodeString(c.mark)
	}
	return err
}
