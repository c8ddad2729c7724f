package main

import (
	"github.com/spf13/cobra"

	"rowrelay/pipeline"
	"rowrelay/server/api"
)

func skipCommand() *cobra.Command {
	var (
		where   locator
		request pipeline.Skip
	)
	command := &cobra.Command{
		Use:   "skip PIPELINE",
		Short: "Give up the one change that a target refuses",
		Long: `Give up the one change that a target refuses, which "status" names. ` +
			"The status shows the gap until the table's next resync.",
		Example: "  rowrelay skip shop --target reporting",
		Args:    arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			return where.callRunning(command, args[0], func(client api.Client) (api.Result, error) {
				return client.Skip(command.Context(), args[0], request)
			})
		},
	}
	where.flags(command)
	targetFlag(command, &request.Target)
	return command
}
