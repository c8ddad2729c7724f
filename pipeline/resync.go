package pipeline

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rowrelay/replicator"
	"rowrelay/schema"
)

// Resync says what to copy again. Without Tables, a database may also give up a history that the data
// folder has lost. Without Target too, the pipeline may start over at the source's head if its position is lost.
type Resync struct {
	Tables []string `json:"tables,omitempty"`
	Target string   `json:"target,omitempty"`
	// TakeOver allows replacing the slot and the tables that another log has left behind.
	TakeOver bool `json:"take_over,omitempty"`
}

// resync asks for new copies, and returns the tables' names.
func (p *pipeline) resync(request Resync) (names []string, err error) {
	var only string
	if request.Target != "" {
		d := p.deliveryTo(request.Target)
		if d == nil {
			return nil, noSuchTarget(p.config, request.Target)
		}
		only = d.id
	}
	var refusal error
	err = p.ledger.update(p.ctx, func(e *edit) {
		var tables []*schema.Table
		tables, refusal = pick(e.ledger.liveTables(), request.Tables)
		if refusal != nil {
			return
		}
		for _, table := range tables {
			names = append(names, table.Name.String())
		}
		whole := len(request.Tables) == 0
		e.source.MayStartOver = e.source.MayStartOver || whole && only == ""
		for id := range e.ledger.targets {
			if only == "" || only == id {
				e.resync(id, tables, whole)
			}
		}
		if request.TakeOver {
			e.allowTakeOver(only)
		}
	})
	if err != nil {
		return nil, err
	}
	// A source that still has its position answers the barrier, which takes the leave to start over back.
	p.barrier.Add(1)
	p.resyncs.Add(1)
	p.ledger.changed.raise()
	p.interruptDeliveries()
	return names, refusal
}

func (e *edit) resync(id string, tables []*schema.Table, whole bool) {
	for _, table := range tables {
		e.want(e.ledger.targets[id], table.ID, "a resync was asked for")
		e.changeReplica(id, table.ID, func(r *replica) { r.Gap = "" })
	}
	if whole {
		e.changeTarget(id, func(target *targetRecord) { target.Ahead, target.MayStartOver = false, target.Database })
	}
}

var shellPlain = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)

// shellWord returns a table's name as it is typed in a command.
func shellWord(name schema.Name) string {
	if shellPlain.MatchString(name.String()) {
		return name.String()
	}
	return "'" + strings.ReplaceAll(name.String(), "'", `'\''`) + "'"
}

// pick returns the tables that match any pattern, or all if there is none. A table's full name stands for that table, whatever is in it.
func pick(tables []*schema.Table, patterns []string) ([]*schema.Table, error) {
	picked := map[schema.TableID]bool{}
	for _, pattern := range patterns {
		found := slices.DeleteFunc(slices.Clone(tables), func(t *schema.Table) bool { return t.Name.String() != pattern })
		if len(found) == 0 {
			found = slices.DeleteFunc(slices.Clone(tables), func(t *schema.Table) bool { return !replicator.Matches(pattern, t.Name, "") })
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("the pattern %q matches none of the pipeline's tables; check its spelling and case", pattern)
		}
		for _, table := range found {
			picked[table.ID] = true
		}
	}
	return slices.DeleteFunc(tables, func(t *schema.Table) bool { return len(patterns) > 0 && !picked[t.ID] }), nil
}
