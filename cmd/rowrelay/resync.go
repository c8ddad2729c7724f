package main

import (
	"github.com/spf13/cobra"

	"rowrelay/pipeline"
	"rowrelay/server/api"
)

func resyncCommand() *cobra.Command {
	var (
		where   locator
		request pipeline.Resync
	)
	command := &cobra.Command{
		Use:   "resync PIPELINE",
		Short: "Copy tables again",
		Long: `Copy tables again. Readers of a database target see the old rows until the new ones are complete.

Without --table and --target it is also the way on from a lost slot, a purged binlog,
and a source or a data folder that was restored.
If the node is stopped, the copy starts when it next runs.`,
		Example: "  rowrelay resync shop\n  rowrelay resync shop --table 'order*' --target reporting",
		Args:    arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			return where.call(command.Context(), args[0], func(client api.Client) error {
				result, err := client.Resync(command.Context(), args[0], request)
				if err != nil {
					return err
				}
				// A pipeline that has yet to read its source knows of no table.
				tables := "its tables"
				if len(result.Tables) > 0 {
					tables = count(len(result.Tables), "table")
				}
				printLines(command, "Pipeline "+args[0]+" will copy "+tables+" again.")
				return nil
			})
		},
	}
	where.flags(command)
	command.Flags().StringArrayVar(&request.Tables, "table", nil, "copy only tables that match this `pattern` (repeatable)")
	command.Flags().StringVar(&request.Target, "target", "", "copy only to the target of this `name`")
	takeOverFlag(command, &request.TakeOver)
	return command
}
