package sqltarget

import (
	"context"

	"rowrelay/applier"
	"rowrelay/schema"
)

// Interceptor is given each write, with the function that sends it to the real server.
type Interceptor func(w *Write, send func() error) error

// Intercept lets a test stop a target at any of its writes.
func Intercept(database applier.Database, each Interceptor) {
	t := database.(*target)
	t.dialect = interceptedDialect{t.dialect, each}
}

type interceptedDialect struct {
	Dialect
	each Interceptor
}

func (d interceptedDialect) Open(ctx context.Context) (Conn, error) {
	conn, err := d.Dialect.Open(ctx)
	if _, commits := conn.(Fingerprinter); commits {
		return committingConn{interceptedConn{conn, d.each}}, err
	}
	return interceptedConn{conn, d.each}, err
}

type interceptedConn struct {
	Conn
	each Interceptor
}

func (c interceptedConn) Write(ctx context.Context, writes []*Write) error {
	for _, w := range writes {
		if err := c.each(w, func() error { return c.Conn.Write(ctx, []*Write{w}) }); err != nil {
			return err
		}
	}
	return nil
}

type committingConn struct{ interceptedConn }

func (c committingConn) Fingerprint(ctx context.Context, table schema.Name) (string, error) {
	return c.Conn.(Fingerprinter).Fingerprint(ctx, table)
}
