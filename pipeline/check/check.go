// Package check rehearses the start of pipelines, with the code that would run them, and changes nothing.
package check

import (
	"context"
	"errors"
	"sync"
	"time"

	"rowrelay/applier"
	"rowrelay/config"
	"rowrelay/config/spec"
	"rowrelay/internal/cleartext"
	"rowrelay/internal/connlimit"
	"rowrelay/internal/fault"
	"rowrelay/pipeline/internal/triggers"
	"rowrelay/pipeline/loop"
	"rowrelay/replicator"
	"rowrelay/schema"
)

const (
	// serverTimeout bounds the check of one server, and a target gets tableTimeout more for each table that it rehearses.
	serverTimeout = time.Minute
	tableTimeout  = time.Second / 2
)

// Options are a check's settings.
type Options struct {
	// Broker is the URL of the Kafka cluster that connectors write to, if there is one.
	Broker    string
	Clustered bool
	// Scan has every row read, rather than a sample.
	Scan bool
	// TakeOver says that the pipelines may replace what another log has left behind.
	TakeOver bool
}

// Run checks each pipeline's source, and then its targets.
func Run(ctx context.Context, pipelines []config.Pipeline, options Options) []Result {
	all := []Result{}
	claimed := claims{}
	for _, settings := range pipelines {
		settings.NameTargets()
		c := &checker{
			options:     options,
			settings:    spec.Compile(settings, spec.Node{Broker: options.Broker, Clustered: options.Clustered}),
			connections: connlimit.Tally{},
			claims:      claimed,
		}
		all = append(all, c.run(ctx)...)
	}
	return all
}

// checker checks one pipeline.
type checker struct {
	options  Options
	settings *spec.Pipeline
	report   replicator.Report
	// connections counts what the source and the targets need of each limit, since they may share an account or a server.
	connections connlimit.Tally
	// claims is shared by all pipelines of a node.
	claims claims
}

// checkedTarget is a target whose rows are worth trying.
type checkedTarget struct {
	result *Result
	target applier.Target
	owner  applier.Owner
}

func (c *checker) run(ctx context.Context) []Result {
	name := c.settings.Name
	results := make([]Result, 1+len(c.settings.Targets))
	results[0] = newResult(name, "", c.settings.Source.URL)
	c.checkSource(ctx, &results[0])
	var targets []checkedTarget
	for i, settings := range c.settings.Targets {
		result := &results[1+i]
		*result = newResult(name, settings.Name, settings.URL)
		if target := c.checkTarget(ctx, settings, result); target != nil {
			owner := applier.Owner{Pipeline: name, StrictEvents: settings.StrictEvents}
			targets = append(targets, checkedTarget{result: result, target: target, owner: owner})
		}
	}
	if c.report.OpenSampler != nil {
		checkRows(ctx, c.report, c.options.Scan, &results[0], targets)
	}
	mask := c.settings.Mask()
	for i := range results {
		results[i].Tables = len(c.report.Tables)
		results[i].hide(mask.Text)
	}
	return results
}

func (c *checker) checkSource(ctx context.Context, result *Result) {
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	ctx, exposures := cleartext.Gather(ctx)
	source, err := c.settings.Source.Open()
	if err == nil {
		c.report, err = source.Check(ctx)
	}
	_ = c.connections.Add(c.report.Demand) // the source has reported its own shortage
	result.warn(c.report.Warnings...)
	result.warn(exposures()...)
	for _, finding := range unjoin(err) {
		switch {
		case !errors.Is(finding, replicator.ErrLeftBehind):
			result.add(finding)
		case !c.options.TakeOver:
			// A check has no data folder, so it can't tell the pipeline's own slot from that of another run.
			result.warn(finding.Error() + "; nothing is needed if this pipeline goes on from that run, and otherwise it needs --take-over")
		}
	}
}

// checkTarget returns nil for one that can't be asked about rows.
func (c *checker) checkTarget(ctx context.Context, settings spec.Target, result *Result) applier.Target {
	tables := c.report.Tables
	ctx, cancel := context.WithTimeout(ctx, serverTimeout+time.Duration(len(tables))*tableTimeout)
	defer cancel()
	ctx, exposures := cleartext.Gather(ctx)
	defer func() { result.warn(exposures()...) }()

	// A target that has only a fault, such as a missing grant, is worth checking further.
	target, unfit := c.open(ctx, settings)
	result.add(unfit)
	if target == nil || unfit != nil && fault.Of(unfit) == nil {
		return nil
	}
	warnings, tableErr := target.Check(ctx, c.settings.Name, tables)
	result.warn(warnings...)
	if _, is := errors.AsType[*applier.Unconnected](tableErr); is {
		result.add(tableErr)
		return nil
	}
	loopErr := c.checkLoops(ctx, target, settings)
	claimErr := c.claims.take(ctx, target, settings, c.settings.Name, tables)
	triggerErr := c.checkTriggers(ctx, target)
	limitErr := c.checkLimits(ctx, target, result)
	for _, finding := range unjoin(errors.Join(loopErr, tableErr, claimErr, triggerErr, limitErr)) {
		switch {
		case unfit != nil && fault.Of(finding) == nil: // it follows from what has been found
			target = nil
		case !errors.Is(finding, applier.ErrLeftBehind):
			result.add(finding)
		case !c.options.TakeOver:
			const cure = "to have it copied anew, give --take-over to this command and to the pipeline, or set existing to replace"
			result.add(fault.Setup(finding, cure))
		}
	}
	return target
}

// open returns a target even with an error, unless there is none or it is the source.
func (c *checker) open(ctx context.Context, settings spec.Target) (applier.Target, error) {
	target, err := settings.Open(nil)
	if err != nil {
		return nil, err
	}
	isSource, err := loop.IsSource(ctx, target, settings, c.settings.Source.Open, c.report.Identity)
	if isSource {
		return nil, loop.SourceRefusal(settings)
	}
	return target, err
}

func (c *checker) tables() []*schema.Table { return c.report.Tables }

func (c *checker) checkLoops(ctx context.Context, target applier.Target, settings spec.Target) error {
	route := loop.NewRoute(c.settings.Source.Open, target, settings, applier.Owner{Pipeline: c.settings.Name})
	if route == nil || len(c.tables()) == 0 {
		return nil
	}
	return route.Foresee(ctx, c.tables)
}

func (c *checker) checkTriggers(ctx context.Context, target applier.Target) error {
	database, is := target.(applier.Database)
	if !is {
		return nil
	}
	source := triggers.NewSource(sync.OnceValues(c.settings.Source.Open), c.tables)
	defer source.Close()
	return database.CheckTriggers(ctx, c.settings.Name, source)
}

func (c *checker) checkLimits(ctx context.Context, target applier.Target, result *Result) error {
	limited, is := target.(applier.Limited)
	if !is {
		return nil
	}
	demand, err := limited.Demand(ctx)
	if err != nil {
		return err
	}
	result.warn(demand.Warnings...)
	return c.connections.Add(demand)
}
