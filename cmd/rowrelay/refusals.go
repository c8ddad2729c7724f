package main

import (
	"fmt"
	"strconv"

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
		Use:     "skip PIPELINE",
		Short:   "Give up the one change that a target refuses",
		Long:    "Give up the one change that a target refuses, which \"status\" names. The status shows the gap until the table's next resync.",
		Example: "  rowrelay skip shop --target reporting",
		Args:    arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			return where.tell(command, args[0], func(client api.Client) (api.Result, error) { return client.Skip(command.Context(), args[0], request) })
		},
	}
	where.flags(command)
	targetFlag(command, &request.Target)
	return command
}

func targetFlag(command *cobra.Command, name *string) {
	command.Flags().StringVar(name, "target", "", "the target's `name`, if the pipeline has several")
}

func lettersCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "dead-letters",
		Short:   "List, retry or discard the changes that targets went on without",
		Long:    "A target with on_refusal: park goes on without a change that it refuses, which is kept as a dead letter.",
		Example: "  rowrelay dead-letters list shop\n  rowrelay dead-letters retry shop --all\n  rowrelay dead-letters discard shop 4711 --target iris",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(listLettersCommand(), settleCommand("retry", "Send dead letters again, unless their rows have changed since"), settleCommand("discard", "Give dead letters up"))
	return command
}

func listLettersCommand() *cobra.Command {
	var (
		where  locator
		target string
		asJSON bool
	)
	command := &cobra.Command{
		Use:     "list PIPELINE",
		Short:   "Print the dead letters, oldest first",
		Example: "  rowrelay dead-letters list shop --json",
		Args:    arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			client, err := where.running(command.Context(), args[0])
			for after := uint64(0); err == nil; {
				var page api.LetterPage
				if page, err = client.DeadLetters(command.Context(), args[0], target, after); len(page.Letters) == 0 {
					if err == nil && after == 0 && !asJSON {
						say(command, "There are no dead letters.")
					}
					break
				}
				for _, l := range page.Letters {
					if after = l.Position; asJSON {
						err = printJSON(command, l, "")
						continue
					}
					note := map[bool]string{true: ", superseded"}[l.Superseded] + map[bool]string{true: ", being retried"}[l.Retrying]
					say(command, fmt.Sprintf("%d (target %s%s): %s", l.Position, l.Target, note, changeLine(l.RowChange)), "  "+l.Error)
				}
			}
			return err
		},
	}
	where.flags(command)
	command.Flags().StringVar(&target, "target", "", "only those of the target of this `name`")
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON object per line")
	return command
}

func settleCommand(action, short string) *cobra.Command {
	var (
		where   locator
		request pipeline.Letters
	)
	command := &cobra.Command{
		Use:     action + " PIPELINE {POSITION... | --all}",
		Short:   short,
		Example: "  rowrelay dead-letters " + action + " shop 4711 4712",
		Args:    arguments(1, -1),
		RunE: func(command *cobra.Command, args []string) error {
			for _, text := range args[1:] {
				position, err := strconv.ParseUint(text, 10, 64)
				if err != nil {
					return fmt.Errorf(`%q is no position; give the number that starts a line of "rowrelay dead-letters list"`, text)
				}
				request.Positions = append(request.Positions, position)
			}
			return where.tell(command, args[0], func(client api.Client) (api.Result, error) {
				return client.SettleLetters(command.Context(), args[0], action, request)
			})
		},
	}
	where.flags(command)
	targetFlag(command, &request.Target)
	command.Flags().BoolVar(&request.All, "all", false, "all of the target's dead letters")
	return command
}
