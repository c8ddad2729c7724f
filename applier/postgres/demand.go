package postgres

import (
	"context"

	"rowrelay/internal/connlimit"
)

func (c *conn) Demand(ctx context.Context) (connlimit.Demand, error) {
	return c.session.Demand(ctx)
}
