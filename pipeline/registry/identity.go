package registry

import (
	"cmp"
	"crypto/rand"
	"reflect"
	"slices"

	"rowrelay/config"
	"rowrelay/config/spec"
)

// identity is what makes a target the same one through edits of its settings.
type identity struct {
	// ID is its key in the state and in a database's bookkeeping: as a rule, its first name.
	ID string `json:"id"`
	// Address sums up where its URL led, with references resolved. It is empty if they didn't resolve.
	Address string      `json:"address,omitempty"`
	Kind    config.Kind `json:"kind,omitempty"`
}

// TargetID returns the key of one of the entry's targets in the state.
func (e Entry) TargetID(name string) string { return cmp.Or(e.Identities[name].ID, name) }

// identityOf returns the identity of a stored target. Format 1 knew a target by its name alone.
func (e Entry) identityOf(target config.Target) identity {
	if stored, known := e.Identities[target.Name]; known {
		return stored
	}
	return identity{ID: target.Name, Address: target.Address(), Kind: target.Kind()}
}

// targetWithID returns nil if there is none.
func (e Entry) targetWithID(id string) *config.Target {
	for i, target := range e.Config.Targets {
		if e.TargetID(target.Name) == id {
			return &e.Config.Targets[i]
		}
	}
	return nil
}

// TargetsNotIn returns the targets that another version of the entry doesn't have.
func (e Entry) TargetsNotIn(other Entry) []config.Target {
	return slices.DeleteFunc(slices.Clone(e.Config.Targets), func(t config.Target) bool {
		return other.targetWithID(e.TargetID(t.Name)) != nil
	})
}

// Edited returns the entry with new settings, in which every target has a name and an identity.
func (e Entry) Edited(wanted config.Pipeline) Entry {
	wanted.Targets = slices.Clone(wanted.Targets)
	earlier := e.match(wanted.Targets)
	// A target without a name keeps the one that it had, unless another takes that.
	for i, stored := range earlier {
		if stored == nil || wanted.Targets[i].Name != "" {
			continue
		}
		if !slices.ContainsFunc(wanted.Targets, func(t config.Target) bool { return t.Name == stored.Name }) {
			wanted.Targets[i].Name = stored.Name
		}
	}
	wanted.NameTargets()

	identities := map[string]identity{}
	for i, target := range wanted.Targets {
		wanted.Targets[i] = target.ForStorage()
		before := identity{ID: target.Name}
		switch {
		case earlier[i] != nil:
			before = e.identityOf(*earlier[i])
		case e.targetWithID(target.Name) != nil:
			before.ID += "." + rand.Text()[:6] // no name has a dot
		}
		identities[target.Name] = identity{
			ID:      before.ID,
			Address: cmp.Or(target.Address(), before.Address),
			Kind:    cmp.Or(target.Kind(), before.Kind),
		}
	}
	e.Checked = except(wanted.Source.Filter().Exclusions(), e.InheritedExclusions())
	e.Config = wanted
	e.Identities = identities
	_, e.FromAPI = wanted.Routes()
	return e
}

// match returns the stored target that each wanted one is, or nil for a new one.
func (e Entry) match(wanted []config.Target) []*config.Target {
	earlier := make([]*config.Target, len(wanted))
	for _, isSame := range e.matchers() {
		for i, target := range wanted {
			for j := range e.Config.Targets {
				stored := &e.Config.Targets[j]
				if earlier[i] == nil && !slices.Contains(earlier, stored) && isSame(target, *stored) {
					earlier[i] = stored
				}
			}
		}
	}
	return earlier
}

// matcher tells whether a wanted target is a stored one.
type matcher func(wanted, stored config.Target) bool

// matchers are tried in order, so that an address counts for more than a name.
func (e Entry) matchers() []matcher {
	sameAddress := func(wanted, stored config.Target) bool {
		now := wanted.Address()
		before := e.identityOf(stored).Address
		if now == "" || before == "" {
			return wanted.URL == stored.URL
		}
		return now == before
	}
	// What waits for one kind of target can't be sent to another.
	sameKind := func(wanted, stored config.Target) bool {
		now := wanted.Kind()
		before := e.identityOf(stored).Kind
		return now == before || now == "" || before == ""
	}
	sameName := func(wanted, stored config.Target) bool { return wanted.Name == stored.Name && sameKind(wanted, stored) }
	sameAddressAndName := func(wanted, stored config.Target) bool {
		return sameAddress(wanted, stored) && sameName(wanted, stored)
	}
	sameAddressAndTables := func(wanted, stored config.Target) bool {
		return sameAddress(wanted, stored) && wanted.URL == stored.URL && reflect.DeepEqual(wanted.Names(), stored.Names())
	}
	// A database's checkpoint shows whether it is the same one under another host name.
	mayHaveMoved := func(wanted, stored config.Target) bool {
		return wanted.Name == "" && sameKind(wanted, stored) && wanted.Kind().Capabilities().KeepsCheckpoint
	}
	sameAtAnyURL := spec.Compile(e.Config, spec.Node{}).SameTargetAtAnyURL
	return []matcher{
		sameAddressAndName,
		sameAddressAndTables,
		sameAddress,
		sameName,
		mayHaveMoved,
		func(_, _ config.Target) bool { return sameAtAnyURL },
	}
}
