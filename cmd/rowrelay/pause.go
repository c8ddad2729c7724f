package main

import (
	"context"

	"github.com/spf13/cobra"

	"rowrelay/server/api"
)

func pauseCommand() *cobra.Command {
	return switchCommand("pause", "Stop delivering to a pipeline's targets; capture goes on",
		"is paused. Its log grows until it is resumed.", api.Client.Pause)
}

func resumeCommand() *cobra.Command {
	return switchCommand("resume", "Deliver to a paused pipeline's targets again",
		"is delivering.", api.Client.Resume)
}

func switchCommand(verb, short, outcome string, do func(api.Client, context.Context, string) (api.Result, error)) *cobra.Command {
	var where locator
	command := &cobra.Command{
		Use:     verb + " PIPELINE",
		Short:   short,
		Example: "  rowrelay " + verb + " shop",
		Args:    arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			return where.call(command.Context(), args[0], func(client api.Client) error {
				_, err := do(client, command.Context(), args[0])
				if err == nil {
					printLines(command, "Pipeline "+args[0]+" "+outcome)
				}
				return err
			})
		},
	}
	where.flags(command)
	return command
}
