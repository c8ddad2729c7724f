package pipeline

import (
	"context"
	"fmt"

	"rowrelay/applier"
	"rowrelay/internal/config"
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

// take refuses a database target whose tables an earlier one would write, unless both leave others' rows alone.
func (p places) take(ctx context.Context, target applier.Target, settings config.Target, pipeline string, tables []*schema.Table) error {
	database, is := target.(applier.Database)
	if !is {
		return nil
	}
	identity, err := database.Inspect(ctx)
	if err != nil {
		return err
	}
	names, taker := settings.Names(), placeHolder{pipeline, settings.Name, settings.Existing == applier.Keep}
	var located applier.Location
	if route := newRoute(nil, target, settings, applier.Owner{Pipeline: pipeline}); route != nil {
		// Users of one database may have different default namespaces.
		located, err = route.target.Locate(ctx, route.owner, tables)
		if err != nil {
			return err
		}
	}
	for _, table := range tables {
		name, known := located.Names[table.Name]
		if !known {
			name = names.Of(table)
		}
		place := tablePlace{identity, name}
		holder, held := p[place]
		if held && holder != taker && (!holder.shares || !taker.shares) {
			cause := fmt.Errorf("table %s would be written by target %s of pipeline %s too", name, holder.target, holder.pipeline)
			return fault.Setup(cause, "give one of them another namespace or table name, or set existing to keep for both")
		}
		p[place] = taker
	}
	return nil
}
