package pipeline

import (
	"cmp"
	"fmt"
	"slices"

	"rowrelay/replicator"
	"rowrelay/schema"
)

// Resync says what to copy again. With neither field it is everything, and the
// pipeline may also start over at the source's head if its position is lost.
type Resync struct {
	Tables []string `json:"tables,omitempty"`
	Target string   `json:"target,omitempty"`
}

// resync asks for new copies, and returns the tables' names.
func (p *pipeline) resync(request Resync) (names []string, err error) {
	if request.Target != "" && p.ledger.target(request.Target).Name == "" {
		return nil, noSuchTarget(p.config, request.Target)
	}
	var refusal error
	err = p.ledger.update(p.ctx, func(e *edit) {
		var tables []*schema.Table
		if tables, refusal = pick(e.ledger.liveTables(), request.Tables); refusal != nil {
			return
		}
		e.source.MayStartOver = e.source.MayStartOver || (len(request.Tables) == 0 && request.Target == "")
		for _, table := range tables {
			names = append(names, table.Name.String())
			for _, target := range e.ledger.targets {
				if request.Target == "" || request.Target == target.Name {
					e.want(target, table.ID, "a resync was asked for")
					e.changeCopy(target.Name, table.ID, func(c *copyRecord) { c.Gap = "" })
				}
			}
		}
	})
	// A source that still has its position answers the barrier, which takes the leave to start over back.
	p.barrier.Add(1)
	p.interruptDeliveries()
	return names, cmp.Or(err, refusal)
}

// pick returns the tables that match any pattern, or all if there is none.
func pick(tables []*schema.Table, patterns []string) ([]*schema.Table, error) {
	for _, pattern := range patterns {
		if !slices.ContainsFunc(tables, func(t *schema.Table) bool { return replicator.Matches(pattern, t.Name, "") }) {
			return nil, fmt.Errorf("the pattern %q matches none of the pipeline's tables; check its spelling and case", pattern)
		}
	}
	filter := replicator.Filter{Tables: patterns}
	return slices.DeleteFunc(tables, func(t *schema.Table) bool { return !filter.Selects(t.Name, "") }), nil
}
