package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"rowrelay/pipeline/deadletter"
	"rowrelay/server/api"
)

func deadLettersCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "dead-letters",
		Short: "List, retry or discard the changes that targets went on without",
		Long:  "A target with on_refusal: park goes on without a change that it refuses, which is kept as a dead letter.",
		Example: `  rowrelay dead-letters list shop
  rowrelay dead-letters retry shop --all
  rowrelay dead-letters discard shop 4711 --target iris`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(
		listDeadLettersCommand(),
		resolveDeadLettersCommand("retry", "Send dead letters again, unless their rows have changed since"),
		resolveDeadLettersCommand("discard", "Give dead letters up"),
	)
	return command
}

func listDeadLettersCommand() *cobra.Command {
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
			if err != nil {
				return err
			}
			return printDeadLetters(command, client, args[0], target, asJSON)
		},
	}
	where.flags(command)
	command.Flags().StringVar(&target, "target", "", "only those of the target of this `name`")
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON object per line")
	return command
}

// printDeadLetters reads them page by page.
func printDeadLetters(command *cobra.Command, client api.Client, name, target string, asJSON bool) error {
	var after uint64
	for {
		page, err := client.DeadLetters(command.Context(), name, target, after)
		if err != nil {
			return err
		}
		if len(page.DeadLetters) == 0 {
			break
		}
		for _, letter := range page.DeadLetters {
			after = letter.Position
			if !asJSON {
				printLines(command, deadLetterLines(letter)...)
			} else if err := printJSON(command, letter, ""); err != nil {
				return err
			}
		}
	}
	if after == 0 && !asJSON {
		printLines(command, "There are no dead letters.")
	}
	return nil
}

func deadLetterLines(letter deadletter.Entry) []string {
	note := ""
	if letter.Superseded {
		note += ", superseded"
	}
	if letter.Retrying {
		note += ", being retried"
	}
	headline := fmt.Sprintf("%d (target %s%s): %s", letter.Position, letter.Target, note, changeLine(letter.RowChange))
	return []string{headline, "  " + letter.Error}
}

func resolveDeadLettersCommand(action, short string) *cobra.Command {
	var (
		where   locator
		request deadletter.Selection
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
			return where.callRunning(command, args[0], func(client api.Client) (api.Result, error) {
				return client.ResolveDeadLetters(command.Context(), args[0], action, request)
			})
		},
	}
	where.flags(command)
	targetFlag(command, &request.Target)
	command.Flags().BoolVar(&request.All, "all", false, "all of the target's dead letters")
	return command
}
