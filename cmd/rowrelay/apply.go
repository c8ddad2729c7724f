package main

import (
	"strings"

	"github.com/spf13/cobra"

	"rowrelay/config"
	"rowrelay/pipeline"
	"rowrelay/pipeline/registry"
)

func applyCommand() *cobra.Command {
	var (
		address, path string
		request       pipeline.Application
	)
	command := &cobra.Command{
		Use:   "apply --config FILE",
		Short: "Create or update a file's pipelines in a running node or cluster",
		Long: `Create or update a file's pipelines in a running node or cluster. Pipelines that the file
doesn't name stay as they are. A target that a pipeline no longer lists is removed,
unless it has undelivered events.`,
		Example: "  rowrelay apply --config rowrelay.yaml --dry-run",
		Args:    arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if path == "" {
				return errNoConfig
			}
			settings, err := config.Load(path)
			if err != nil {
				return err
			}
			client, err := clientFor(settings, address)
			if err != nil {
				return err
			}
			request.Pipelines = settings.Pipelines
			result, err := client.Apply(command.Context(), request)
			if err != nil {
				return err
			}
			verbs := map[registry.Action]string{registry.Create: "created", registry.Update: "updated", registry.None: "unchanged"}
			if request.DryRun {
				verbs[registry.Create] = "would be created"
				verbs[registry.Update] = "would be updated"
			}
			for _, change := range result.Changes {
				headline := "pipeline " + change.Pipeline + " " + verbs[change.Action]
				printLines(command, withDetail(headline, strings.Join(change.Details, ", ")))
			}
			printLines(command, result.Notes...)
			if len(result.Changes) == 0 {
				printLines(command, path+" has no pipelines.")
			}
			return nil
		},
	}
	configFlag(command, &path)
	command.Flags().StringVar(&address, "addr", "",
		"any node's `URL` (default: where the file says to listen, or http://"+config.DefaultListen+")")
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "only say what would change")
	forceFlag(command, &request.Force)
	return command
}
