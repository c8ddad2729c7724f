package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// The limits of a configuration, which docs/configuration.md states. They keep reading and comparing one within a second or so.
const (
	// MaxSize limits the size of a file or of a request's body, in bytes.
	MaxSize = 1 << 20
	// maxTotalSize limits the size of a file with its aliases written out, and of all stored pipelines.
	maxTotalSize = 8 << 20
	maxURLSize   = 8 << 10

	maxPipelines    = 1000
	maxTotalTargets = 5000
	maxTargets      = 100
	// maxEntries is for a list of patterns and a map of renames.
	maxEntries    = 10_000
	maxHeaders    = 100
	maxReferences = 1000
	maxProperties = 1000
	// maxSteps is for a connector's transforms, predicates and groups of topics.
	maxSteps = 100
)

// ErrLimit is in the chain of the error about a configuration that is past a limit.
var ErrLimit = errors.New("the limit is")

func atMost(count, limit int, what, cure string) error {
	if count > limit {
		return fmt.Errorf("there are %d %s, and %w %d; %s", count, what, ErrLimit, limit, cure)
	}
	return nil
}

// measure is a count of something that has a limit.
type measure struct {
	count, limit int
	what         string
}

func checkMeasures(measures []measure, cure string) error {
	for _, m := range measures {
		if err := atMost(m.count, m.limit, m.what, cure); err != nil {
			return err
		}
	}
	return nil
}

// checkLimits takes time in proportion to the settings, so it comes before any other check.
func checkLimits(pipelines []Pipeline) error {
	if err := atMost(len(pipelines), maxPipelines, "pipelines", "spread them over more clusters"); err != nil {
		return err
	}
	for _, p := range pipelines {
		if err := p.checkLimits(); err != nil {
			return fmt.Errorf("pipeline %.*s: %w", maxNameLength, p.Name, err)
		}
	}
	return CheckGrowth(nil, pipelines)
}

func (p Pipeline) checkLimits() error {
	if err := atMost(len(p.Targets), maxTargets, "targets", "spread them over more pipelines"); err != nil {
		return err
	}
	encoded, _ := json.Marshal(p) // it can't fail
	measures := []measure{
		{len(p.Source.URL), maxURLSize, "bytes in the source's URL"},
		{len(p.Source.Tables), maxEntries, "patterns in tables"},
		{len(p.Source.ExcludeTables), maxEntries, "patterns in exclude_tables"},
		{len(p.Source.ExcludeColumns), maxEntries, "patterns in exclude_columns"},
		{strings.Count(string(encoded), "${"), maxReferences, "references"},
	}
	for _, t := range p.Targets {
		measures = append(measures,
			measure{len(t.URL), maxURLSize, "bytes in a target's URL"},
			measure{len(t.Headers), maxHeaders, "headers for one target"},
			measure{len(t.RenameSchemas) + len(t.RenameTables), maxEntries, "renames for one target"},
		)
	}
	return checkMeasures(measures, "use fewer")
}

// CheckLimits refuses properties that are too many or too long.
func (c *Connector) CheckLimits() error {
	measures := []measure{{len(c.Properties), maxProperties, "properties"}}
	var size, references int
	for name, value := range c.Properties {
		size += len(name) + len(value)
		references += strings.Count(value, "${")
		limit := maxEntries
		if name == "transforms" || name == "predicates" || name == "topic.creation.groups" {
			limit = maxSteps
		}
		measures = append(measures, measure{strings.Count(value, ",") + 1, limit, "items in " + name})
	}
	measures = append(measures, measure{size, MaxSize, "bytes of properties"}, measure{references, maxReferences, "references"})
	return checkMeasures(measures, "use fewer")
}

// CheckGrowth refuses a change of all a cluster's pipelines that takes them past a limit, or further past it.
func CheckGrowth(before, after []Pipeline) error {
	earlier := totalsOf(before)
	for i, m := range totalsOf(after) {
		if m.count <= earlier[i].count {
			continue
		}
		const cure = `take some away with "rowrelay remove", or spread them over more clusters`
		if err := atMost(m.count, m.limit, m.what, cure); err != nil {
			return err
		}
	}
	return nil
}

func totalsOf(pipelines []Pipeline) []measure {
	var targets, size int
	for _, p := range pipelines {
		encoded, _ := json.Marshal(p) // it can't fail
		targets += len(p.Targets)
		size += len(encoded)
	}
	return []measure{
		{len(pipelines), maxPipelines, "pipelines and connectors in all"},
		{targets, maxTotalTargets, "targets in all"},
		{size, maxTotalSize, "bytes of pipelines' settings in all"},
	}
}
