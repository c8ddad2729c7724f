// Rowrelay keeps copies of MySQL and PostgreSQL tables in other databases, and
// sends their changes to HTTP endpoints and Kafka.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"rowrelay/cmd/rowrelay/internal/terminal"
)

func main() {
	// The log and a new SQLite copy hold the source's rows, which are not for the machine's other users.
	syscall.Umask(0o077)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second Ctrl-C ends the process at once, which loses nothing either.
	context.AfterFunc(ctx, stop)
	command, err := rootCommand().ExecuteContextC(ctx)
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "rowrelay: "+terminal.Printable(err.Error()))
	// As with diff, verify exits with 1 only for a difference, and with 2 if it couldn't tell.
	if command.Name() == "verify" && !errors.Is(err, errDifferent) {
		os.Exit(2)
	}
	os.Exit(1)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "rowrelay",
		Short:         "Mirror MySQL and PostgreSQL tables into other databases, HTTP endpoints and Kafka",
		Example:       "  rowrelay mirror mysql://cdc@db1/shop postgres://app@db2/shop\n  rowrelay status",
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,

		PersistentPreRun: warnOfToken,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf(`%w; see "%s --help"`, err, command.CommandPath())
	})
	root.AddCommand(
		checkCommand(), mirrorCommand(), runCommand(), statusCommand(), tablesCommand(), waitCommand(), tailCommand(),
		pauseCommand(), resumeCommand(), resyncCommand(), verifyCommand(), skipCommand(), deadLettersCommand(), rewindCommand(),
		removeCommand(), applyCommand(), clusterCommand(), versionCommand(),
	)
	return root
}

// arguments refuses a wrong number of arguments by showing the right ones. A most of -1 means any.
func arguments(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, given []string) error {
		if len(given) < least || (most >= 0 && len(given) > most) {
			return fmt.Errorf(`write "%s"; see "%s --help"`, command.UseLine(), command.CommandPath())
		}
		return nil
	}
}
