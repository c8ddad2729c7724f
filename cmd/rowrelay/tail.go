package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rowrelay/pipeline"
)

func tailCommand() *cobra.Command {
	var (
		where  locator
		query  pipeline.ChangeQuery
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
			for query.Limit = max(1, int(last)); err == nil; query.Limit = 0 {
				var page pipeline.ChangePage
				if page, err = client.Changes(ctx, args[0], query); page.Missed > 0 {
					command.PrintErrf("rowrelay: %d records went by too fast to be shown; \"retain\" keeps them for longer\n", page.Missed)
				}
				if query.After == nil && last == 0 {
					page.Changes = nil
				}
				for _, change := range page.Changes {
					if !asJSON {
						say(command, changeLine(change))
					} else if err := printJSON(command, change, ""); err != nil {
						return err
					}
				}
				query.After = &page.Position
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

func changeLine(c pipeline.RowChange) string {
	show := func(value *string) string {
		if value == nil {
			return "NULL"
		}
		return fmt.Sprintf("%q", *value)
	}
	parts := []string{c.Time.Local().Format(time.DateTime + ".000"), c.Op, c.Table, c.Key}
	for _, column := range c.Columns {
		before, hasBefore := c.Before[column]
		switch after, hasAfter := c.After[column]; {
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
