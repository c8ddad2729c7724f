package triggers

import (
	"context"
	"slices"

	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/ownership"
	"rowrelay/schema"
)

// covers reports whether a stored split says all that is needed about a table as it is now.
func covers(split bookkeeping.TriggerSplit, found *catalog.Table, made bool) bool {
	if found.HiddenTriggers {
		return split.Unseen || made
	}
	isNew := func(t catalog.Trigger) bool {
		return !slices.Contains(split.Shared, t.Trigger) && !slices.Contains(split.Own, t.Trigger)
	}
	return !slices.ContainsFunc(found.Attached.Triggers, isNew)
}

// overturns reports whether rows that were written under an earlier split may have met a trigger that the source has.
func overturns(split, earlier bookkeeping.TriggerSplit) bool {
	return slices.ContainsFunc(split.Shared, func(t schema.Trigger) bool { return earlier.Unseen || slices.Contains(earlier.Own, t) })
}

// sorted is a table's triggers, by whether the source has them too.
type sorted struct {
	found       *catalog.Table
	shared, own []catalog.Trigger
	split       bookkeeping.TriggerSplit
	// basis is nil if no answer of the source could change the split.
	basis *basis
	// unknown says that both servers hide them, in a table that the user made.
	unknown bool
	// byName says that one server would only tell that a name is taken in the table's namespace.
	byName bool
}

// sort asks the source only about a table that has triggers, or may have.
func (r *Decider) sort(definition *schema.Table, name schema.Name, found *catalog.Table) (*sorted, error) {
	s := &sorted{found: found}
	present := found.Attached.Triggers
	hidden := found.HiddenTriggers
	if len(present) == 0 && !hidden {
		return s, nil
	}
	var remembered bookkeeping.TriggerSplit
	made := false
	if t := r.tables.Get(definition.ID); t != nil {
		remembered = t.Triggers
		made = t.Made
	}
	if hidden && !made {
		var err error
		made, err = r.isMadeByAnother(name, found)
		if err != nil {
			return nil, err
		}
	}
	query := schema.TriggerQuery{Table: definition.Name}
	for _, trigger := range present {
		query.Names = append(query.Names, trigger.Name)
	}
	a, err := r.source.ask(r.tx.Context(), definition.ID, query, covers(remembered, found, made))
	if err != nil {
		return nil, err
	}
	list := schema.TriggerList{Triggers: remembered.Shared}
	if a != nil && !a.list.Gone {
		list = a.list
	}
	if hidden {
		present, err = r.findHidden(name, list.Triggers)
		if err != nil {
			return nil, err
		}
	}
	for _, trigger := range present {
		if slices.ContainsFunc(list.Triggers, trigger.Matches) {
			s.shared = append(s.shared, trigger)
			s.split.Shared = append(s.split.Shared, trigger.Trigger)
		} else {
			s.own = append(s.own, trigger)
			s.split.Own = append(s.split.Own, trigger.Trigger)
		}
	}
	s.byName = hidden || list.Hidden
	s.unknown = hidden && list.Hidden && !made
	s.split.Unseen = hidden && len(present) == 0
	if !hidden || !list.Hidden {
		s.basis = &basis{table: definition.ID, query: query, list: list, fires: len(s.own) > 0, hidden: hidden}
		r.source.setExpiry(a, s.basis)
	}
	return s, nil
}

// isMadeByAnother reports whether the bookkeeping says that another owner made a table.
// The [catalog.Mark] alone doesn't, since a dump carries it along with the triggers.
func (r *Decider) isMadeByAnother(name schema.Name, found *catalog.Table) (bool, error) {
	if !found.Marked {
		return false, nil
	}
	claims, err := r.owners.ClaimsOn(name)
	return slices.ContainsFunc(claims, func(c ownership.Claim) bool { return c.Entry != nil && c.Entry.Made }), err
}

// findHidden returns the triggers in a table's namespace that are named as some of the source's.
func (r *Decider) findHidden(table schema.Name, like []schema.Trigger) ([]catalog.Trigger, error) {
	finder, can := r.tx.Engine().(dialect.TriggerFinder)
	if !can || len(like) == 0 {
		return nil, nil
	}
	names := make([]string, len(like))
	for i, trigger := range like {
		names[i] = trigger.Name
	}
	found, err := connection.Call(r.tx.Conn, func(ctx context.Context, _ dialect.Conn) ([]schema.Trigger, error) {
		return finder.FindTriggers(ctx, table.Namespace, names)
	})
	all := make([]catalog.Trigger, len(found))
	for i, trigger := range found {
		all[i] = catalog.Trigger{Trigger: trigger, Table: table, Fires: catalog.ForOrigin}
	}
	return all, err
}
