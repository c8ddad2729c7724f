package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"rowrelay/internal/config"
	"rowrelay/internal/node"
	"rowrelay/internal/pipeline"
	"rowrelay/internal/terminal"
)

func runCommand() *cobra.Command {
	var (
		path      string
		profiling bool
	)
	command := &cobra.Command{
		Use:     "run --config FILE",
		Short:   "Run a node, alone or in a cluster",
		Example: "  rowrelay run --config rowrelay.yaml",
		Args:    arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			settings, err := loadNode(path)
			if err != nil {
				return err
			}
			logger := terminal.NewScreen(os.Stderr).Logger()
			running, err := node.Start(node.Options{Settings: settings, Profiling: profiling, Pipelines: pipeline.Options{Logger: logger}})
			if err != nil {
				return err
			}
			logger.Info(fmt.Sprintf("node %s listens on %s, and its data folder is %s", settings.Cluster.Node, running.Client.Address, settings.DataDir))
			<-command.Context().Done()
			running.Halt()
			if len(settings.Cluster.Peers) == 0 {
				statuses, _, _ := running.Supervisor.Status("")
				for _, status := range statuses {
					logger.With("pipeline", status.Name).Info("stopped. " + running.Supervisor.Leftovers(status.Name))
				}
			}
			return running.Close()
		},
	}
	configFlag(command, &path)
	profilingFlag(command, &profiling)
	return command
}

func profilingFlag(command *cobra.Command, profiling *bool) {
	command.Flags().BoolVar(profiling, "pprof", false, "serve Go's profiles at /debug/pprof/ on the API's address")
}

func configFlag(command *cobra.Command, path *string) {
	command.Flags().StringVar(path, "config", "", "the node's YAML `file`")
}

var errNoConfig = errors.New("name the configuration file with --config FILE")

// loadNode reads a node's file, with its defaults filled in.
func loadNode(path string) (config.Node, error) {
	if path == "" {
		return config.Node{}, errNoConfig
	}
	settings, err := config.Load(path)
	if err != nil {
		return settings, err
	}
	if settings, err = settings.Resolve(); err != nil {
		return settings, fmt.Errorf("%s: %w", path, err)
	}
	settings.Listen = cmp.Or(settings.Listen, config.DefaultListen)
	// No pipeline's name starts with a dot, so this is no mirror's folder.
	settings.DataDir = cmp.Or(settings.DataDir, string(node.DefaultFolder(".node")))
	return settings, nil
}
