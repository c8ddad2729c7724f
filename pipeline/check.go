package pipeline

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"rowrelay/applier"
	"rowrelay/config"
	compiled "rowrelay/config/spec"
	"rowrelay/internal/cleartext"
	"rowrelay/internal/connlimit"
	"rowrelay/internal/fault"
	"rowrelay/replicator"
)

const (
	// checkPatience bounds the check of one server, and a target gets tablePatience more for each table that it rehearses.
	checkPatience = time.Minute
	tablePatience = time.Second / 2
)

// Checkup is what a check has found at a pipeline's source or at one target. Each finding ends with its cure.
type Checkup struct {
	Pipeline string `json:"pipeline"`
	// Target is empty for the source.
	Target string `json:"target"`
	URL    string `json:"url"`
	Tables int    `json:"tables"`
	// Errors would stop the pipeline, and Warnings hurt it.
	Errors   []string `json:"errors"`
	Warnings []string `json:"warnings"`
	// Sample is set for a source that has tables.
	Sample *Sample `json:"sample,omitempty"`

	// said has the findings so far, and the statements that cure them.
	said map[string]bool
}

// CheckOptions are a check's settings.
type CheckOptions struct {
	Broker    string
	Clustered bool
	// Scan has every row read, rather than a sample.
	Scan bool
	// TakeOver is as for [Options].
	TakeOver bool
}

// check is that of one pipeline.
type check struct {
	CheckOptions
	settings *compiled.Pipeline
	report   replicator.Report
	// connections counts what the source and the targets need of each limit.
	connections connlimit.Tally
	// places is shared by all pipelines of a node.
	places places
}

// checkedTarget is a target whose rows are worth trying, with its findings.
type checkedTarget struct {
	*Checkup
	target applier.Target
	owner  applier.Owner
}

// Check rehearses the start of pipelines, and changes nothing.
func Check(ctx context.Context, pipelines []config.Pipeline, options CheckOptions) []Checkup {
	all, taken := []Checkup{}, places{}
	for _, settings := range pipelines {
		settings.NameTargets()
		wanted := compiled.Compile(settings, compiled.Node{Broker: options.Broker, Clustered: options.Clustered})
		c := &check{CheckOptions: options, settings: wanted, connections: connlimit.Tally{}, places: taken}
		all = append(all, c.run(ctx)...)
	}
	return all
}

func (c *check) run(ctx context.Context) []Checkup {
	all := make([]Checkup, 1+len(c.settings.Targets))
	all[0] = c.newCheckup("", c.settings.Source.URL)
	c.source(ctx, &all[0])
	var targets []checkedTarget
	for i, settings := range c.settings.Targets {
		checkup := &all[1+i]
		*checkup = c.newCheckup(settings.Name, settings.URL)
		if target := c.target(ctx, settings, checkup); target != nil {
			owner := applier.Owner{Pipeline: c.settings.Name, StrictEvents: settings.StrictEvents}
			targets = append(targets, checkedTarget{checkup, target, owner})
		}
	}
	if c.report.OpenSampler != nil {
		c.rows(ctx, &all[0], targets)
	}
	mask := c.settings.Mask()
	for i := range all {
		all[i].Tables = len(c.report.Tables)
		all[i].hide(mask)
	}
	return all
}

func (c *check) newCheckup(target, url string) Checkup {
	return Checkup{
		Pipeline: c.settings.Name, Target: target, URL: url,
		Errors: []string{}, Warnings: []string{}, said: map[string]bool{},
	}
}

func (c *check) source(ctx context.Context, checkup *Checkup) {
	ctx, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	ctx, exposures := cleartext.Gather(ctx)
	source, err := c.settings.Source.Open()
	if err == nil {
		c.report, err = source.Check(ctx)
	}
	_ = c.connections.Add(c.report.Demand) // the source has reported its own shortage
	checkup.warn(slices.Concat(c.report.Warnings, exposures()))
	for _, one := range apart(err) {
		switch {
		case !isLeftBehind(one):
			checkup.add(one)
		case !c.TakeOver:
			// A check has no data folder, so it can't tell the pipeline's own slot from that of another run.
			const cure = "nothing is needed if this pipeline goes on from that run, and otherwise it needs --take-over"
			checkup.warn([]string{one.Error() + "; " + cure})
		}
	}
}

