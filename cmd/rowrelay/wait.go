package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

func waitCommand() *cobra.Command {
	var (
		where   locator
		timeout time.Duration
	)
	command := &cobra.Command{
		Use:     "wait PIPELINE",
		Short:   "Wait until the targets have all that the source has committed by now",
		Example: "  rowrelay wait shop --timeout 30s && ./run-report",
		Args:    arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx, name := command.Context(), args[0]
			client, err := where.running(ctx, name)
			if err != nil {
				return err
			}
			waiting := ctx
			if timeout > 0 {
				var cancel context.CancelFunc
				waiting, cancel = context.WithTimeout(ctx, timeout)
				defer cancel()
			}
			result, err := client.Wait(waiting, name)
			say(command, result.Notes...)
			if err != nil && errors.Is(waiting.Err(), context.DeadlineExceeded) {
				status, _ := askStatus(ctx, client)
				return fmt.Errorf("pipeline %s hasn't caught up within %s; %s", name, timeout, obstacles(status, name))
			}
			return err
		},
	}
	where.flags(command)
	command.Flags().DurationVar(&timeout, "timeout", 0, "give up after this long, with exit code 1 (default: never)")
	return command
}
