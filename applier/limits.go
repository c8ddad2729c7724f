package applier

import (
	"context"

	"rowrelay/internal/connlimit"
)

// Limited is a target whose server may limit connections.
type Limited interface {
	// Demand connects, changes nothing, and says what the target needs and which limits it is under.
	Demand(ctx context.Context) (connlimit.Demand, error)
}
