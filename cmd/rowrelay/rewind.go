package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"rowrelay/pipeline"
	"rowrelay/server/api"
)

func rewindCommand() *cobra.Command {
	var (
		where   locator
		request pipeline.Rewind
		to      string
	)
	command := &cobra.Command{
		Use:   "rewind PIPELINE --to TIME",
		Short: "Send an endpoint or Kafka the changes since some time again",
		Long: `Send an endpoint or Kafka the changes since some time again, with the ids that they had.
The time must lie within the pipeline's "retain".`,
		Example: "  rowrelay rewind shop --to 15m\n  rowrelay rewind shop --target iris --to 2026-03-01T09:30:00Z",
		Args:    arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			request.Time, err = parseRewindTime(to)
			if err != nil {
				return err
			}
			return where.callRunning(command, args[0], func(client api.Client) (api.Result, error) {
				return client.Rewind(command.Context(), args[0], request)
			})
		},
	}
	where.flags(command)
	targetFlag(command, &request.Target)
	command.Flags().StringVar(&to, "to", "", "a `time` by the source's clock, or how long ago")
	return command
}

// parseRewindTime takes a time, or how long ago.
func parseRewindTime(text string) (time.Time, error) {
	if ago, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(-ago.Abs()), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return at, fmt.Errorf(`--to is %q; write how long ago, like "15m", or a time like "2026-03-01T09:30:00Z"`, text)
	}
	return at, nil
}
