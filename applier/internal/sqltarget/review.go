package sqltarget

import (
	"context"
	"slices"

	"rowrelay/applier"
	"rowrelay/schema"
)

// review finds the regimes of tables, and what stands in their way.
type review struct {
	*session
	found  map[schema.Name]*Found
	sorted map[schema.Name]*sortedTriggers
	objections
}

func (s *session) newReview() *review {
	return &review{session: s, found: map[schema.Name]*Found{}, sorted: map[schema.Name]*sortedTriggers{}}
}

func (t *target) CheckTriggers(ctx context.Context, pipeline string, source applier.Source) error {
	s, err := t.look(ctx, pipeline)
	if err != nil {
		return err
	}
	defer s.conn.Close()
	s.asked.source = source
	return s.newReview().survey(source.Tables())
}

// surveyNewTables comes before a session's first copy, so that a refusal finds no table half filled.
func (s *session) surveyNewTables() error {
	if s.surveyed {
		return nil
	}
	s.surveyed = true
	isHeld := func(definition *schema.Table) bool { return s.tables[definition.ID] != nil }
	return s.newReview().survey(slices.DeleteFunc(slices.Clone(s.asked.source.Tables()), isHeld))
}

// survey reviews those of the tables that the target has, and refuses all that has been objected to.
func (r *review) survey(tables []*schema.Table) error {
	var names []schema.Name
	for _, definition := range tables {
		if name, ok := r.expectedName(definition); ok {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return r.refuse()
	}
	all, err := r.describeAll(names...)
	if err != nil {
		return err
	}
	for i, name := range names {
		r.found[name] = all[i]
	}
	for i, name := range names {
		if all[i] == nil || all[i].Unfit != "" {
			continue
		}
		if _, err := r.settle(name); err != nil {
			return err
		}
	}
	return r.refuse()
}

// look sorts a table's triggers. All are the target's own in a table that isn't mirrored.
func (r *review) look(name schema.Name) (*sortedTriggers, error) {
	if sorted := r.sorted[name]; sorted != nil {
		return sorted, nil
	}
	found, err := r.found[name], error(nil)
	if found == nil {
		found, err = r.describe(name)
	}
	if err != nil {
		return nil, err
	}
	if found == nil { // it has been dropped since its foreign key was read
		found = &Found{}
	}
	sorted := sortedTriggers{found: found, own: found.Attached.Triggers}
	if definition := r.mirrored(name); definition != nil {
		sorted, err = r.sortTriggers(definition, name, found)
	}
	r.sorted[name] = &sorted
	return &sorted, err
}

// walk visits a table, and then the children of those keys that visit returns, each table once.
func (r *review) walk(start schema.Name, visit func(*sortedTriggers) ([]KeyTrigger, error)) error {
	names := []schema.Name{start}
	for i := 0; i < len(names); i++ {
		table, err := r.look(names[i])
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
func (r *review) wouldRunAgain(table *sortedTriggers) []Trigger {
	return slices.DeleteFunc(slices.Clone(table.shared), func(t Trigger) bool { return t.Fires == ForReplica && !r.traits.IsReplica })
}

// settle returns a table's regime, which holds if there is no objection.
func (r *review) settle(name schema.Name) (*regime, error) {
	decided := &regime{}
	var again []Trigger
	// A foreign key's action fires the triggers of the rows that it changes.
	err := r.walk(name, func(table *sortedTriggers) ([]KeyTrigger, error) {
		again = append(again, r.wouldRunAgain(table)...)
		decided.watch.add(table.found.Attached.Watch)
		if table.basis != nil {
			decided.bases = append(decided.bases, table.basis)
		}
		return table.found.Attached.Keys, nil
	})
	if err != nil {
		return nil, err
	}
	table := r.sorted[name]
	if finder, can := r.conn.(TriggerFinder); can && table.unknown {
		r.object(hiddenOnBothSides, name.String(), finder.GrantTriggers(name.Namespace))
	}
	if len(again) == 0 {
		return decided, nil
	}
	possible, err := r.checkReplica(again, table.byName)
	if err != nil || !possible {
		return decided, err
	}
	decided.replica = true
	if len(r.wouldRunAgain(table)) == 0 {
		decided.referred = referredColumns(table.found.Attached.Keys)
	}
	return decided, r.walk(name, func(table *sortedTriggers) ([]KeyTrigger, error) { return r.checkAsReplica(table, decided) })
}

func referredColumns(keys []KeyTrigger) (columns []string) {
	for _, key := range keys {
		if key.Acts {
			columns = append(columns, key.Columns...)
		}
	}
	return columns
}

// checkReplica reports whether the session can write as a replica, or could after a grant.
func (r *review) checkReplica(again []Trigger, byName bool) (bool, error) {
	ground := cantBeTurnedOff
	if byName {
		ground = namedAlike
	}
	if subscriber, is := r.conn.(Subscriber); is {
		if err := r.await(); err != nil {
			return false, err
		}
		may, grant, err := subscriber.MayReplicate(r.ctx)
		if may || err != nil {
			return may, err
		}
		if grant != "" {
			for _, trigger := range again {
				r.object(roleNotGranted, trigger.String(), grant)
			}
			return true, nil
		}
		ground = roleNotGranted
	}
	for _, trigger := range again {
		r.object(ground, trigger.String(), r.conn.SetFiring(trigger, Never))
	}
	return false, nil
}

// checkAsReplica objects to what would fire for a replica and must not, and the reverse. It returns the keys that stay on.
func (r *review) checkAsReplica(table *sortedTriggers, decided *regime) (on []KeyTrigger, err error) {
	for _, trigger := range table.shared {
		if trigger.Fires != ForOrigin {
			r.object(firesForReplica, trigger.String(), r.conn.SetFiring(trigger, ForOrigin))
		}
	}
	for _, trigger := range table.own {
		if trigger.Fires == ForOrigin {
			r.object(wouldBeSilenced, trigger.String(), r.conn.SetFiring(trigger, Always))
		}
	}
	for _, key := range table.found.Attached.Keys {
		if key.Fires == ForOrigin {
			needed, err := r.needsKey(key, decided)
			if err != nil {
				return nil, err
			}
			if !needed {
				continue
			}
			r.object(keyWouldBeOff, key.Constraint+" of "+key.Child.String(), r.conn.SetFiring(key.Trigger, Always))
		}
		on = append(on, key)
		decided.keysAct = decided.keysAct || key.Acts
	}
	return on, nil
}

// needsKey reports whether a foreign key has rows to look after. A mirrored child gets its changes from its source instead.
func (r *review) needsKey(key KeyTrigger, decided *regime) (bool, error) {
	if r.mirrored(key.Child) != nil {
		return false, nil
	}
	if key.ChildIsEmpty {
		decided.watch.Empty = append(decided.watch.Empty, key.Child)
		return false, nil
	}
	claims, err := r.claimsOn(key.Child)
	return !slices.ContainsFunc(claims, func(c claim) bool { return c.live }), err
}
