package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rowrelay/server/api"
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
			ctx := command.Context()
			name := args[0]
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
			printLines(command, result.Notes...)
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

// obstacles sums up in one line why a pipeline may not be getting further.
func obstacles(status api.Status, name string) string {
	var found []string
	for _, p := range status.Pipelines {
		if p.Name != name {
			continue
		}
		found = append(found, withDetail("the pipeline is "+string(p.State), p.Error))
		found = append(found, p.Warnings...)
		if p.InStep {
			found = append(found, "it seemed to be in step, but the source or a database has yet to confirm that; look for a lock there")
		}
		for _, target := range p.Targets {
			if target.InStep && len(target.Warnings) == 0 {
				continue
			}
			found = append(found, withDetail(targetLine(target), target.Error))
			found = append(found, target.Warnings...)
		}
	}
	return strings.Join(found, "; ")
}
