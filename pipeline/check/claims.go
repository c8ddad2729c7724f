package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"rowrelay/applier"
	"rowrelay/config/spec"
	"rowrelay/internal/fault"
	"rowrelay/pipeline/loop"
	"rowrelay/schema"
)

// claims has the tables that a check's targets would write. No target can tell by itself that a later one wants them too.
type claims map[claimedTable]claimant

type claimedTable struct {
	// database is its identity.
	database string
	name     schema.Name
}

type claimant struct {
	pipeline, target string
	shares           bool
}

// take refuses a database target whose tables an earlier one would write, unless both can share them.
func (c claims) take(ctx context.Context, target applier.Target, settings spec.Target, pipeline string, tables []*schema.Table) error {
	database, is := target.(applier.Database)
	if !is {
		return nil
	}
	identity, err := database.Inspect(ctx)
	if err != nil {
		return err
	}
	// Users of one database may have different default namespaces.
	var fullNames map[schema.Name]schema.Name
	if route := loop.NewRoute(nil, target, settings, applier.Owner{Pipeline: pipeline}); route != nil {
		fullNames, err = route.Names(ctx, tables)
		if err != nil {
			return err
		}
	}
	taker := claimant{pipeline: pipeline, target: settings.Name, shares: settings.SharesTables}
	var shared []*schema.Table
	for _, table := range tables {
		claimed := claimedTable{database: identity, name: cmp.Or(fullNames[table.Name], settings.Names.Of(table))}
		if holder, held := c[claimed]; held && holder != taker {
			if !holder.shares || !taker.shares {
				return refuseClash(claimed.name, holder)
			}
			shared = append(shared, table)
		}
		c[claimed] = taker
	}
	return refuseUnmade(ctx, database, pipeline, shared)
}

func refuseClash(table schema.Name, holder claimant) error {
	cause := fmt.Errorf("table %s would be written by target %s of pipeline %s too", table, holder.target, holder.pipeline)
	return fault.Setup(cause, "give either another namespace or table name, or create the table and set existing to keep for both")
}

// refuseUnmade is for tables that several targets would share. The first to make one would own it.
func refuseUnmade(ctx context.Context, database applier.Database, pipeline string, shared []*schema.Table) error {
	if len(shared) == 0 {
		return nil
	}
	lacking, err := database.Lacks(ctx, pipeline, shared)
	for _, name := range lacking {
		const cause = "table %s would be shared with another target, but doesn't exist, and none that rowrelay makes can be shared"
		err = errors.Join(err, fault.Setup(fmt.Errorf(cause, name), "create it in the target first"))
	}
	return err
}
