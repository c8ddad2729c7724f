package main

import (
	"github.com/spf13/cobra"

	"rowrelay/config"
)

func configFlag(command *cobra.Command, path *string) {
	command.Flags().StringVar(path, "config", "", "the node's YAML `file`")
}

func logFlags(command *cobra.Command, settings *config.Node) {
	command.Flags().StringVar(&settings.LogFormat, "log-format", "", "`json` prints each log line as an object (default: text)")
	command.Flags().StringVar(&settings.LogLevel, "log-level", "", "`debug` adds Raft's own log; or info, warn or error (default: info)")
}

func profilingFlag(command *cobra.Command, profiling *bool) {
	command.Flags().BoolVar(profiling, "pprof", false, "serve Go's profiles at /debug/pprof/ on the API's address")
}

func forceFlag(command *cobra.Command, force *bool) {
	command.Flags().BoolVar(force, "force", false, "drop a target that is no longer listed even if it has undelivered events")
}

func targetFlag(command *cobra.Command, name *string) {
	command.Flags().StringVar(name, "target", "", "the target's `name`, if the pipeline has several")
}

func takeOverFlag(command *cobra.Command, takeOver *bool) {
	command.Flags().BoolVar(takeOver, "take-over", false, "take over the slot and tables of a lost data folder or a removed pipeline")
}
