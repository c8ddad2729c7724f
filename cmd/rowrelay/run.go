package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"rowrelay/cmd/rowrelay/internal/terminal"
	"rowrelay/config"
	"rowrelay/config/connector"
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
			if settings.DataDir, err = filepath.Abs(cmp.Or(given.DataDir, settings.DataDir)); err != nil {
				return err
			}
			settings.Listen, settings.LogFormat = cmp.Or(given.Listen, settings.Listen), cmp.Or(given.LogFormat, settings.LogFormat)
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
	options.Version, options.Pipelines.Logger, options.Pipelines.Abort = version, logger, end
	options.Fatal = exitOnFatal(logger)
	options.Pipelines.Warnings = nodeWarnings(settings)
	running, err := node.Start(options)
	if err != nil {
		return err
	}
	logger.Info(fmt.Sprintf("node %s listens on %s, and its data folder is %s",
		settings.Cluster.Node, running.Client.Address, settings.DataDir))
	screen.Println("The console is at " + running.Console)
	<-ctx.Done()
	running.Halt()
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

func newScreen(settings config.Node) *terminal.Screen {
	return terminal.NewScreen(os.Stderr, settings.LogFormat == "json", settings.Level())
}

var errNoConfig = errors.New("name the configuration file with --config FILE")

// readNode chooses among the three kinds of configuration.
func readNode(path string, readServer func(path string) (config.Node, error)) (config.Node, error) {
	if path == "" && os.Getenv("BOOTSTRAP_SERVERS") != "" && os.Getenv("DEBEZIUM_SINK_TYPE") == "" {
		return config.Node{}, nil
	}
	for _, usual := range []string{"config/application.properties", "conf/application.properties"} {
		if _, err := os.Stat(usual); path == "" && err == nil {
			path = usual
		}
	}
	switch {
	case path == "" && os.Getenv("DEBEZIUM_SINK_TYPE") == "":
		return config.Node{}, errNoConfig
	case path != "" && !strings.EqualFold(filepath.Ext(path), ".properties"):
		return config.Load(path)
	}
	settings, err := readServer(path)
	if err != nil {
		return settings, fmt.Errorf("%s: %w", cmp.Or(path, "the DEBEZIUM_* variables"), err)
	}
	return settings, nil
}

// loadNode reads a node's settings, with their defaults filled in.
func loadNode(path string) (config.Node, error) {
	settings, err := readNode(path, connector.LoadServer)
	if err != nil {
		return settings, err
	}
	return resolveNode(settings, path)
}

// locateNode reads only what a command needs to reach a node, so that the node's passwords need not be at hand.
func locateNode(path string) (config.Node, error) {
	file, err := readNode(path, connector.LocateServer)
	if err != nil {
		return file, err
	}
	return resolveNode(config.Node{
		File: file.File, DataDir: file.DataDir, Token: file.Token, Auth: file.Auth,
		AllowedVariables: file.AllowedVariables, AllowedFolders: file.AllowedFolders,
	}, path)
}

func resolveNode(settings config.Node, path string) (config.Node, error) {
	settings, err := settings.Resolve()
	if err != nil {
		return settings, fmt.Errorf("%s: %w", path, err)
	}
	settings.Listen = cmp.Or(settings.Listen, config.DefaultListen)
	// No pipeline's name starts with a dot, so this is no mirror's folder.
	settings.DataDir = cmp.Or(settings.DataDir, string(node.DefaultFolder(".node")))
	return settings, nil
}
