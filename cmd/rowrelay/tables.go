package main

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"rowrelay/cmd/rowrelay/internal/terminal"
	"rowrelay/pipeline/status"
)

func tablesCommand() *cobra.Command {
	var (
		where  locator
		asJSON bool
	)
	command := &cobra.Command{
		Use:   "tables PIPELINE",
		Short: "List a pipeline's tables, with their state in each target",
		Long: `List a pipeline's tables, with their state in each target. ROWS are those of the last copy,
COPIES says how many there were, and REASON why the last one was made, or the next one will be.`,
		Example: "  rowrelay tables shop\n  rowrelay tables shop --json",
		Args:    arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			client, err := where.running(command.Context(), args[0])
			if err != nil {
				return err
			}
			list, err := client.Tables(command.Context(), args[0])
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(command, list, "  ")
			}
			return printTables(command, list)
		},
	}
	where.flags(command)
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return command
}

func printTables(command *cobra.Command, list status.TableList) error {
	out := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "TABLE\tTARGET\tSTATE\tROWS\tCOPIES\tLAST COPY\tREASON")
	var problems []string
	for _, table := range list.Tables {
		for _, replica := range table.Targets {
			copied := "-"
			if replica.CopiedAt != nil {
				copied = replica.CopiedAt.Format(time.RFC3339)
			}
			cells := []string{
				table.Table, replica.Target, string(replica.State),
				humanize.Comma(replica.Rows), fmt.Sprint(replica.Copies), copied, replica.Reason,
			}
			for i, cell := range cells {
				cells[i] = terminal.Printable(cell)
			}
			fmt.Fprintln(out, strings.Join(cells, "\t"))
			if replica.Error != "" {
				problems = append(problems, fmt.Sprintf("Target %s refuses %s: %s", replica.Target, table.Table, replica.Error))
			}
			if replica.Gap != "" {
				problems = append(problems, fmt.Sprintf("Target %s lacks changes of %s: %s", replica.Target, table.Table, replica.Gap))
			}
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	printLines(command, problems...)
	return nil
}
