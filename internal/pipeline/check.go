package pipeline

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"rowrelay/applier"
	"rowrelay/internal/cleartext"
	"rowrelay/internal/config"
	"rowrelay/internal/connector"
	"rowrelay/internal/connlimit"
	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
	"rowrelay/replicator"
)

// checkPatience bounds the check of one server.
const checkPatience = time.Minute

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
}

// Check looks at a pipeline's servers, and changes nothing.
func Check(ctx context.Context, settings config.Pipeline, broker string, clustered bool) []Checkup {
	var report replicator.Report
	node := &Options{Broker: broker, Clustered: clustered}
	look := func(target, url string, check func(context.Context) ([]string, error)) Checkup {
		ctx, cancel := context.WithTimeout(ctx, checkPatience)
		defer cancel()
		ctx, exposures := cleartext.Gather(ctx)
		warnings, err := check(ctx)
		warnings = append(warnings, exposures()...)
		checkup := Checkup{settings.Name, target, settings.Shown(url), len(report.Tables), []string{}, append([]string{}, warnings...)}
		checkup.add(err)
		checkup.hide(connector.Mask(settings, broker))
		return checkup
	}
	all := []Checkup{look("", settings.Source.URL, func(ctx context.Context) ([]string, error) {
		source, err := openSource(settings, node)
		if err == nil {
			report, err = source.Check(ctx)
		}
		return report.Warnings, err
	})}
	tally := connlimit.Tally{}
	_ = tally.Add(report.Demand) // the source has reported its own shortage
	settings.NameTargets()
	for _, target := range settings.Targets {
		all = append(all, look(target.Name, target.URL, func(ctx context.Context) ([]string, error) {
			opened, err := inspectTarget(ctx, target, settings, node, report.Identity)
			if settings.Connector != nil {
				opened, err = checkedConnectorTarget(settings.Connector, broker)
			}
			if err == nil {
				err = checkRoute(ctx, opened, target, settings, report.Tables)
			}
			if err != nil {
				return nil, err
			}
			warnings, err := opened.Check(ctx, settings.Name, report.Tables)
			cautions, shortage := checkLimits(ctx, opened, tally)
			return append(warnings, cautions...), errors.Join(err, checkTriggers(ctx, opened, settings, node, report.Tables), shortage)
		}))
	}
	return all
}

func checkedConnectorTarget(settings *config.Connector, broker string) (applier.Target, error) {
	c, err := connector.Read(settings, broker)
	if err != nil {
		return nil, asSetup(err)
	}
	return c.Target(nil)
}

func (c *Checkup) hide(mask config.Mask) {
	for _, findings := range [][]string{c.Errors, c.Warnings} {
		for i, finding := range findings {
			findings[i] = mask.Text(finding)
		}
	}
}

// add takes joined errors apart. An outage has no cure of its own.
func (c *Checkup) add(err error) {
	if joined, is := err.(interface{ Unwrap() []error }); is && strings.Contains(err.Error(), "\n") {
		for _, one := range joined.Unwrap() {
			c.add(one)
		}
		c.Errors = slices.Compact(c.Errors)
		return
	}
	err = mydb.ExplainLimit(err)
	switch {
	case err == nil:
	// A check has no data folder, so it can't tell the pipeline's own earlier run from another.
	case isLeftBehind(err):
		const cure = "nothing is needed if this pipeline goes on from that run, and otherwise it needs --take-over"
		c.Warnings = append(c.Warnings, err.Error()+"; "+cure)
	case fault.Of(err) != nil, connlimit.IsRefusal(err):
		c.Errors = append(c.Errors, err.Error())
	case errors.Is(err, context.DeadlineExceeded):
		c.Errors = append(c.Errors, err.Error()+"; check the host and the port in the URL, and any firewall between")
	default:
		c.Errors = append(c.Errors, err.Error()+"; start the server, or check the host and the port in the URL")
	}
}
