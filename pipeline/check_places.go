package pipeline

import (
	"context"
	"errors"
	"fmt"

	"rowrelay/applier"
	compiled "rowrelay/config/spec"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// places has the tables that a check's targets would write. No target can tell by itself that a later one wants them too.
type places map[tablePlace]placeHolder

type tablePlace struct {
	// database is its identity.
	database string
	table    schema.Name
}

type placeHolder struct {
	pipeline, target string
	shares           bool
}

// take refuses a database target whose tables an earlier one would write, unless both can share them.
func (p places) take(ctx context.Context, target applier.Target, settings compiled.Target, pipeline string, tables []*schema.Table) error {
	database, is := target.(applier.Database)
	if !is {
		return nil
	}
	identity, err := database.Inspect(ctx)
	if err != nil {
		return err
	}
	names, taker := settings.Names, placeHolder{pipeline, settings.Name, settings.SharesTables}
	var located applier.Location
	if route := newRoute(nil, target, settings, applier.Owner{Pipeline: pipeline}); route != nil {
		// Users of one database may have different default namespaces.
		located, err = route.target.Locate(ctx, route.owner, tables)
		if err != nil {
			return err
		}
	}
	var shared []*schema.Table
	for _, table := range tables {
		name, known := located.Names[table.Name]
		if !known {
			name = names.Of(table)
		}
		place := tablePlace{identity, name}
		holder, held := p[place]
		switch {
		case !held || holder == taker:
		case holder.shares && taker.shares:
			shared = append(shared, table)
		default:
			cause := fmt.Errorf("table %s would be written by target %s of pipeline %s too", name, holder.target, holder.pipeline)
			return fault.Setup(cause, "give either another namespace or table name, or create the table and set existing to keep for both")
		}
		p[place] = taker
	}
	return refuseUnmade(ctx, database, pipeline, shared)
}

// refuseUnmade is for tables that several targets would share. The first to make one would own it.
func refuseUnmade(ctx context.Context, database applier.Database, pipeline string, shared []*schema.Table) error {
	if len(shared) == 0 {
		return nil
	}
	lacking, err := database.Lacks(ctx, pipeline, shared)
	for _, name := range lacking {
		cause := fmt.Errorf("table %s would be shared with another target, but doesn't exist, and none that rowrelay makes can be shared", name)
		err = errors.Join(err, fault.Setup(cause, "create it in the target first"))
	}
	return err
}
