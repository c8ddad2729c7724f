package pipeline

import (
	"context"

	"rowrelay/applier"
	"rowrelay/internal/connlimit"
)

func demandOf(ctx context.Context, target applier.Target) (connlimit.Demand, error) {
	if limited, is := target.(applier.Limited); is {
		return limited.Demand(ctx)
	}
	return connlimit.Demand{}, nil
}

// checkLimits adds a target to the tally of a check, since it may share an account or a server with the source or another target.
func checkLimits(ctx context.Context, target applier.Target, tally connlimit.Tally) (warnings []string, err error) {
	demand, err := demandOf(ctx, target)
	if err != nil {
		return nil, err
	}
	return demand.Warnings, tally.Add(demand)
}

// warnOfLimits shows a limit that leaves a target too little. It is still written, as far as that goes.
func (d *delivery) warnOfLimits(ctx context.Context, target applier.Target) error {
	demand, err := demandOf(ctx, target)
	if err != nil {
		return err
	}
	warning := ""
	if shortage := demand.TooLow(); shortage != nil {
		warning = shortage.Error()
	}
	d.health.warn("connections", warning)
	return nil
}
