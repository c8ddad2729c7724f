package sqltarget

import (
	"context"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/schema"
)

// Interceptor is given each write, with the function that sends it to the real server.
type Interceptor func(w *rowbatch.Write, send func() error) error

// Intercept lets a test stop a target at any of its writes.
func Intercept(database applier.Database, each Interceptor) {
	t := database.(*target)
	t.dialect = interceptedDialect{t.dialect, hooks{write: each, query: func(string) {}}}
}

// BeforeQueries lets a test act just before any of a target's queries.
func BeforeQueries(database applier.Database, before func(sql string)) {
	t := database.(*target)
	send := func(_ *rowbatch.Write, send func() error) error { return send() }
	t.dialect = interceptedDialect{t.dialect, hooks{write: send, query: before}}
}

type hooks struct {
	write Interceptor
	query func(sql string)
}

type interceptedDialect struct {
	dialect.Dialect
	each hooks
}

func (d interceptedDialect) Open(ctx context.Context) (dialect.Conn, error) {
	conn, err := d.Dialect.Open(ctx)
	if _, commits := conn.(dialect.DDLCommitter); commits {
		return committingConn{interceptedConn{conn, d.each}}, err
	}
	return interceptedConn{conn, d.each}, err
}

type interceptedConn struct {
	dialect.Conn
	each hooks
}

func (c interceptedConn) Query(ctx context.Context, sql string) ([][]string, error) {
	c.each.query(sql)
	return c.Conn.Query(ctx, sql)
}

func (c interceptedConn) Write(ctx context.Context, writes []*rowbatch.Write) error {
	for _, w := range writes {
		if err := c.each.write(w, func() error { return c.Conn.Write(ctx, []*rowbatch.Write{w}) }); err != nil {
			return err
		}
	}
	return nil
}

func (c interceptedConn) Fence(query string) {
	if fencer, is := c.Conn.(dialect.Fencer); is {
		fencer.Fence(query)
	}
}

type committingConn struct{ interceptedConn }

func (c committingConn) Fingerprint(ctx context.Context, table schema.Name) (string, error) {
	return c.Conn.(dialect.DDLCommitter).Fingerprint(ctx, table)
}
