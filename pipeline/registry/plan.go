package registry

import (
	"fmt"
	"maps"
	"slices"

	"rowrelay/config"
	"rowrelay/internal/fault"
	"rowrelay/replicator"
)

// Action is what applying a pipeline's settings does.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	None   Action = "none"
)

// Change is the plan for one pipeline.
type Change struct {
	Pipeline string   `json:"pipeline"`
	Action   Action   `json:"action"`
	Details  []string `json:"details,omitempty"`

	// Before is zero for a new pipeline.
	Before Entry `json:"-"`
	After  Entry `json:"-"`
}

// Plan returns what would give pipelines some settings. It refuses what would take all the pipelines past a limit.
func (r *Registry) Plan(pipelines []config.Pipeline) (changes []Change, err error) {
	before, err := r.All()
	if err != nil {
		return nil, err
	}
	after := maps.Clone(before)
	for _, wanted := range pipelines {
		stored, exists := before[wanted.Name]
		change := Change{Pipeline: wanted.Name, Action: None, Before: stored, After: stored.Edited(wanted)}
		change.Details = differences(stored, change.After)
		switch {
		case !exists:
			change.Action = Create
			change.After.Keys = newKeys()
		case len(change.Details) > 0:
			change.Action = Update
		}
		changes = append(changes, change)
		after[wanted.Name] = change.After
	}
	if err := config.CheckGrowth(settingsOf(before), settingsOf(after)); err != nil {
		return changes, fault.Setup(fmt.Errorf("with this change %w", err), "")
	}
	return changes, nil
}

func settingsOf(entries map[string]Entry) (all []config.Pipeline) {
	for _, entry := range entries {
		all = append(all, entry.Config)
	}
	return all
}

func differences(stored, wanted Entry) (details []string) {
	before := stored.Config
	after := wanted.Config
	if before.Name != "" {
		if !before.SameSource(after) {
			details = append(details, "change the source")
		}
		if before.Retain != after.Retain {
			details = append(details, "change retain")
		}
		if before.Verify != after.Verify {
			details = append(details, "change verify")
		}
	}
	for _, target := range after.Targets {
		identity := wanted.identityOf(target)
		earlier := stored.targetWithID(identity.ID)
		switch {
		case earlier == nil:
			details = append(details, "add target "+target.Name)
		case earlier.Name != target.Name:
			details = append(details, "rename target "+earlier.Name+" to "+target.Name)
		case !earlier.SameSettings(target) || stored.identityOf(*earlier) != identity:
			details = append(details, "change target "+target.Name)
		}
	}
	for _, target := range stored.TargetsNotIn(wanted) {
		details = append(details, "remove target "+target.Name)
	}
	return details
}

// DroppedTargets returns those that the change removes.
func (c Change) DroppedTargets() []config.Target { return c.Before.TargetsNotIn(c.After) }

// AddedExclusions returns those that the source has yet to check.
func (c Change) AddedExclusions() []replicator.Exclusion {
	return except(c.After.Checked, c.Before.Config.Source.Filter().Exclusions())
}

// InheritedExclusions returns those that were stored by an earlier release, which checked none.
func (e Entry) InheritedExclusions() []replicator.Exclusion {
	return except(e.Config.Source.Filter().Exclusions(), e.Checked)
}

func except(all, some []replicator.Exclusion) []replicator.Exclusion {
	return slices.DeleteFunc(slices.Clone(all), func(e replicator.Exclusion) bool { return slices.Contains(some, e) })
}
