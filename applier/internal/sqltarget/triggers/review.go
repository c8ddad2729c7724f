package triggers

import (
	"slices"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/guard"
	"rowrelay/applier/internal/sqltarget/ownership"
	"rowrelay/schema"
)

// review is one look at some tables. It finds their modes, and what stands in the way of those.
type review struct {
	*Decider
	found      map[schema.Name]*catalog.Table
	sorted     map[schema.Name]*sorted
	objections objections
}

func (r *Decider) newReview() *review {
	return &review{Decider: r, found: map[schema.Name]*catalog.Table{}, sorted: map[schema.Name]*sorted{}}
}

// survey reviews those of the tables that the target has, and refuses all that has been objected to.
func (v *review) survey(tables []*schema.Table) error {
	var names []schema.Name
	for _, definition := range tables {
		if name, ok := v.expectedName(definition); ok {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return v.objections.fault()
	}
	all, err := v.tx.DescribeAll(names...)
	if err != nil {
		return err
	}
	for i, name := range names {
		v.found[name] = all[i]
	}
	for i, name := range names {
		if all[i] == nil || all[i].Unfit != "" {
			continue
		}
		if _, _, err := v.choose(name); err != nil {
			return err
		}
	}
	return v.objections.fault()
}

// look sorts a table's triggers. All are the target's own in a table that isn't mirrored.
func (v *review) look(name schema.Name) (table *sorted, err error) {
	if known := v.sorted[name]; known != nil {
		return known, nil
	}
	found := v.found[name]
	if found == nil {
		found, err = v.tx.Describe(name)
	}
	if err != nil {
		return nil, err
	}
	if found == nil { // it has been dropped since its foreign key was read
		found = &catalog.Table{}
	}
	table = &sorted{found: found, own: found.Attached.Triggers}
	if definition := v.mirrored(name); definition != nil {
		table, err = v.sort(definition, name, found)
	}
	v.sorted[name] = table
	return table, err
}

// walk visits a table, and then the children of those keys that visit returns, each table once.
func (v *review) walk(start schema.Name, visit func(*sorted) ([]catalog.KeyTrigger, error)) error {
	names := []schema.Name{start}
	for i := 0; i < len(names); i++ {
		table, err := v.look(names[i])
		if err != nil {
			return err
		}
		keys, err := visit(table)
		if err != nil {
			return err
		}
		for _, key := range keys {
			if key.Acts && !slices.Contains(names, key.Child) {
				names = append(names, key.Child)
			}
		}
	}
	return nil
}

// wouldRunAgain returns the triggers that the source has too, and that fire in this session unless it changes its role.
func (v *review) wouldRunAgain(table *sorted) []catalog.Trigger {
	isOff := func(t catalog.Trigger) bool { return t.Fires == catalog.ForReplica && !v.tx.Traits().IsReplica }
	return slices.DeleteFunc(slices.Clone(table.shared), isOff)
}

// choose returns a table's mode, which holds if there is no objection, and the answers that it rests on.
func (v *review) choose(name schema.Name) (mode *guard.Mode, bases []*basis, err error) {
	mode = &guard.Mode{}
	var again []catalog.Trigger
	// A foreign key's action fires the triggers of the rows that it changes.
	err = v.walk(name, func(table *sorted) ([]catalog.KeyTrigger, error) {
		again = append(again, v.wouldRunAgain(table)...)
		mode.Triggers.Add(table.found.Attached.Sum)
		if table.basis != nil {
			bases = append(bases, table.basis)
		}
		return table.found.Attached.Keys, nil
	})
	if err != nil {
		return nil, nil, err
	}
	table := v.sorted[name]
	if finder, can := v.tx.Engine().(dialect.TriggerFinder); can && table.unknown {
		v.objections.add(hiddenOnBothSides, name.String(), finder.GrantTriggers(name.Namespace))
	}
	if len(again) == 0 {
		return mode, bases, nil
	}
	mode.Replica, err = v.checkReplica(again, table.byName)
	if err != nil || !mode.Replica {
		return mode, bases, err
	}
	if len(v.wouldRunAgain(table)) == 0 {
		mode.Referred = referredColumns(table.found.Attached.Keys)
	}
	err = v.walk(name, func(table *sorted) ([]catalog.KeyTrigger, error) { return v.checkAsReplica(table, mode) })
	return mode, bases, err
}

func referredColumns(keys []catalog.KeyTrigger) (columns []string) {
	for _, key := range keys {
		if key.Acts {
			columns = append(columns, key.Columns...)
		}
	}
	return columns
}

// objectTo objects to a trigger, with the cure that it fire otherwise.
func (v *review) objectTo(trigger catalog.Trigger, why reason, cure catalog.Firing) {
	v.objections.add(why, trigger.String(), v.tx.Engine().SetFiring(trigger, cure))
}

// checkReplica reports whether the session can write as a replica, or could after a grant.
func (v *review) checkReplica(again []catalog.Trigger, byName bool) (bool, error) {
	why := cantBeTurnedOff
	if byName {
		why = namedAlike
	}
	if subscriber, is := v.tx.Engine().(dialect.Subscriber); is {
		if err := v.tx.Await(); err != nil {
			return false, err
		}
		may, grant, err := subscriber.MayReplicate(v.tx.Context())
		if may || err != nil {
			return may, err
		}
		if grant != "" {
			for _, trigger := range again {
				v.objections.add(roleNotGranted, trigger.String(), grant)
			}
			return true, nil
		}
		why = roleNotGranted
	}
	for _, trigger := range again {
		v.objectTo(trigger, why, catalog.Never)
	}
	return false, nil
}

// checkAsReplica objects to what would fire for a replica and must not, and the reverse. It returns the keys that stay on.
func (v *review) checkAsReplica(table *sorted, mode *guard.Mode) (on []catalog.KeyTrigger, err error) {
	for _, trigger := range table.shared {
		if trigger.Fires != catalog.ForOrigin {
			v.objectTo(trigger, firesForReplica, catalog.ForOrigin)
		}
	}
	for _, trigger := range table.own {
		if trigger.Fires == catalog.ForOrigin {
			v.objectTo(trigger, wouldBeSilenced, catalog.Always)
		}
	}
	for _, key := range table.found.Attached.Keys {
		if key.Fires == catalog.ForOrigin {
			needed, err := v.needsKey(key, mode)
			if err != nil {
				return nil, err
			}
			if !needed {
				continue
			}
			v.objections.add(keyWouldBeOff, key.Constraint+" of "+key.Child.String(), v.tx.Engine().SetFiring(key.Trigger, catalog.Always))
		}
		on = append(on, key)
		mode.KeysAct = mode.KeysAct || key.Acts
	}
	return on, nil
}

// needsKey reports whether a foreign key has rows to look after. A mirrored child gets its changes from its source instead.
func (v *review) needsKey(key catalog.KeyTrigger, mode *guard.Mode) (bool, error) {
	if v.mirrored(key.Child) != nil {
		return false, nil
	}
	if key.ChildIsEmpty {
		mode.Triggers.Empty = append(mode.Triggers.Empty, key.Child)
		return false, nil
	}
	claims, err := v.owners.ClaimsOn(key.Child)
	return !ownership.AnyLive(claims), err
}