// target returns nil for one that can't be asked about rows.
func (c *check) target(ctx context.Context, settings compiled.Target, checkup *Checkup) applier.Target {
	tables := c.report.Tables
	ctx, cancel := context.WithTimeout(ctx, checkPatience+time.Duration(len(tables))*tablePatience)
	defer cancel()
	ctx, exposures := cleartext.Gather(ctx)
	defer func() { checkup.warn(exposures()) }()
	target, unfit := inspectAgainst(ctx, settings, nil, c.settings.Source.Open, c.report.Identity)
	checkup.add(unfit)
	if target == nil || unfit != nil && fault.Of(unfit) == nil {
		return nil
	}
	warnings, err := target.Check(ctx, c.settings.Name, tables)
	checkup.warn(warnings)
	if _, is := errors.AsType[*applier.Unconnected](err); is {
		checkup.add(err)
		return nil
	}
	routeErr := checkRoute(ctx, target, settings, c.settings, tables)
	placeErr := c.places.take(ctx, target, settings, c.settings.Name, tables)
	triggerErr := checkTriggers(ctx, target, c.settings, tables)
	warnings, shortage := checkLimits(ctx, target, c.connections)
	checkup.warn(warnings)
	for _, one := range apart(errors.Join(routeErr, err, placeErr, triggerErr, shortage)) {
		switch {
		case unfit != nil && fault.Of(one) == nil: // it follows from what has been found
			target = nil
		case !isLeftBehind(one):
			checkup.add(one)
		case !c.TakeOver:
			checkup.add(fault.Setup(one, "to have it copied anew, give --take-over to this command and to the pipeline, or set existing to replace"))
		}
	}
	return target
}

func (c *Checkup) hide(mask config.Mask) {
	for _, findings := range [][]string{c.Errors, c.Warnings} {
		for i, finding := range findings {
			findings[i] = mask.Text(finding)
		}
	}
}

// apart returns the errors that one joins.
func apart(err error) (all []error) {
	joined, is := err.(interface{ Unwrap() []error })
	switch {
	case err == nil:
		return nil
	// An error that wraps two prints on one line, and is one finding.
	case !is || len(joined.Unwrap()) > 1 && !strings.Contains(err.Error(), "\n"):
		return []error{err}
	case len(joined.Unwrap()) == 1 && joined.Unwrap()[0].Error() != err.Error():
		return []error{err}
	}
	for _, one := range joined.Unwrap() {
		all = append(all, apart(one)...)
	}
	return all
}

// isNew reports whether a text hasn't been said before.
func (c *Checkup) isNew(text string) bool {
	said := c.said[text]
	c.said[text] = true
	return !said
}

func (c *Checkup) warn(warnings []string) {
	for _, warning := range warnings {
		if c.isNew(warning) {
			c.Warnings = append(c.Warnings, warning)
		}
	}
}

// add gives each statement once, since some fail if they are run again.
func (c *Checkup) add(err error) {
	for _, one := range apart(err) {
		one = connlimit.Explain(one)
		text, refusal := one.Error(), fault.Of(one)
		switch {
		case !c.isNew(text):
			continue
		case connlimit.IsRefusal(one):
		case !fault.HasCure(one):
			text += "; " + outageCure(one)
		case refusal != nil && strings.Contains(refusal.Cure, "run: ") && !c.isNew(refusal.Cure):
			text = strings.TrimSuffix(text, refusal.Cure) + "the cure is as above"
		}
		c.Errors = append(c.Errors, text)
	}
}

// outageCure is for an error that has no cure of its own.
func outageCure(err error) string {
	network, _ := errors.AsType[*net.OpError](err)
	_, unknownHost := errors.AsType[*net.DNSError](err)
	dialed := network != nil && network.Op == "dial"
	switch {
	case dialed && network.Net == "unix":
		return "start the server, or check the socket's path in the URL"
	case unknownHost || dialed && !network.Timeout():
		return "start the server, or check the host and the port in the URL"
	case dialed:
		return "check the host and the port in the URL, and any firewall between"
	case errors.Is(err, context.DeadlineExceeded):
		return "the server didn't answer in time, so check the port in the URL, and whether the server is frozen or a table is locked"
	}
	return "try again, and if it lasts, look for the cause in the server's log"
}
