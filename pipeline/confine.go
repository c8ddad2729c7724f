package pipeline

import (
	"fmt"
	"maps"
	"slices"

	"rowrelay/config"
	"rowrelay/internal/fault"
)

// confined returns a stored pipeline with this node's allowance on the routes that came over the API.
// Every spec is read through here, so whichever node resolves a reference applies its own allowance.
func (s *Supervisor) confined(stored spec) spec {
	if len(stored.FromAPI) > 0 {
		fromAPI := func(route config.Route) bool { return slices.Contains(stored.FromAPI, route) }
		stored.Config = stored.Config.Confined(s.options.Allowance, fromAPI)
	}
	return stored
}

// confine puts the allowance on settings that have just arrived, but for the routes that the pipeline had free already.
func (s *Supervisor) confine(wanted, stored config.Pipeline) config.Pipeline {
	free, _ := stored.Routes()
	return wanted.Confined(s.options.Allowance, func(route config.Route) bool {
		// One node's file doesn't speak for the others.
		isOwn := !s.options.Clustered && s.options.Allowance.Owns(route)
		return !isOwn && !slices.Contains(free, route)
	})
}

// Confine returns settings that came over the API as they would be stored, for trying them out.
func (s *Supervisor) Confine(wanted config.Pipeline) (config.Pipeline, error) {
	specs, err := s.specs()
	return s.confine(wanted, specs[wanted.Name].Config), err
}

// admit confines pipelines that have come over the API, and refuses those that ask for more than this node allows.
func (s *Supervisor) admit(wanted []config.Pipeline) ([]config.Pipeline, error) {
	specs, err := s.specs()
	if err != nil {
		return nil, err
	}
	admitted := make([]config.Pipeline, len(wanted))
	for i, p := range wanted {
		stored := specs[p.Name].Config
		admitted[i] = s.confine(p, stored)
		if err := admitted[i].CheckAllowed(stored); err != nil {
			return nil, err
		}
	}
	return admitted, nil
}

// checkGrowth refuses changes that take all the stored pipelines past a limit.
func checkGrowth(stored map[string]spec, changes []Change) error {
	changed := maps.Clone(stored)
	for _, change := range changes {
		changed[change.Pipeline] = change.spec
	}
	if err := config.CheckGrowth(settingsOf(stored), settingsOf(changed)); err != nil {
		return fault.Setup(fmt.Errorf("with this change %w", err), "")
	}
	return nil
}

func settingsOf(specs map[string]spec) (all []config.Pipeline) {
	for _, stored := range specs {
		all = append(all, stored.Config)
	}
	return all
}

// Mask hides the values of a stored pipeline's references.
func (s *Supervisor) Mask(name string) config.Mask {
	stored, _ := s.stored(name) // there is nothing to hide then
	return s.options.compile(stored.Config).Mask()
}
