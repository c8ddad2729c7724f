package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"rowrelay/config"
	"rowrelay/pipeline"
	"rowrelay/server/node"
)

func runCommand() *cobra.Command {
	var (
		path             string
		given            config.Node
		profiling, force bool
	)
	command := &cobra.Command{
		Use:   "run [--config FILE]",
		Short: "Run a node, alone or in a cluster",
		Long: `Run a node, alone or in a cluster. FILE is YAML, or Debezium Server's application.properties.

Without a file it takes the place of Kafka Connect if BOOTSTRAP_SERVERS is set, and otherwise of
Debezium Server, with config/application.properties or the DEBEZIUM_* variables.`,
		Example: `  rowrelay run --config rowrelay.yaml
  rowrelay run --config config/application.properties
  BOOTSTRAP_SERVERS=kafka:9092 rowrelay run`,
		Args: arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			settings, err := loadNode(path)
			if err != nil {
				return err
			}
			settings.DataDir, err = filepath.Abs(cmp.Or(given.DataDir, settings.DataDir))
			if err != nil {
				return err
			}
			settings.Listen = cmp.Or(given.Listen, settings.Listen)
			settings.LogFormat = cmp.Or(given.LogFormat, settings.LogFormat)
			settings.LogLevel = cmp.Or(given.LogLevel, settings.LogLevel)
			if err := settings.Validate(); err != nil {
				return err
			}
			return run(command.Context(), node.Options{Settings: settings, Profiling: profiling, Pipelines: pipeline.Options{Force: force}})
		},
	}
	configFlag(command, &path)
	command.Flags().StringVar(&given.DataDir, "data-dir", "", "the `folder` for the log, in place of the file's")
	command.Flags().StringVar(&given.Listen, "listen", "", "the API's `address`, in place of the file's")
	forceFlag(command, &force)
	logFlags(command, &given)
	profilingFlag(command, &profiling)
	return command
}

// run runs a node until it is interrupted, or its file is refused.
func run(interrupted context.Context, options node.Options) error {
	ctx, end := context.WithCancelCause(interrupted)
	defer end(nil)
	settings := options.Settings
	screen := newScreen(settings)
	logger := screen.Logger()
	options.Version = version
	options.Fatal = exitOnFatal(logger)
	options.Pipelines.Logger = logger
	options.Pipelines.Abort = end
	options.Pipelines.Warnings = nodeWarnings(settings)
	running, err := node.Start(options)
	if err != nil {
		return err
	}
	logger.Info(fmt.Sprintf("node %s listens on %s, and its data folder is %s",
		settings.Cluster.Node, running.Client.Address, settings.DataDir))
	screen.Println("The console is at " + running.Console)
	<-ctx.Done()
	running.StopPipelines()
	if interrupted.Err() == nil {
		return errors.Join(context.Cause(ctx), running.Close())
	}
	if len(settings.Cluster.Peers) == 0 {
		statuses, _, _ := running.Supervisor.Status("")
		for _, status := range statuses {
			logger.With("pipeline", status.Name).Info("stopped. " + running.Supervisor.Leftovers(status.Name))
		}
	}
	return running.Close()
}
