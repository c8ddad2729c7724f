package pipeline

import (
	"cmp"
	"crypto/rand"
	"reflect"
	"slices"

	"rowrelay/config"
	compiled "rowrelay/config/spec"
)

// identity is what makes a target the same one through edits of its settings.
type identity struct {
	// ID is its key in the log's state and in a database's bookkeeping: as a rule, its first name.
	ID string `json:"id"`
	// Address sums up where its URL led, with references resolved. It is empty if they didn't resolve.
	Address string      `json:"address,omitempty"`
	Kind    config.Kind `json:"kind,omitempty"`
}

// identityOf returns that of a stored target. Format 1 knew a target by its name alone.
func (s spec) identityOf(target config.Target) identity {
	stored, known := s.Identities[target.Name]
	if !known {
		return identity{ID: target.Name, Address: target.Address(), Kind: target.Kind()}
	}
	return stored
}

// likeness tells whether a wanted target is a stored one.
type likeness func(wanted, stored config.Target) bool

// likenesses are tried in order, so that an address counts for more than a name.
func (s spec) likenesses() []likeness {
	sameAddress := func(wanted, stored config.Target) bool {
		now, before := wanted.Address(), s.identityOf(stored).Address
		if now == "" || before == "" {
			return wanted.URL == stored.URL
		}
		return now == before
	}
	// What waits for one kind of target can't be sent to another.
	sameKind := func(wanted, stored config.Target) bool {
		now, before := wanted.Kind(), s.identityOf(stored).Kind
		return now == before || now == "" || before == ""
	}
	sameName := func(wanted, stored config.Target) bool { return wanted.Name == stored.Name && sameKind(wanted, stored) }
	sameAtAnyURL := compiled.Compile(s.Config, compiled.Node{}).SameTargetAtAnyURL
	return []likeness{
		func(wanted, stored config.Target) bool {
			return sameAddress(wanted, stored) && sameName(wanted, stored)
		},
		func(wanted, stored config.Target) bool {
			return sameAddress(wanted, stored) && wanted.URL == stored.URL && reflect.DeepEqual(wanted.Names(), stored.Names())
		},
		sameAddress,
		sameName,
		// A database's checkpoint shows whether it is the same one under another host name.
		func(wanted, stored config.Target) bool {
			isDatabase := sameKind(wanted, stored) && wanted.Kind().Capabilities().KeepsCheckpoint
			return wanted.Name == "" && isDatabase || sameAtAnyURL
		},
	}
}

// edited returns the spec with new settings, in which every target has a name and an identity.
func (s spec) edited(wanted config.Pipeline) spec {
	wanted.Targets = slices.Clone(wanted.Targets)
	earlier := s.match(wanted.Targets)
	for i, stored := range earlier {
		isTaken := slices.ContainsFunc(wanted.Targets, func(t config.Target) bool { return stored != nil && t.Name == stored.Name })
		if stored != nil && wanted.Targets[i].Name == "" && !isTaken {
			wanted.Targets[i].Name = stored.Name
		}
	}
	wanted.NameTargets()
	identities := map[string]identity{}
	for i, target := range wanted.Targets {
		wanted.Targets[i] = target.ForStorage()
		before := identity{ID: target.Name}
		if earlier[i] != nil {
			before = s.identityOf(*earlier[i])
		} else if s.targetWithID(target.Name) != nil {
			// No name has a dot.
			before.ID += "." + rand.Text()[:6]
		}
		identities[target.Name] = identity{
			ID: before.ID, Address: cmp.Or(target.Address(), before.Address), Kind: cmp.Or(target.Kind(), before.Kind),
		}
	}
	s.Checked = s.checkedIn(wanted)
	s.Config, s.Identities = wanted, identities
	_, s.FromAPI = wanted.Routes()
	return s
}

// match returns the stored target that each wanted one is, or nil for a new one.
func (s spec) match(wanted []config.Target) []*config.Target {
	earlier := make([]*config.Target, len(wanted))
	for _, same := range s.likenesses() {
		for i, target := range wanted {
			for j := range s.Config.Targets {
				stored := &s.Config.Targets[j]
				if earlier[i] == nil && !slices.Contains(earlier, stored) && same(target, *stored) {
					earlier[i] = stored
				}
			}
		}
	}
	return earlier
}

// targetWithID returns nil if there is none.
func (s spec) targetWithID(id string) *config.Target {
	for i, target := range s.Config.Targets {
		if s.identityOf(target).ID == id {
			return &s.Config.Targets[i]
		}
	}
	return nil
}

// droppedIn returns the targets that a later version of the spec doesn't have.
func (s spec) droppedIn(later spec) []config.Target {
	return slices.DeleteFunc(slices.Clone(s.Config.Targets), func(t config.Target) bool {
		return later.targetWithID(s.identityOf(t).ID) != nil
	})
}
