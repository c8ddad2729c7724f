package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"rowrelay/config"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/verify"
	"rowrelay/server/api"
)

var errDifferent = errors.New("a target differs from the source")

func verifyCommand() *cobra.Command {
	var (
		where   locator
		request verify.Request
		asJSON  bool
	)
	command := &cobra.Command{
		Use:   "verify PIPELINE",
		Short: "Compare the database targets with the live source",
		Long: `Compare the database targets with the source, row by row, while both are being written.
It exits with 0 if they are equal, with 1 if they differ, and with 2 if it couldn't tell.
It counts substitutes by column. They are a difference, unless the target has "strict: false".`,
		Example: "  rowrelay verify shop\n  rowrelay verify shop --target reporting --table 'order*' --rate 20000 --repair",
		Args:    arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			client, err := where.running(command.Context(), args[0])
			if err != nil {
				return err
			}
			ctx, stop := context.WithCancel(command.Context())
			var showing sync.WaitGroup
			showing.Go(func() { showVerifying(ctx, client, args[0]) })
			report, err := client.Verify(ctx, args[0], request)
			stop()
			showing.Wait()
			if err != nil {
				return err
			}
			if asJSON {
				if err := printJSON(command, report, "  "); err != nil {
					return err
				}
				return errorOfReport(report, request)
			}
			for _, target := range report.Targets {
				printLines(command, reportLines(target)...)
			}
			return errorOfReport(report, request)
		},
	}
	where.flags(command)
	flags := command.Flags()
	flags.BoolVar(&request.Repair, "repair", false, "mend the rows that differ, and compare again")
	flags.StringArrayVar(&request.Tables, "table", nil, "only tables that match this `pattern` (repeatable)")
	flags.StringVar(&request.Target, "target", "", "only the target of this `name`")
	flags.IntVar(&request.Rate, "rate", 0, "read at most this many `rows` a second from the source")
	flags.BoolVar(&asJSON, "json", false, "print one JSON object")
	return command
}

// errorOfReport returns nil if the targets are as they should be. Only a difference has errDifferent in its chain.
func errorOfReport(report verify.Report, request verify.Request) error {
	switch {
	case report.Result.IsAsAsked():
		return nil
	case report.Result == state.Unknown:
		return errors.New("not every target could be compared")
	case !slices.ContainsFunc(report.Targets, func(t verify.TargetReport) bool { return t.Differences > 0 }):
		return fmt.Errorf("%w by substitutes, which strict doesn't allow; %s", errDifferent, verify.SubstitutesCure)
	case request.Repair:
		return fmt.Errorf("%w even after a repair; look for triggers or other writers there", errDifferent)
	}
	return fmt.Errorf("%w; --repair mends that", errDifferent)
}

// showVerifying keeps the progress on a terminal, and otherwise prints it now and then.
func showVerifying(ctx context.Context, client api.Client, name string) {
	screen := newScreen(config.Node{})
	every := 10 * time.Second
	show := screen.Println
	if screen.IsTerminal() {
		defer screen.Show(nil)
		every = 500 * time.Millisecond
		show = func(line string) { screen.Show([]string{line}) }
	}
	ticks := time.Tick(every)
	for {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		status, _ := askStatus(ctx, client) // the comparison's own call will fail too
		for _, p := range status.Pipelines {
			if p.Name == name && p.Verifying != nil {
				show(verifyingLine(p.Verifying))
			}
		}
	}
}

func verifyingLine(v *verify.Progress) string {
	line := fmt.Sprintf("verifying %s: %s", v.Target, v.Step)
	if v.Table != "" {
		line += fmt.Sprintf(", %s (table %d of %d), %s rows", v.Table, v.TablesDone+1, v.Tables, humanize.Comma(v.Rows))
	}
	if v.EstimatedRows > v.Rows {
		line += " of about " + humanize.Comma(v.EstimatedRows)
	}
	return line
}

func reportLines(target verify.TargetReport) []string {
	rows := count(int(target.Rows), "row")
	headline := fmt.Sprintf("target %s: %s, %s in %s", target.Name, target.Result, rows, count(len(target.Tables), "table"))
	if target.Substitutes > 0 {
		headline += ", with " + count(int(target.Substitutes), "substitute")
	}
	if target.Result == state.Unknown {
		headline = fmt.Sprintf("target %s: can't be compared", target.Name)
	}
	lines := []string{withDetail(headline, target.Error)}
	for _, table := range target.Tables {
		if table.Result == state.Equal && !table.Repaired {
			continue
		}
		var parts []string
		if table.Changed+table.Missing+table.Extra > 0 {
			parts = append(parts, fmt.Sprintf("%d changed, %d missing, %d extra", table.Changed, table.Missing, table.Extra))
		}
		for _, s := range table.Substitutes {
			parts = append(parts, fmt.Sprintf("%s in column %s, as in %s", count(int(s.Count), "substitute"), s.Column, s.Key))
		}
		if table.Error != "" {
			parts = append(parts, table.Error)
		}
		if table.Repaired {
			parts = append(parts, "repaired")
		}
		lines = append(lines, "  "+table.Table+": "+strings.Join(parts, "; "))
		for _, d := range table.Differences {
			lines = append(lines, withDetail(fmt.Sprintf("    %s %s", d.Kind, d.Key), strings.Join(d.Columns, ", ")))
		}
	}
	return lines
}
