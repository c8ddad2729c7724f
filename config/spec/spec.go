// Package spec compiles a pipeline's stored settings into all that running it takes. The settings may be from
// YAML, from flags or from Debezium's properties, and nothing that uses a spec can tell which.
//
// Compiling does no I/O and can't fail. Whatever depends on a ${…} reference is a function, which resolves it anew
// at each call. So a changed secret counts from the next connection on, and a missing one is that connection's error.
package spec

import (
	"context"
	"time"

	"rowrelay/applier"
	"rowrelay/config"
	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// Node is what a spec takes from the node that runs it.
type Node struct {
	// Broker is the URL of the node's Kafka cluster, if it has one.
	Broker    string
	Clustered bool
	// Scratch is a folder on the log's disk, for files that have no name.
	Scratch string
}

// Pipeline is the spec of one pipeline.
type Pipeline struct {
	Name   string
	Source Source
	// Targets are in the order of the settings.
	Targets []Target
	// Retain is how long the log keeps delivered changes.
	Retain time.Duration
	Verify config.Schedule
	// SameTargetAtAnyURL says that an edit moves the pipeline's target, with its position, and never replaces it by a new one.
	SameTargetAtAnyURL bool

	// Mask returns what hides the values of the references in messages.
	Mask func() config.Mask
}

// Source is the spec of a pipeline's source.
type Source struct {
	// URL is for show. It has no secret.
	URL string
	// Filter has the user's patterns, whose exclusions also hold for what the log has already.
	Filter replicator.Filter

	// Open does no network I/O. Its error is a fault of the setup.
	Open func() (replicator.Source, error)
	// Policy returns the zero policy while the settings don't resolve, which Open reports.
	Policy func() Policy
}

// Policy is what a pipeline does beyond plain capture. The zero value asks for nothing.
type Policy struct {
	// Handover, if set, is how to start in the place of another reader.
	Handover *replicator.Handover
	// CopiesAtEachStart has every table copied again whenever the pipeline starts.
	CopiesAtEachStart bool
	// StartsOverIfLost has the pipeline start over with new copies, unasked, if the source no longer has its position.
	StartsOverIfLost bool
	// Conceal, if set, marks the columns of a definition that are withheld or masked.
	Conceal func(*schema.Table)
	// Heartbeat, if set, runs for as long as the pipeline does.
	Heartbeat *Heartbeat
}

// Heartbeat is an action in the source that is repeated.
type Heartbeat struct {
	// Every is the pause before each run.
	Every time.Duration
	// Run returns an error that is worded as a warning for the status.
	Run func(ctx context.Context) error
}

// Target is the spec of one of a pipeline's targets.
type Target struct {
	Name string
	// URL is for show. It has no secret.
	URL   string
	Names applier.Names
	// SharesTables says that others may write to its tables too.
	SharesTables bool
	// Strict says that a value with no equal in a database holds the target. StrictEvents says so of one that no event can carry.
	Strict, StrictEvents bool
	OnRefusal            config.OnRefusal
	// OnGap is for an event target. If it is empty, gaps are neither resent nor reported, and what
	// has been logged is delivered as it is, whatever has been excluded since.
	OnGap config.OnGap
	// Shape sums up the settings that decide where rows land. It is stored, and a database whose shape changes gets new copies.
	Shape string
	// RestartsOnNewShape says that an event target then starts anew too, rather than follow its tables to their new names.
	RestartsOnNewShape bool

	// Open does no network I/O. If the settings ask for a list of the topics in use, the target tells topicUsed of
	// each before a connection first writes to it. That may be nil.
	Open func(topicUsed func(topic string)) (applier.Target, error)
	// Capabilities returns a database's while the kind of the URL is unknown.
	Capabilities func() applier.Capabilities
	// MayBeSource reports whether some pipeline could read from the target, so that its writes might come back.
	MayBeSource func() bool
	// ResolveURL returns the URL to connect with, secrets and all. It is nil unless the target may be a source.
	ResolveURL func() (string, error)
}

// Compile returns the spec of a pipeline whose targets all have names.
func Compile(settings config.Pipeline, node Node) *Pipeline {
	p := &Pipeline{Name: settings.Name, Retain: settings.Retain, Verify: settings.Verify}
	if settings.Connector != nil {
		p.fromConnector(settings, node)
	} else {
		p.fromNative(settings, node)
	}
	return p
}

// Target returns the target with a name, or nil.
func (p *Pipeline) Target(name string) *Target {
	for i := range p.Targets {
		if p.Targets[i].Name == name {
			return &p.Targets[i]
		}
	}
	return nil
}

// asSetup makes a fault of a refused setting, whose message already has its cure.
func asSetup(err error) error {
	if err == nil || fault.Of(err) != nil {
		return err
	}
	return fault.Setup(err, "")
}

func openSource(options replicator.Options) (replicator.Source, error) {
	driver, err := config.SourceDriver(options.URL)
	if err != nil {
		return nil, asSetup(err)
	}
	source, err := driver.Open(options)
	return source, asSetup(err)
}
