package main

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"rowrelay/cmd/rowrelay/internal/terminal"
	"rowrelay/config"
	"rowrelay/pipeline/check"
	"rowrelay/pipeline/deadletter"
	"rowrelay/pipeline/display"
	"rowrelay/pipeline/status"
	"rowrelay/pipeline/verify"
	"rowrelay/server/api"
)

// printLines prints lines of a command's result.
func printLines(command *cobra.Command, lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(command.OutOrStdout(), terminal.Printable(line))
	}
}

// printWarning writes to standard error, since the command's result may be JSON.
func printWarning(command *cobra.Command, warning string) {
	fmt.Fprintln(command.ErrOrStderr(), "warning: "+terminal.Printable(warning))
}

// printable is what a command may print as JSON.
type printable interface {
	api.Status | status.TableList | verify.Report | []check.Result | display.RowChange | deadletter.Entry
}

func printJSON[T printable](command *cobra.Command, result T, indent string) error {
	encoder := json.NewEncoder(command.OutOrStdout())
	encoder.SetIndent("", indent)
	return encoder.Encode(result)
}

func newScreen(settings config.Node) *terminal.Screen {
	return terminal.NewScreen(os.Stderr, settings.LogFormat == "json", settings.Level())
}

// problemLines has a line for the error, unless that is empty, and one for each warning.
func problemLines(indent, err string, warnings []string) (lines []string) {
	if err != "" {
		lines = append(lines, indent+"error: "+err)
	}
	for _, warning := range warnings {
		lines = append(lines, indent+"warning: "+warning)
	}
	return lines
}

// withDetail puts a colon and the detail after a text, unless the detail is empty.
func withDetail(text, detail string) string {
	if detail == "" {
		return text
	}
	return text + ": " + detail
}

func formatLag(seconds float64, bytes int64) string {
	return fmt.Sprintf("%.1f s and %s", seconds, formatSize(bytes))
}

func formatSize(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// formatEstimate rounds up to whole seconds.
func formatEstimate(seconds float64) string {
	return (time.Duration(seconds+1) * time.Second).String()
}

// count returns a text such as "1 table" or "1,200 tables".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}
