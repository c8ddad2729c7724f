package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rowrelay/pipeline/display"
	"rowrelay/server/api"
)

func tailCommand() *cobra.Command {
	var (
		where  locator
		query  display.Query
		last   uint16
		asJSON bool
	)
	command := &cobra.Command{
		Use:     "tail PIPELINE",
		Short:   "Print changes as they pass",
		Long:    "Print changes as they pass, until Ctrl-C. It never holds the pipeline back, and says if it has missed any.",
		Example: "  rowrelay tail shop --table 'order*' --op update,delete\n  rowrelay tail shop --last 20 --json | jq .after",
		Args:    arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			client, err := where.running(ctx, args[0])
			if err == nil {
				err = printChanges(command, client, args[0], query, int(last), asJSON)
			}
			if ctx.Err() != nil {
				return nil //nolint:nilerr // Ctrl-C is how it ends
			}
			return err
		},
	}
	where.flags(command)
	flags := command.Flags()
	flags.StringArrayVar(&query.Tables, "table", nil, "only tables that match this `pattern` (repeatable)")
	flags.StringSliceVar(&query.Ops, "op", nil, "only these `operations`: insert, update, delete, truncate, cascade, copy, repair")
	flags.Uint16VarP(&last, "last", "n", 0, "start with up to this `number` of recent changes")
	flags.BoolVar(&asJSON, "json", false, "print a JSON object per line")
	return command
}

// printChanges prints the last few changes, and then all new ones until a call fails.
func printChanges(command *cobra.Command, client api.Client, name string, query display.Query, last int, asJSON bool) error {
	// The first page is needed for its position, even if none of its changes is to be shown.
	query.Limit = max(1, last)
	for {
		page, err := client.Changes(command.Context(), name, query)
		if err != nil {
			return err
		}
		if page.Missed > 0 {
			command.PrintErrf("rowrelay: %d records went by too fast to be shown; \"retain\" keeps them for longer\n", page.Missed)
		}
		if query.After == nil && last == 0 {
			page.Changes = nil
		}
		for _, change := range page.Changes {
			if !asJSON {
				printLines(command, changeLine(change))
			} else if err := printJSON(command, change, ""); err != nil {
				return err
			}
		}
		query.After = &page.Position
		query.Limit = 0
	}
}

func changeLine(c display.RowChange) string {
	show := func(value *string) string {
		if value == nil {
			return "NULL"
		}
		return fmt.Sprintf("%q", *value)
	}
	parts := []string{c.Time.Local().Format(time.DateTime + ".000"), c.Op, c.Table, c.Key}
	for _, column := range c.Columns {
		before, hasBefore := c.Before[column]
		after, hasAfter := c.After[column]
		switch {
		case hasBefore && hasAfter && show(before) != show(after):
			parts = append(parts, column+"="+show(before)+"→"+show(after))
		case hasAfter && !hasBefore:
			parts = append(parts, column+"="+show(after))
		case hasBefore && c.After == nil:
			parts = append(parts, column+"="+show(before))
		}
	}
	return strings.Join(parts, " ")
}
