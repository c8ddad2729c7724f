package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// The limits of a configuration, which docs/configuration.md states. They keep reading and comparing one within a second or so.
const (
	// MaxSize is that of a file or of a request's body, in bytes.
	MaxSize = 1 << 20
	// maxTotalSize is that of a file with its aliases written out, and of all stored pipelines.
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

// ReadLimited reads a file of at most [MaxSize] bytes. Its error leaves the path out.
func ReadLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	switch {
	case err != nil:
		return nil, errors.Unwrap(err)
	case len(content) > MaxSize:
		return nil, fmt.Errorf("the file is too large: %w %s", ErrLimit, humanize.IBytes(MaxSize))
	}
	return content, nil
}

// expansion adds up what a document comes to with its aliases written out.
type expansion struct {
	size int
	open map[*yaml.Node]bool
}

// nodeSize is about what the smallest value takes, once it is decoded.
const nodeSize = 16

// add stops at the limit, so it takes no longer than a document of that size.
func (e *expansion) add(node *yaml.Node) error {
	e.size += nodeSize + len(node.Value)
	if e.size > maxTotalSize || e.open[node] {
		return fmt.Errorf("line %d: with its aliases written out, the file is too large: %w %s; use fewer values or aliases",
			node.Line, ErrLimit, humanize.IBytes(maxTotalSize))
	}
	if node.Kind == yaml.AliasNode {
		e.open[node] = true
		defer delete(e.open, node)
		return e.add(node.Alias)
	}
	if node.Kind == yaml.MappingNode {
		if err := checkKeys(node); err != nil {
			return err
		}
		// The decoder compares each key with every other, once for each alias.
		e.size += len(node.Content) * len(node.Content) / 128
	}
	for _, child := range node.Content {
		if err := e.add(child); err != nil {
			return err
		}
	}
	return nil
}

// checkKeys finds a repeated key first, since the decoder would list every pair of them.
func checkKeys(mapping *yaml.Node) error {
	if err := atMost(len(mapping.Content)/2, maxEntries, "keys in one mapping", "use fewer"); err != nil {
		return fmt.Errorf("line %d: %w", mapping.Line, err)
	}
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if first, seen := lines[key.Value]; seen {
			return fmt.Errorf("line %d: mapping key %q already defined at line %d", key.Line, key.Value, first)
		}
		lines[key.Value] = key.Line
	}
	return nil
}

func atMost(count, limit int, what, cure string) error {
	if count > limit {
		return fmt.Errorf("there are %d %s, and %w %d; %s", count, what, ErrLimit, limit, cure)
	}
	return nil
}

// measure is one thing that has a limit.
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
	measures, size, references := []measure{{len(c.Properties), maxProperties, "properties"}}, 0, 0
	for name, value := range c.Properties {
		size, references = size+len(name)+len(value), references+strings.Count(value, "${")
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
		if err := atMost(m.count, m.limit, m.what, `take some away with "rowrelay remove", or spread them over more clusters`); err != nil {
			return err
		}
	}
	return nil
}

func totalsOf(pipelines []Pipeline) []measure {
	targets, size := 0, 0
	for _, p := range pipelines {
		encoded, _ := json.Marshal(p) // it can't fail
		targets, size = targets+len(p.Targets), size+len(encoded)
	}
	return []measure{
		{len(pipelines), maxPipelines, "pipelines and connectors in all"},
		{targets, maxTotalTargets, "targets in all"},
		{size, maxTotalSize, "bytes of pipelines' settings in all"},
	}
}
