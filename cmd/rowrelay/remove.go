package main

import (
	"github.com/spf13/cobra"

	"rowrelay/pipeline"
	"rowrelay/server/api"
)

func removeCommand() *cobra.Command {
	var (
		where   locator
		request pipeline.Removal
	)
	command := &cobra.Command{
		Use:   "remove PIPELINE",
		Short: "Remove a pipeline, with the slot and publications that it made",
		Long: `Remove a pipeline: its log, and the slot and publications that rowrelay made in the source.
The targets keep their tables. It works whether or not the node is running.`,
		Example: "  rowrelay remove shop\n  rowrelay remove shop --target iris\n  rowrelay remove shop --config rowrelay.yaml",
		Args:    arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			return where.call(command.Context(), args[0], func(client api.Client) error {
				result, err := client.Remove(command.Context(), args[0], request)
				if err != nil {
					return err
				}
				if request.Target != "" {
					printLines(command, "Removed target "+request.Target+" from pipeline "+args[0]+".")
				} else {
					printLines(command, "Removed pipeline "+args[0]+". Its targets keep their tables.")
				}
				printLines(command, result.Notes...)
				return nil
			})
		},
	}
	where.flags(command)
	command.Flags().StringVar(&request.Target, "target", "", "remove only the target of this `name`, and free the log that it holds")
	command.Flags().BoolVar(&request.Force, "force", false,
		"give up undelivered events, and forget a pipeline whose source can't be cleaned up")
	return command
}
