package mysql

import (
	"context"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/mydb"
)

func (c *conn) Demand(ctx context.Context) (connlimit.Demand, error) {
	return mydb.TargetDemand(ctx, c.session)
}
