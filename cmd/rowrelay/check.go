package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"rowrelay/config"
	"rowrelay/pipeline/check"
)

func checkCommand() *cobra.Command {
	var (
		f       pipelineFlags
		path    string
		asJSON  bool
		options check.Options
	)
	command := &cobra.Command{
		Use:   "check {SOURCE [TARGET...] | --config FILE}",
		Short: "Find what would stop or hurt a pipeline, and change nothing",
		Long: `Find what would stop or hurt a pipeline, each with its cure, and change nothing.
It rehearses each table in each target, and tries a sample of the rows, or with --scan all of them.
It takes the arguments of "mirror", and exits with 1 if the pipeline couldn't get in step.`,
		Example: "  rowrelay check mysql://cdc@db1/shop postgres://app@db2/shop\n  rowrelay check --config rowrelay.yaml",
		RunE: func(command *cobra.Command, urls []string) (err error) {
			settings := config.Node{Pipelines: make([]config.Pipeline, 1)}
			switch {
			case (path == "") == (len(urls) == 0):
				return errors.New(`give either a source's URL or --config; see "rowrelay check --help"`)
			case path != "":
				settings, err = loadNode(path)
			default:
				settings.Pipelines[0], err = f.settings(urls[0], urls[1:])
			}
			if err != nil {
				return err
			}
			options.Broker = settings.Kafka.URL()
			options.Clustered = len(settings.Cluster.Peers) > 0
			results := check.Run(command.Context(), settings.Pipelines, options)
			return printResults(command, results, nodeWarnings(settings), asJSON)
		},
	}
	f.add(command)
	configFlag(command, &path)
	takeOverFlag(command, &options.TakeOver)
	command.Flags().BoolVar(&options.Scan, "scan", false, "try every row rather than a sample, however long that takes")
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	return command
}

// printResults fails if any of them has an error.
func printResults(command *cobra.Command, results []check.Result, nodeWarnings []string, asJSON bool) error {
	lines := problemLines("", "", nodeWarnings)
	faults := 0
	warnings := len(nodeWarnings)
	for _, c := range results {
		lines = append(lines, resultLines(c)...)
		faults += len(c.Errors)
		warnings += len(c.Warnings)
	}
	var notReady error
	if faults > 0 {
		notReady = fmt.Errorf("not ready: %s, %s", count(faults, "error"), count(warnings, "warning"))
	} else {
		lines = append(lines, "Ready, with "+count(warnings, "warning")+".")
	}
	if !asJSON {
		printLines(command, lines...)
		return notReady
	}
	for _, warning := range nodeWarnings {
		printWarning(command, warning)
	}
	if err := printJSON(command, results, "  "); err != nil {
		return err
	}
	return notReady
}

func resultLines(c check.Result) []string {
	part := "source"
	result := "ok"
	if c.Target != "" {
		part = "target " + c.Target
	} else {
		result += ", " + count(c.Tables, "table")
	}
	if len(c.Errors) > 0 {
		result = "not ready"
	}
	lines := []string{fmt.Sprintf("pipeline %s, %s (%s): %s", c.Pipeline, part, c.URL, result)}
	if c.Sample != nil {
		lines = append(lines, "  "+describeSample(c.Sample))
	}
	for _, fault := range c.Errors {
		lines = append(lines, "  error: "+fault)
	}
	return append(lines, problemLines("  ", "", c.Warnings)...)
}

func describeSample(sample *check.Sample) string {
	rows := count(int(sample.Rows), "row")
	partial := count(sample.Partial, "table")
	switch {
	case sample.Scan && sample.Partial == 0:
		return "scanned every row: " + rows
	case sample.Scan:
		return fmt.Sprintf("scanned %s, but not all those of %s", rows, partial)
	case sample.Partial == 0:
		return "tried a sample of " + rows + ", which is every row"
	}
	return fmt.Sprintf("tried a sample of %s, which lacks rows of %s; --scan tries them all", rows, partial)
}
