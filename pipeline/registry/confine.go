package registry

import (
	"slices"

	"rowrelay/config"
)

// Settings that came over the API may take only what the node's owner allows of its variables, files and sockets.
// A route is a digest of where a source or target connects, and of what it takes from the node to get in.

// confined puts this node's allowance on an entry's routes from the API.
// Every entry is read through here, so whichever node resolves a reference applies its own allowance.
func (r *Registry) confined(entry Entry) Entry {
	if len(entry.FromAPI) > 0 {
		fromAPI := func(route config.Route) bool { return slices.Contains(entry.FromAPI, route) }
		entry.Config = entry.Config.Confined(r.allowance, fromAPI)
	}
	return entry
}

// Confine puts the allowance on settings that have just come over the API, but for the routes that the stored ones had free already.
func (r *Registry) Confine(wanted, stored config.Pipeline) config.Pipeline {
	free, _ := stored.Routes()
	return wanted.Confined(r.allowance, func(route config.Route) bool {
		// One node's file doesn't speak for the others.
		isOwners := !r.clustered && r.allowance.Owns(route)
		return !isOwners && !slices.Contains(free, route)
	})
}

// Admit confines pipelines that have come over the API, and refuses those that ask for more than this node allows.
func (r *Registry) Admit(wanted []config.Pipeline) ([]config.Pipeline, error) {
	entries, err := r.All()
	if err != nil {
		return nil, err
	}
	admitted := make([]config.Pipeline, len(wanted))
	for i, p := range wanted {
		stored := entries[p.Name].Config
		admitted[i] = r.Confine(p, stored)
		if err := admitted[i].CheckAllowed(stored); err != nil {
			return nil, err
		}
	}
	return admitted, nil
}
